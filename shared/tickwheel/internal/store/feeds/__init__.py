"""Who listens for changes, and the feeds that tell them."""
