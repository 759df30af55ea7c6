"""Online DBSCAN-style clustering of novel requests, with ids that last.

A request with `min_points` within `eps`, itself included, is a core point: it founds a cluster or
joins one, takes in the outliers around it, and joins together the clusters that it touches.
Plain DBSCAN would let a chain of such points swallow everything, so a cluster's centroid has to
stay within reach of whatever it takes in.
"""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct, field

from openworld.operators.facts.member import Member
from openworld.operators.journal import Journal
from openworld.operators.novelty.cluster import NovelCluster
from openworld.operators.novelty.fingerprints import FAILURES_TO_UNLEARN
from openworld.operators.novelty.placing import JOIN_REACH, NEIGHBOURS, clusters_in_reach
from openworld.operators.state.salience import least_salient, salience
from openworld.operators.state.users import User
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.config import Config
from openworld.schemas.events import ClusterChange, ClusterUpdated
from openworld.schemas.time import Seconds
from openworld.schemas.update import Group, Membership, Merge
from openworld.schemas.vector import Matrix, Vector

MAX_ALIASES = 1_000  # merged ids that a queued command can still name. The store resolves them all


class ClustererState(Struct, forbid_unknown_fields=True):
    clusters: dict[int, NovelCluster] = field(default_factory=dict)
    outliers: dict[int, Member] = field(default_factory=dict)
    points: VectorTable = field(default_factory=VectorTable)  # outliers and kept members, by number
    centroids: VectorTable = field(default_factory=VectorTable)
    moved: list[int] = field(default_factory=list)  # clusters that grew since the last reclustering
    aliases: dict[str, str] = field(default_factory=dict)
    founded: int = 0
    reclustered_at: Seconds = 0.0


