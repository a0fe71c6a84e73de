"""One module per command, each with a `command`. They load nothing heavy until they run."""
