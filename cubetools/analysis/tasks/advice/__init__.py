"""Where a recursion should stop creating tasks. `tasks` and `cutoff` both give this advice."""
