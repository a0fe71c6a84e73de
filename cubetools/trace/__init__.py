"""A trace of any format, as a stream of event columns."""
