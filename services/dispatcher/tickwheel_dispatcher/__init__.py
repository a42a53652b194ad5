"""The dispatcher: moves due jobs from the wheels to Kafka, and maintains the shards that it owns."""
