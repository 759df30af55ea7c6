"""Webhooks: delivers the store's outbox to a JSON endpoint and to Slack, beside the flow."""

from openworld.flows.sinks.webhooks.endpoints import Endpoint, load_endpoints
from openworld.flows.sinks.webhooks.webhooks import Webhooks

__all__ = ["Endpoint", "Webhooks", "load_endpoints"]
