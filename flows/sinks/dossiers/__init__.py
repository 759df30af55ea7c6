"""Patterns as Markdown files that an agent can load as memory."""

from openworld.flows.sinks.dossiers.folder import Report
from openworld.flows.sinks.dossiers.pages import Dossier, read_dossier
from openworld.flows.sinks.dossiers.updater import Keeper, reach_forgotten, write_dossiers

__all__ = ["Dossier", "Keeper", "Report", "reach_forgotten", "read_dossier", "write_dossiers"]
