"""How far apart two requests on one topic lie, measured in the context's own vectors.

No fixed threshold carries from one model or kind of text to another. So each recent vector is
held out in turn, and the radius is the distance within which most of them find a neighbour.
"""

import numpy as np
from msgspec import Struct

from openworld.operators.vectors.likeness import FEWEST_TO_FIT, Likeness
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.knowledge import Calibrated

# The share of held-out fingerprints that should count as known. Higher misses more new topics.
# Close paraphrases share a fingerprint, so the share of familiar requests comes out higher: about 0.87.
FAMILIAR = 0.7
# These two are shares of the distance at which the model puts unrelated texts.
PRIOR = 0.35  # the radius, until there is enough to measure
UNRELATED = 0.65  # farther from everything is a one-off, which says nothing about paraphrases
# The radius is at least this share of the distance between unrelated requests, so that traffic
# made of near copies does not turn every real paraphrase into a novelty.
MIN_SHARE = 0.18
# Where the distances are nearly equal, a quantile would call many ordinary requests novel. So the radius
# is at least this multiple of the median distance.
MEDIAN_MULTIPLE = 1.2
TWIN = 0.5  # of the radius. Nearer requests share a fingerprint: more is quicker, and blurs what is known
MIN_SAMPLE = 12
MAX_SAMPLE = 384  # the quantile's sampling error is then about two points in a hundred
MAX_INTERVAL = 8_192  # vectors between fits, each of which compares its sample with every fingerprint

COPY = 0.02  # nearer than this is the same request again, which says nothing about paraphrases


class Calibration(Struct, forbid_unknown_fields=True):
    radius: float = PRIOR  # cosine distance
    prior: float = PRIOR
    fitted: bool = False
    seen: int = 0
    due: int = MIN_SAMPLE

    def twin_distance(self, fingerprints: int) -> float:
        """How near two requests must be to count as one. It errs low until there are enough to measure."""
        return self.radius * TWIN if self.fitted and fingerprints >= FEWEST_TO_FIT else 2 * COPY

    def start_from(self, model: Likeness) -> None:
        """Scale the prior to how far apart the model puts unrelated texts."""
        self.prior = round(PRIOR * (1 - model.cosine(0)), 4)
        self.radius = self.radius if self.fitted else self.prior

    def shared(self) -> Calibrated | None:
        return Calibrated(self.fitted, self.due, self.radius, self.prior) if self.seen else None

    def adopt(self, other: Calibrated) -> None:
        """Use another deployment's radius until the next success, which fits it again."""
        self.fitted, self.radius, self.prior = other.fitted, other.radius, other.prior
        self.due, self.seen = other.evidence, other.evidence - 1

    def count(self) -> bool:
        """Note one more vector, and return whether it is time to `fit`."""
        self.seen += 1
        if self.seen < self.due:
            return False
        self.due = self.seen + min(max(self.seen // 3, 4), MAX_INTERVAL)
        return True

    def fit(self, table: VectorTable) -> None:
        if len(table) < MIN_SAMPLE:
            return
        sample = table.take(sorted(table.keys)[-MAX_SAMPLE:])
        similarities = sample @ table.matrix.T
        similarities[similarities > 1 - COPY] = -1  # the vector itself is among its copies
        nearest = 1 - similarities.max(axis=1)
        nearest = nearest[nearest < UNRELATED * self.prior / PRIOR]
        if len(nearest) < MIN_SAMPLE:
            return

        likeness = Likeness()
        likeness.fit(sample)
        apart = 1 - likeness.cosine(0, sample)  # between two of this context's requests that are not alike
        usual, most = np.quantile(nearest, [0.5, FAMILIAR]).tolist()
        self.radius = round(max(most, min(MEDIAN_MULTIPLE * usual, self.prior), MIN_SHARE * apart), 4)
        self.fitted = True
