"""Tables that are queues: posted records on their way in, and alerts on their way out."""
