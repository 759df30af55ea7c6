"""Patterns as Markdown files that an agent can load as memory."""

from openworld.flows.sinks.dossiers.folder import Report
from openworld.flows.sinks.dossiers.pages import Dossier, read_dossier
from openworld.flows.sinks.dossiers.updater import DossierUpdater, reach_forgotten, write_dossiers

__all__ = ["Dossier", "DossierUpdater", "Report", "reach_forgotten", "read_dossier", "write_dossiers"]
