"""What a running job shows to those who operate it: metrics, health and readiness."""
