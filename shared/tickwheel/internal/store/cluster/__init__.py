"""What the whole cluster shares: tenants, queues, members, and who owns each shard."""
