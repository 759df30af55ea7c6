"""Kafka addresses and clients, which the source and the sink share."""
