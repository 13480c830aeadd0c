"""The encoders and decoders, one module each. `base.Architecture` is their interface."""
