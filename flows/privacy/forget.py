"""The start of forgetting a user: delete what can be deleted at once, and make commands for the rest."""

import time
from functools import partial
from itertools import product

from openworld.flows.privacy import Redactor
from openworld.flows.privacy.posted_records import without_user
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.store import Store
from openworld.schemas.base import Value, derive_id, digest
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.knowledge import Salts


class Forgetting(Value, frozen=True):
    commands: list[ForgetUser]  # for the caller to queue
    digests: tuple[int, ...]
    outcomes: int  # stored, and removed once the commands are applied
    rejects: int  # removed already


def start_forgetting(store: Store, user_id: str, privacy: PrivacyConfig) -> Forgetting:
    spellings = spellings_of(user_id, privacy, salts_of(store, privacy))
    digests = tuple(sorted(map(digest, spellings)))
    store.inbox.rewrite(partial(without_user, user_ids=spellings))
    held, rejects = store.holdings(spellings), store.forget_rejects(digests)
    until = max(time.time(), held.latest or 0)
    # Every context gets the command, since state outlasts the store's rows. With none, spans may still wait.
    contexts = store.context_hashes() or [derive_id({})]
    commands = [ForgetUser(context_hash=each, digests=digests, until=until) for each in contexts]
    return Forgetting(commands, digests, held.outcomes, rejects)


def spellings_of(user_id: str, privacy: PrivacyConfig, salts: Salts) -> set[str]:
    """The id may have been stored with or without redaction and today's patterns, here or elsewhere."""
    settings = (PrivacyConfig(), PrivacyConfig(patterns=privacy.patterns))
    salted = [salts, *(Salts(each) for each in ("", salts.own, *salts.imported))]
    return {user_id, *(Redactor(*each).name(user_id) for each in product(settings, salted))}
