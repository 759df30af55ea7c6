"""Webhooks: delivers the store's outbox to a JSON endpoint and to Slack, beside the flow."""
