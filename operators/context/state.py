"""All that a context stores. Each part keeps its own data, and is built around it on loading."""

from msgspec import Struct, field

from openworld.operators.admission.repeats import Repeats
from openworld.operators.context.reviews import Reviews
from openworld.operators.context.sharing import ExchangeState
from openworld.operators.facts.error_templates import ErrorTemplates
from openworld.operators.gaps.ledger.ledger import GapsState
from openworld.operators.journal import Timeline
from openworld.operators.learning.risk import RiskModel
from openworld.operators.novelty.novelty import NoveltyState
from openworld.operators.patterns.distiller import DistillerState
from openworld.operators.vectors.length import LengthChoice
from openworld.operators.window.window import WindowState
from openworld.schemas.outcome import Origin
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.signals import RunSignal


class Totals(Struct, forbid_unknown_fields=True):
    outcomes: int = 0
    known: int = 0
    late: int = 0


class DetectorState(Struct, forbid_unknown_fields=True):
    context_hash: str
    context: dict[str, str] = field(default_factory=dict)
    turn: int = 0  # of the last item taken. It is also the revision that the store rewinds to
    last_command: int = 0
    vector_length: int | None = None
    pipeline: Pipeline | None = None  # of its vectors. None if all came ready
    first_origin: Origin = Origin("", 0)
    totals: Totals = field(default_factory=Totals)
    timeline: Timeline = field(default_factory=Timeline)
    ids: Repeats = field(default_factory=Repeats)
    novelty: NoveltyState = field(default_factory=NoveltyState)
    gaps: GapsState = field(default_factory=GapsState)
    window: WindowState = field(default_factory=WindowState)
    errors: ErrorTemplates = field(default_factory=ErrorTemplates)
    exchange: ExchangeState = field(default_factory=ExchangeState)
    risk: RiskModel = field(default_factory=RiskModel)
    lengths: LengthChoice = field(default_factory=LengthChoice)
    reviews: Reviews = field(default_factory=Reviews)
    contradicted: tuple[RunSignal, ...] = ()  # by the given verdicts, so that they fail no run
    patterns: DistillerState = field(default_factory=DistillerState)
