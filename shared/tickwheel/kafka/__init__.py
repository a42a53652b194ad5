"""How the services use Kafka: names, settings, topics, and one producer and consumer that all of them share."""
