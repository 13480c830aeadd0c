"""The captioning models: configs, presets, Keras architectures, serialization and export."""
