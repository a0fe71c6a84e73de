"""The public writers. Each format's own is in `cubetools.formats`."""
