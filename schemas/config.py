"""The settings, their defaults and their ranges. docs/reference/configuration.md explains each."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from openworld.schemas.base import Value
from openworld.schemas.errors import UsageError
from openworld.schemas.signals import RunSignal

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Fraction = Annotated[float, Meta(gt=0, lt=1)]

_SECRET_PROPERTY = re.compile(r"pass|secret|token|key|pem|config|extensions|assertion|url|user\.info|proxy")


class _Section(Value, frozen=True, forbid_unknown_fields=True):
    pass


class NoveltyConfig(_Section, frozen=True):
    similarity_threshold: Annotated[float, Meta(gt=0, le=1)] | Literal["auto"] = "auto"
    dbscan_eps: Fraction | Literal["auto"] = "auto"
    dbscan_min_points: Count = 3
    recluster_interval: Positive = 300  # seconds of event time
    known_texts: str | None = None  # a file of requests, one a line, known in every context
    emit_known: bool = False  # send `novelty_detected` for known outcomes too


class GapsConfig(_Section, frozen=True):
    failure_threshold: Count = 3
    negative_attribution_threshold: Annotated[float, Meta(lt=0)] = -0.5
    low_confidence_threshold: Count = 5
    medium_severity_count: Count = 5
    high_severity_count: Count = 20
    window_hours: Positive | Literal["auto"] = "auto"  # a week, or more in a context too quiet to fill it
    max_baseline: Fraction | None = None  # caps the baseline
    behaviors: bool = True  # also look for gaps in what the agent does

    def __post_init__(self) -> None:
        if self.medium_severity_count > self.high_severity_count:
            raise ValueError("medium_severity_count must not be above high_severity_count")

    @property
    def window_seconds(self) -> float:
        """The least that the window covers."""
        return 3600.0 * (168 if self.window_hours == "auto" else self.window_hours)

    @property
    def stand_in_baseline(self) -> float:
        """For a log of next to nothing but failures, which has no rest to compare with."""
        return self.max_baseline or 0.3


class ResponseConfig(_Section, frozen=True):
    monitor_threshold: Count = 3
    cluster_threshold: Count = 3
    adjust_threshold: Count = 5
    surface_threshold: Count = 10
    exploration_bonus: Annotated[float, Meta(ge=0, le=1)] = 0.2
    exploration_decay_hours: Annotated[float, Meta(gt=0, le=1e6)] = 24


class SolutionsConfig(_Section, frozen=True):
    max_solutions: Count = 3
    pattern_analysis_enabled: bool = True


class PatternsConfig(_Section, frozen=True):
    enabled: bool = True
    similarity: Fraction | Literal["auto"] = "auto"  # from which two requests are alike
    min_occurrences: Count = 2  # to propose a workflow or a person's habit
    recurring_sessions: Annotated[int, Meta(ge=1, le=1_000)] = 3
    general_users: Annotated[int, Meta(ge=2, le=32)] = 3  # who must agree for a correction to bind everyone
    unratified_days: Positive = 14
    contradiction_days: Positive = 14  # for which a contradiction holds back the inbox
    internal_tools: tuple[str, ...] = ("think", "thinking", "scratchpad", "todowrite", "todo_write", "noop")
    internal_types: tuple[str, ...] = ("internal", "system", "heartbeat", "healthcheck")  # of context.type


class EmbeddingConfig(_Section, frozen=True):
    """None follows the state's own pipeline or, for new state, the default."""

    backend: Literal["onnx", "sentence-transformers", "projection"] | None = None
    model: str | None = None  # a hub name or a folder. Unset, each context's languages choose
    mask: bool | None = None  # hide ids, numbers, dates, URLs and paths from the model
    precision: Literal["int8", "float32"] | None = None  # None is int8 for the two default ONNX models only
    prefix: str | None = None  # put before every text, for a model that was trained with one
    batch_size: Count = 64
    threads: Annotated[int, Meta(ge=0)] = 0  # 0 is one for each core
    device: str = "cpu"  # for sentence-transformers


