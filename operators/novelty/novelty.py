"""Decide whether a request is known, and learn from how it ended."""

from math import inf
from typing import Protocol

from msgspec import Struct, field

from openworld.operators.facts.member import Member
from openworld.operators.journal import Journal
from openworld.operators.novelty.calibration import Calibration
from openworld.operators.novelty.cluster import NovelCluster
from openworld.operators.novelty.clusterer import Clusterer, ClustererState
from openworld.operators.novelty.fingerprints import Fingerprints, FingerprintsState
from openworld.operators.novelty.known_texts import KnownTexts
from openworld.operators.novelty.placing import judge_novelty
from openworld.operators.state.users import User
from openworld.operators.text.examples import pick_examples
from openworld.operators.vectors.block import Block
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
from openworld.schemas.events import ClusterChange
from openworld.schemas.novelty import Cluster, Response
from openworld.schemas.time import Seconds, utc
from openworld.schemas.vector import Matrix, Vector, pack

# Net successes that graduate a cluster which has failed. One that never has needs `min_points`.
GRADUATION = 5
UNDOABLE_MARKS = 20  # per context. Each holds a cluster with its kept members' vectors


class ClusterListener(Protocol):
    """What novelty needs from the gaps."""

    def responses(
        self, clusters: list[NovelCluster], centroids: Matrix
    ) -> list[tuple[Response, str | None]]: ...
    def review_cluster(self, cluster: NovelCluster, vectors: Matrix) -> None: ...
    def cluster_known(self, cluster: NovelCluster, *, by_person: bool) -> None: ...
    def cluster_restored(self, cluster: NovelCluster, marked_at: Seconds) -> None: ...


class Lookup(Value, frozen=True):
    """How a request compares with what is known."""

    known: bool
    novelty: float
    best: Match | None  # among the context's own fingerprints
    fingerprint_id: str | None = None  # when known
    similarity: float | None = None
    known_since: Seconds = inf


class _Mark(Struct, forbid_unknown_fields=True):
    """What it takes to undo a person's marking a cluster known."""

    cluster: NovelCluster
    vectors: VectorTable  # of its kept members
    fingerprints: list[int]  # that the mark made, or made manual
    time: Seconds


class NoveltyState(Struct, forbid_unknown_fields=True):
    fingerprints: FingerprintsState = field(default_factory=FingerprintsState)
    clusterer: ClustererState = field(default_factory=ClustererState)
    of_known: Calibration = field(default_factory=Calibration)
    of_novel: Calibration = field(default_factory=Calibration)  # for a context with few successes
    marks: dict[str, _Mark] = field(default_factory=dict)  # by cluster id, oldest first


