"""The dispatcher: moves due jobs from the wheels to Kafka, and tends the shards that it owns."""
