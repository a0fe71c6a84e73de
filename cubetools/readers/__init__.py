"""One module or package per input format. Each returns a model."""