class Novelty:
    def __init__(
        self,
        state: NoveltyState,
        config: Config,
        journal: Journal,
        known_texts: KnownTexts | None,
        listener: ClusterListener,
    ) -> None:
        self.fingerprints = Fingerprints(state.fingerprints, config.limits.fingerprints, journal)
        self.calibration = state.of_known
        self.clusterer = Clusterer(state.clusterer, config, journal)
        self._state = state
        self._config = config
        self._journal = journal
        self._known_texts = known_texts
        self._listener = listener
        self._responses: dict[int, tuple[Response, str | None]] = {}  # with the gap's id, as last reported

    @property
    def radius(self) -> float:
        """The cosine distance from a fingerprint within which a request is known."""
        threshold = self._config.novelty.similarity_threshold
        return self._state.of_known.radius if threshold == "auto" else 1 - threshold

    @property
    def eps(self) -> float:
        eps, state = self._config.novelty.dbscan_eps, self._state
        if eps != "auto":
            return eps
        # Unrelated one-offs would stretch the novel requests' own radius, hence the ceiling.
        known, novel = state.of_known, state.of_novel
        return known.radius if known.fitted else min(novel.radius, novel.prior)

    def set_background(self, background: Vector) -> None:
        for calibration in (self._state.of_known, self._state.of_novel):
            calibration.start_from(Likeness(background=background))

    def expect(self, block: Block) -> None:
        """Look up at once the requests that come next. This changes no result."""
        self.fingerprints.expect(block)
        self.clusterer.state.points.expect(block)
        self.clusterer.state.centroids.expect(block)

    def look_up(self, vector: Vector) -> Lookup:
        best = self.fingerprints.nearest(vector)
        texts, calibrated = self._known_texts, self._config.novelty.similarity_threshold == "auto"
        listed = texts.best(vector, rival=best) if texts else None
        match, novel = listed or best, self.clusterer.state.points
        known, novelty = judge_novelty(vector, match, self.radius, novel, calibrated=calibrated)
        if not (match and known):
            return Lookup(False, novelty, best)
        id_, since = (texts.ids[match.key], -inf) if texts and listed else self.fingerprints.source(match.key)
        return Lookup(True, novelty, best, id_, round(match.similarity, 4), since)

    def learn(self, member: Member, vector: Vector, lookup: Lookup, *, failing: bool) -> NovelCluster | None:
        """Return the cluster that the request joined. `failing` says that its topic mostly fails now."""
        best, is_handled = lookup.best, member.failed is False and not failing
        if is_handled and (lookup.known or not self.clusterer.is_in_novel_topic(vector, self.eps)):
            self._remember(member, vector, best)
        elif not lookup.known:
            if not self.calibration.fitted and self._state.of_novel.count():
                self._state.of_novel.fit(self.clusterer.state.points)
            return self.clusterer.place(member, vector, self.eps)
        elif member.failed and best and best.distance <= self.radius:
            self.fingerprints.count_failure(best.key, self.radius)
        # A topic can be partly known. Its known requests that succeed bring its cluster nearer to graduating.
        if lookup.known and member.failed is False and (cluster := self.clusterer.around(vector, self.eps)):
            cluster.progress += 1
            self.review(cluster)
        return None

    def relearn(
        self, old: Member, new: Member, vector: Vector, cluster: NovelCluster | None, *, failing: bool
    ) -> None:
        """An outcome's verdict has changed. Its place among the clusters has not."""
        if cluster is not None:
            cluster.revise(old, new)
            return
        if waiting := new.number in self.clusterer.state.outliers:
            self.clusterer.state.outliers[new.number] = new
        if old.failed is False:
            self.fingerprints.unlearn(old)
        elif new.failed is False and not failing:
            if waiting:
                self.clusterer.withdraw(new.number)
            self._remember(new, vector, self.fingerprints.nearest(vector))

    def review(self, cluster: NovelCluster) -> None:
        """See whether a cluster that has changed now graduates, or is a gap."""
        if cluster.progress >= (GRADUATION if cluster.failures else self._config.novelty.dbscan_min_points):
            self.make_known(cluster, ClusterChange.GRADUATED)
        elif self.fingerprints or self._known_texts:  # with nothing known, all requests are novel
            self._listener.review_cluster(cluster, self.clusterer.vectors_of(cluster))

    def recluster(self) -> None:
        for cluster in self.clusterer.recluster(self.eps):
            self.review(cluster)

    def make_known(self, cluster: NovelCluster, change: ClusterChange) -> None:
        manual = change is ClusterChange.MARKED_KNOWN
        for member in cluster.members:
            vector = self.clusterer.state.points[member.number]
            self._remember(member, vector, self.fingerprints.nearest(vector), manual=manual)
        self.clusterer.end(cluster, change)
        self._listener.cluster_known(cluster, by_person=manual)

    def mark_known(self, cluster_id: str) -> None:
        if (cluster := self.clusterer.find(cluster_id)) is None:
            raise OpenworldError(f"cluster {cluster_id} no longer exists")
        vectors = VectorTable((each.number for each in cluster.members), self.clusterer.vectors_of(cluster))
        before, marks = self.fingerprints.manual_keys(), self._state.marks
        self.make_known(cluster, ClusterChange.MARKED_KNOWN)
        made = sorted(self.fingerprints.manual_keys() - before)
        marks[cluster.id] = _Mark(cluster, vectors, made, self._journal.moment)
        if len(marks) > UNDOABLE_MARKS:
            del marks[next(iter(marks))]

    def unmark_known(self, cluster_id: str) -> None:
        if (mark := self._state.marks.pop(self.clusterer.current_id(cluster_id), None)) is None:
            raise OpenworldError(
                f"cluster {cluster_id} has no mark to undo: a context keeps its latest {UNDOABLE_MARKS}, "
                "and none that holds a forgotten user's request"
            )
        self.fingerprints.unmark(mark.fingerprints, made_from=set(mark.vectors.keys))
        self.clusterer.restore(mark.cluster, mark.vectors)
        self._listener.cluster_restored(mark.cluster, mark.time)

    def forget(self, user: User) -> None:
        self.fingerprints.forget(user)
        self.clusterer.forget(user)
        marks = self._state.marks
        self._state.marks = {id_: m for id_, m in marks.items() if not m.cluster.users.may_include(user)}

    def changed_clusters(self, *, everything: bool) -> list[Cluster]:
        """Those that grew, and those whose gap, or its status, has changed."""
        clusters, grown = self.clusterer.state.clusters.values(), self.clusterer.take_changed()
        keys = [cluster.key for cluster in clusters]
        responses = self._listener.responses(list(clusters), self.clusterer.state.centroids.take(keys))
        before, self._responses = self._responses, dict(zip(keys, responses, strict=True))
        return [
            self._view(cluster)
            for cluster in clusters
            if everything or cluster.key in grown or self._responses[cluster.key] != before.get(cluster.key)
        ]

    def _remember(self, member: Member, vector: Vector, best: Match | None, *, manual: bool = False) -> None:
        match = best if best and best.distance <= self.radius else None
        twin = self.calibration.twin_distance(len(self.fingerprints))
        self.fingerprints.learn(member, vector, match, twin, manual=manual)
        if self._state.of_known.count():
            self._state.of_known.fit(self.fingerprints.vectors)

    def _view(self, cluster: NovelCluster) -> Cluster:
        vectors = self.clusterer.vectors_of(cluster)
        response, gap_id = self._responses[cluster.key]
        return Cluster(
            id=cluster.id,
            context_hash=self._journal.context_hash,
            member_count=cluster.size,
            density=cluster.density,
            response=response,
            gap_id=gap_id,
            examples=pick_examples([m.text for m in cluster.members], (vectors @ cluster.centroid).tolist()),
            first_seen=utc(cluster.first_seen),
            last_seen=utc(cluster.last_seen),
            centroid=pack(cluster.centroid),
        )
