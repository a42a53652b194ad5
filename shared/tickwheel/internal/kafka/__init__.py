"""How the services use Kafka: settings, topics, and one producer and consumer that all of them share."""
