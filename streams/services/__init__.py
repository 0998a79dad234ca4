"""Real Kafka and Solr on loopback, without Docker."""
