"""Each module here has `CASES`: names, and functions from a `Scratch` to a `Case`."""
