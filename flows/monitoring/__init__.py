"""What a running job shows to those who operate it: metrics, health and readiness."""

from openworld.flows.monitoring.monitor import Monitor

__all__ = ["Monitor"]
