"""Feature extraction and the HDF5 feature cache."""
