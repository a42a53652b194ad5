"""The journal, where Redis and Kafka meet. store/journal/README.md explains it."""
