"""The stages of the built-in model's build, which scripts/build_builtin.py runs."""
