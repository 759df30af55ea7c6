"""Taking personal data and secrets out of records, before any other step sees them."""

from openworld.flows.privacy.redactor import Redactor

__all__ = ["Redactor"]
