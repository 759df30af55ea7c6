"""Forgetting a user in one context. Each part that holds text or vectors has a `forget` of its own."""

from openworld.operators.common.users import User
from openworld.operators.context.unscored import UnscoredOutcomes
from openworld.operators.gaps.sources import GapsBySource
from openworld.operators.novelty.novelty import Novelty
from openworld.schemas.commands import ForgetUser
from openworld.schemas.update import Forgotten


def forget(
    command: ForgetUser, last_outcome: int, gaps: GapsBySource, novelty: Novelty, unscored: UnscoredOutcomes
) -> Forgotten:
    """Return what the store, and any later step, needs to do the same."""
    user = User(command.digests)
    unscored.forget(user)
    novelty.fingerprints.forget(user)
    novelty.clusterer.forget(user)
    novelty.forget_marks(user)
    return Forgotten(command.digests, last_outcome, gaps.given.forget(user) + gaps.inferred.forget(user))
