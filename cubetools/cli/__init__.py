"""The command line: parses arguments, calls the public API and picks a reporter."""
