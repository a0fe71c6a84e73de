"""Wait states, the critical path, delay costs and replays of a trace."""
