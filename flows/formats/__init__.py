"""Input formats. A `Decoder` cuts bytes into frames, and a `Parser` makes records of them."""

from openworld.flows.formats.layouts import FORMATS, check_options
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.parser import parse_message
from openworld.flows.formats.rejects import reject

__all__ = ["FORMATS", "Reading", "check_options", "make_outcome", "parse_message", "reject"]