class ContextConfig(_Section, frozen=True):
    keys: tuple[str, ...] | None = None  # the keys of `context` that set contexts apart; None is all
    changed_keys: Literal["fail", "accept"] = "fail"  # if the state was made with others


class InputConfig(_Section, frozen=True):
    """How to read a file, where its content does not tell."""

    map: tuple[str, ...] = ()  # each is FIELD=COLUMN or FIELD=DOTTED.PATH
    attributes: tuple[str, ...] = ()  # more columns, metadata keys and span attributes to keep as attributes
    date_order: Literal["auto", "day-first", "month-first"] = "auto"
    encoding: str | None = None  # None guesses it from the content


class FailureConfig(_Section, frozen=True):
    """What counts as a failure in traces, transcripts and scores."""

    score: str | None = None  # the one score that decides; None is every score that reads as a verdict
    threshold: Annotated[float, Meta(ge=-1e9, le=1e9)] | None = None  # None is 0.5, on a scale of 0 to 1
    higher_is_better: bool | None = None  # None goes by the score's name
    labels: tuple[str, ...] = ()  # more words that mean failure, as a score, feedback or a status
    error_status: Literal["any", "unrecovered", "root", "none"] = "unrecovered"  # whose errors count
    finish_reasons: tuple[str, ...] = ()
    assume_success: bool = False  # with no verdict and no error
    infer: bool = True
    signals: tuple[RunSignal, ...] = tuple(RunSignal)  # those that fail a run which has no verdict


class TracesConfig(_Section, frozen=True):
    url: str | None = None  # a link to a trace, with {trace_id} in it
    spans_per_trace: Count = 10_000
    waiting_spans: Count = 50_000
    waiting_scores: Count = 50_000
    remembered_ids: Count = 100_000  # of all contexts together: how late a score may come
    quiet_seconds: Positive = 3  # when following, how long a trace waits for more after its root
    running_seconds: Positive = 900  # the same before its root: the longest that one step may take


class PrivacyConfig(_Section, frozen=True):
    redact: bool = True
    patterns: tuple[str, ...] = ()  # more to redact, as regular expressions
    keep_content: bool = True  # the turns, the answers, and the arguments and results of steps

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            import regex  # here, so that it slows only the commands that have patterns

            try:
                matches_nothing = regex.compile(pattern).fullmatch("")
            except (regex.error, ValueError, OverflowError, RecursionError) as error:
                raise UsageError(f"privacy.patterns: '{pattern}' is no regular expression: {error}") from None
            if matches_nothing:
                raise UsageError(
                    f"privacy.patterns: '{pattern}' matches empty text: make it need a character"
                )


class LimitsConfig(_Section, frozen=True):
    """Caps per context, except on the size of input and the number of contexts."""

    record_bytes: Count = 1_048_576
    document_bytes: Count = 67_108_864  # of one trace export, transcript or message
    expansion: Count = 200  # how many times its own size compressed input may grow to
    contexts: Count = 10_000  # each takes about 100 KB before it has learned anything
    fingerprints: Count = 10_000
    outliers: Count = 1_000
    clusters: Count = 300
    members: Count = 50  # per cluster and per gap, in state. The store has them all
    gaps: Count = 500
    patterns: Count = 500
    pattern_outcomes: Count = 1_000  # the latest with tools, a correction or a user, to find repeats among
    recent_outcomes: Annotated[int, Meta(ge=100)] = 16_000  # of the window. Past that, a sample
    unscored_outcomes: Count = 20_000  # kept with their vectors, for a score that comes later
    remembered_ids: Count = 100_000


class StoreConfig(_Section, frozen=True):
    url: str | None = None  # None is SQLite in the state folder
    password_file: str | None = None
    retry_seconds: Positive = 120  # how long a job waits for a database that has gone
    timeout_seconds: Positive = 60  # for an answer. A server that is silent for longer counts as gone
    lost_history: Literal["fail", "accept"] = "fail"
    retention_days: Positive = 90
    max_rejects: Count = 100_000


class RecoveryConfig(_Section, frozen=True):
    snapshot_seconds: Positive = 5


