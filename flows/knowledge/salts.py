"""Each deployment salts its pseudonyms. An import must still tell whose knowledge it holds."""

from collections.abc import Mapping

from msgspec.structs import replace

from openworld.flows.knowledge.bundle import Bundle
from openworld.flows.privacy.pseudonyms import new_salt, pseudonym_pattern
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.store import Store
from openworld.operators.state.seen import digest
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.salts import Salts


def check_contexts(files: Mapping[str, Bundle], here: Bundle, privacy: PrivacyConfig) -> None:
    """Refuse a context that is named by another salt's pseudonym, since no record here could match it."""
    own, pseudonym = _own_salt(files, here), pseudonym_pattern(privacy)
    for name, bundle in files.items():
        if bundle.salts[:1] == (own,) or not (bundle.salts or here.salts):  # new state takes any unsalted
            continue
        for hash_, content in bundle.contexts.items():
            if hash_ not in here.contexts and any(map(pseudonym.search, content.context.values())):
                raise OpenworldError(
                    f"the context {hash_[:8]} in {name} is named by a pseudonym, and this state makes other "
                    "pseudonyms: import it into a new --state, or export the other contexts with --context"
                )


def take_salts(store: Store, files: Mapping[str, Bundle], here: Bundle, privacy: PrivacyConfig) -> Salts:
    """New state takes the first file's salt, and keeps the pseudonyms that name the contexts."""
    contexts = [each.context for bundle in files.values() for each in bundle.contexts.values()]
    values = [value for context in contexts for value in context.values()]
    named = map(digest, pseudonym_pattern(privacy).findall(" ".join(values)))
    held = salts_of(store, privacy, Salts(_own_salt(files, here) or new_salt(), unsalted=frozenset(named)))
    others = {salt for bundle in files.values() for salt in bundle.salts} - {held.own}
    if not others <= held.imported:
        store.record_salts(held := replace(held, imported=held.imported | others))
    return held


def _own_salt(files: Mapping[str, Bundle], here: Bundle) -> str | None:
    return next((salt for bundle in (here, *files.values()) for salt in bundle.salts), None)
