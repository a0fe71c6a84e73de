"""What an analysis returns, and how that is shown."""
