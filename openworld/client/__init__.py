"""The agent's side of the loop. It uses the standard library alone, so that it is light to import."""

from openworld.client.chooser import Choice, StrategyChooser
from openworld.client.client import Client
from openworld.client.results import Advice, GapSummary, StepAdvice, StepWarning
from openworld.client.sender import Delivery

__all__ = [
    "Advice",
    "Choice",
    "Client",
    "Delivery",
    "GapSummary",
    "StepAdvice",
    "StepWarning",
    "StrategyChooser",
]
