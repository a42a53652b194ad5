"""What the three services have in common: loops, shard ownership, health, logs and a clean stop."""
