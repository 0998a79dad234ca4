"""The Kafka runtime: stages as Faust agents and consumers, in any number of workers."""
