"""Training runs: dataset, batching, callbacks, checkpoint, calibration and distribution."""
