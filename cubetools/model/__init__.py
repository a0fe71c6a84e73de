"""The public model of a trace, for folds of your own. The rest is in `cubetools.trace`."""
