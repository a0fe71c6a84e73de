"""Who waits for whom, why, and what a fix would win."""