class SinksConfig(_Section, frozen=True):
    """Where each event stream is copied: paths that end in .jsonl or .parquet, or kafka://BROKERS/TOPIC."""

    novelty: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    feedback: tuple[str, ...] = ()
    rejects: tuple[str, ...] = ()  # Kafka only
    dossiers: tuple[str, ...] = ()  # folders that are kept as `patterns write` would leave them


class KafkaConfig(_Section, frozen=True):
    group: Annotated[str, Meta(min_length=1)] = "openworld"  # offsets are mirrored to it, never read from it
    timeout_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 60  # the longest outage that a job waits out
    lost_offset: Literal["fail", "earliest"] = "fail"
    token_provider: str | None = None  # MODULE:FUNCTION, which gives OAUTHBEARER tokens
    properties: dict[str, str] = {}  # noqa: RUF012 - librdkafka's. msgspec copies the default
    property_files: dict[str, str] = {}  # noqa: RUF012 - the same, each with its value in a file

    @staticmethod
    def is_secret(name: str) -> bool:
        return bool(_SECRET_PROPERTY.search(name.lower())) and not name.endswith(".location")


class ClusterConfig(_Section, frozen=True):
    processes: Annotated[int, Meta(ge=1, le=64)] = 1  # on this machine
    process_id: Annotated[int, Meta(ge=0)] | None = None
    peers: tuple[str, ...] = ()  # HOST:PORT of every process, in the order of their ids
    keepers: Count | None = None  # how many of the first peers hold recovery partitions; None is all
    wait_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 120


class WebhooksConfig(_Section, frozen=True):
    """The URLs of endpoints are secrets too. Each secret may come from a file instead."""

    url: str | None = None
    url_file: str | None = None
    secret: str | None = None
    secret_file: str | None = None
    slack_url: str | None = None
    slack_url_file: str | None = None
    dashboard_url: str | None = None
    digest_after: Count = 5
    digest_seconds: Positive = 60
    timeout_seconds: Positive = 10
    drain_seconds: Positive = 5
    give_up_hours: Positive = 72


class MetricsConfig(_Section, frozen=True):
    address: str | int | None = None  # [HOST:]PORT of /metrics, /healthz and /readyz; None is off
    stall_seconds: Positive = 600  # with no batch and no snapshot, before /healthz fails


class ServerConfig(_Section, frozen=True):
    """Each token setting holds any number of TOKEN or NAME:TOKEN, and may come from a file instead."""

    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8765
    allowed_hosts: tuple[str, ...] = ()  # names that the server is reached by, besides its own address
    read_token: str | None = None
    read_token_file: str | None = None
    intake_token: str | None = None
    intake_token_file: str | None = None
    triage_token: str | None = None
    triage_token_file: str | None = None
    body_bytes: Annotated[int, Meta(ge=1, le=1 << 29)] = 67_108_864  # of a request to the intake, unpacked
    backlog_records: Count = 100_000
    backlog_bytes: Count = 268_435_456


class LogConfig(_Section, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["text", "json"] = "text"


class Config(_Section, frozen=True):
    novelty: NoveltyConfig = NoveltyConfig()
    gaps: GapsConfig = GapsConfig()
    response: ResponseConfig = ResponseConfig()
    solutions: SolutionsConfig = SolutionsConfig()
    patterns: PatternsConfig = PatternsConfig()
    embedding: EmbeddingConfig = EmbeddingConfig()
    context: ContextConfig = ContextConfig()
    input: InputConfig = InputConfig()
    failure: FailureConfig = FailureConfig()
    traces: TracesConfig = TracesConfig()
    privacy: PrivacyConfig = PrivacyConfig()
    limits: LimitsConfig = LimitsConfig()
    store: StoreConfig = StoreConfig()
    recovery: RecoveryConfig = RecoveryConfig()
    sinks: SinksConfig = SinksConfig()
    kafka: KafkaConfig = KafkaConfig()
    cluster: ClusterConfig = ClusterConfig()
    webhooks: WebhooksConfig = WebhooksConfig()
    metrics: MetricsConfig = MetricsConfig()
    server: ServerConfig = ServerConfig()
    log: LogConfig = LogConfig()
