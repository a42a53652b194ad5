"""The executor: reads due jobs from Kafka, claims them in Redis, runs them and records how they ended."""
