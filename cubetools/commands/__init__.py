"""The registry of commands, the entry point, and the options that commands share."""
