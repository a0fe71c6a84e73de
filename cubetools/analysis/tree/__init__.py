"""Where one metric of a profile went: by call path, by region and along the hot path."""