class Clusterer:
    def __init__(self, state: ClustererState, config: Config, journal: Journal) -> None:
        self.state = state
        self._changed: set[int] = set()
        self._config = config
        self._journal = journal
        self._owners = {
            member.number: key for key, cluster in state.clusters.items() for member in cluster.members
        }

    def vectors_of(self, cluster: NovelCluster) -> Matrix:
        return self.state.points.take(member.number for member in cluster.members)

    def around(self, vector: Vector, eps: float) -> NovelCluster | None:
        """Return the cluster whose centroid is nearest, if that is within `eps`."""
        match = self.state.centroids.nearest(vector, eps)
        return self.state.clusters[match.key] if match else None

    def is_in_novel_topic(self, vector: Vector, eps: float) -> bool:
        """Whether a request lies in a cluster or among failed outliers. One success there proves little."""
        neighbours, touched = self._neighbourhood(vector, eps)
        outliers = [self.state.outliers[number] for number in neighbours if number in self.state.outliers]
        return bool(touched) or sum(outlier.failed is True for outlier in outliers) >= FAILURES_TO_UNLEARN

    def place(self, member: Member, vector: Vector, eps: float) -> NovelCluster | None:
        """Put a request in a cluster, or among the outliers."""
        neighbours, touched = self._neighbourhood(vector, eps)
        waiting = [number for number in neighbours if number in self.state.outliers]
        min_points = self._config.novelty.dbscan_min_points
        self.state.points.put(member.number, vector)
        self.state.outliers[member.number] = member

        if not touched:
            if len(waiting) + 1 >= min_points:
                return self._found([*sorted(waiting), member.number])
            while len(self.state.outliers) > self._config.limits.outliers:
                self.withdraw(next(iter(self.state.outliers)))  # the one that has waited longest
            return None

        cluster, is_core = touched[0], len(neighbours) + 1 >= min_points
        self._grow(cluster, [*sorted(waiting), member.number] if is_core else [member.number])
        for other in touched[1:] if is_core else ():
            if cluster.distance(other.centroid) <= JOIN_REACH * eps:
                cluster = self._merge(cluster, other)
        return cluster

    def recluster(self, eps: float) -> list[NovelCluster]:
        """Once an interval, let clusters that have moved take in what they now cover. Return those."""
        state = self.state
        if abs(self._journal.now - state.reclustered_at) < self._config.novelty.recluster_interval:
            return []
        moved, state.reclustered_at = [state.clusters[key] for key in state.moved], self._journal.now
        if not moved:
            return []
        covers = state.centroids.take(state.moved) @ state.points.matrix.T >= 1 - eps
        nearby = [[state.points.keys[row] for row in rows.nonzero()[0].tolist()] for rows in covers]
        for cluster, numbers in zip(moved, nearby, strict=True):
            if covered := sorted(state.outliers.keys() & numbers):
                self._grow(cluster, covered)
        state.moved = []
        return moved

    def take_changed(self) -> set[int]:
        changed, self._changed = self._changed, set()
        return changed

    def current_id(self, cluster_id: str) -> str:
        while cluster_id in self.state.aliases:
            cluster_id = self.state.aliases[cluster_id]
        return cluster_id

    def find(self, cluster_id: str) -> NovelCluster | None:
        cluster_id = self.current_id(cluster_id)
        return next((cluster for cluster in self.state.clusters.values() if cluster.id == cluster_id), None)

    def cluster_of(self, member: Member) -> NovelCluster | None:
        if member.number in self._owners:
            return self.state.clusters[self._owners[member.number]]
        return self.find(member.cluster_id) if member.cluster_id else None

    def withdraw(self, number: int) -> None:
        """Remove an outlier."""
        del self.state.outliers[number]
        self.state.points.remove(number)

    def end(self, cluster: NovelCluster, change: ClusterChange) -> None:
        self._announce(cluster, change)
        for member in cluster.members:
            self._drop_member(member)
        self._remove(cluster)

    def restore(self, cluster: NovelCluster, vectors: VectorTable) -> None:
        """List a cluster again as it was when it ended. `vectors` are its kept members'."""
        self._make_room()
        self.state.clusters[cluster.key] = cluster
        for member in cluster.members:
            self.state.points.put(member.number, vectors[member.number])
            self._owners[member.number] = cluster.key
        self._journal.unremove(cluster.id)
        self._update(cluster)
        self._announce(cluster, ClusterChange.RESTORED)

    def reset(self) -> None:
        for cluster in list(self.state.clusters.values()):
            self.end(cluster, ClusterChange.RESET)
        self.state.outliers.clear()
        self.state.points = VectorTable()

    def forget(self, user: User) -> None:
        for number in [n for n, outlier in self.state.outliers.items() if user.is_(outlier.user_id)]:
            self.withdraw(number)
        for cluster in [each for each in self.state.clusters.values() if each.users.may_include(user)]:
            others = [member for member in cluster.members if not user.is_(member.user_id)]
            if not others:
                self.end(cluster, ClusterChange.EVICTED)
                continue
            for member in cluster.members:
                if user.is_(member.user_id):
                    self._drop_member(member)
            vectors = self.state.points.take(member.number for member in others)
            cluster.keep_only(others, vectors, cluster.users.pop(user))
            self._update(cluster)

    def _neighbourhood(self, vector: Vector, eps: float) -> tuple[list[int], list[NovelCluster]]:
        """Return the novel requests around a request, and the clusters that it may join, nearest first."""
        near = self.state.points.within(vector, eps, max(NEIGHBOURS, self._config.novelty.dbscan_min_points))
        keys = clusters_in_reach(vector, near, eps, self.state.centroids, self._owners)
        return near, [self.state.clusters[key] for key in keys]

    def _found(self, numbers: list[int]) -> NovelCluster:
        self._make_room()
        founder = self.state.outliers[numbers[-1]]
        self.state.founded += 1
        cluster = self.state.clusters[self.state.founded] = NovelCluster(
            key=self.state.founded,
            id=self._journal.derive_id("cluster", founder.number, founder.outcome_id),
            total=np.zeros(self.state.points.matrix.shape[1]),
            first_seen=founder.time,
            last_seen=founder.time,
        )
        self._grow(cluster, numbers, ClusterChange.CREATED)
        return cluster

    def _grow(
        self, cluster: NovelCluster, numbers: Iterable[int], change: ClusterChange = ClusterChange.GREW
    ) -> None:
        for number in numbers:
            cluster.add(self.state.outliers.pop(number), self.state.points[number])
            self._owners[number] = cluster.key
            self._journal.changes.memberships.append(Membership(Group.CLUSTER, number, cluster.id))
        self._update(cluster)
        self._announce(cluster, change)

    def _merge(self, one: NovelCluster, other: NovelCluster) -> NovelCluster:
        older, newer = (one, other) if one.key < other.key else (other, one)
        older.absorb(newer)
        self._owners.update((member.number, older.key) for member in newer.members)
        self._remove(newer)
        self.state.aliases[newer.id] = older.id
        if len(self.state.aliases) > MAX_ALIASES:
            del self.state.aliases[next(iter(self.state.aliases))]
        self._journal.changes.merges.append(Merge(Group.CLUSTER, newer.id, older.id))
        self._update(older)
        self._announce(older, ClusterChange.MERGED, newer.id)
        return older

    def _update(self, cluster: NovelCluster) -> None:
        while len(cluster.members) > self._config.limits.members:
            self._drop_member(cluster.members.pop(0))
        self.state.centroids.put(cluster.key, cluster.centroid)
        self._changed.add(cluster.key)
        if cluster.key not in self.state.moved:
            self.state.moved.append(cluster.key)

    def _drop_member(self, member: Member) -> None:
        del self._owners[member.number]
        self.state.points.remove(member.number)

    def _remove(self, cluster: NovelCluster) -> None:
        del self.state.clusters[cluster.key]
        self.state.centroids.remove(cluster.key)
        self._changed.discard(cluster.key)
        self.state.moved = [key for key in self.state.moved if key != cluster.key]
        self._journal.changes.removed.append(cluster.id)

    def _make_room(self) -> None:
        clusters, cap = self.state.clusters, self._config.limits.clusters
        if len(clusters) >= cap:
            now = self._journal.now
            saliences = {key: salience(c.size, min(c.last_seen, now)) for key, c in clusters.items()}
            for key in least_salient(saliences, len(clusters) + 1, cap):
                self.end(clusters[key], ClusterChange.EVICTED)

    def _announce(self, cluster: NovelCluster, change: ClusterChange, merged_id: str | None = None) -> None:
        self._journal.emit(
            ClusterUpdated(
                **self._journal.header(),
                cluster_id=cluster.id,
                member_count=cluster.size,
                density=cluster.density,
                change=change,
                merged_id=merged_id,
            )
        )
