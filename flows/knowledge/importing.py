"""The start of an import: check the files against this deployment, and make a command for each context."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from openworld.flows.embedding.pipeline import choose_pipeline, is_newer
from openworld.flows.knowledge.bundle import Bundle, gather, origin_of
from openworld.flows.knowledge.file import read_bundle
from openworld.flows.privacy.redactor import Redactor, new_salt, pseudonym_pattern
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.runtime.state_setup import create_state, upgrade_folder
from openworld.flows.state.folder import held_for_triage, read_manifest, write_manifest
from openworld.flows.store import NoStoreError, Store, open_store
from openworld.flows.system.disk import attempt
from openworld.operators.knowledge import merge
from openworld.schemas.base import Value, digest
from openworld.schemas.commands import ForgetUser, ImportKnowledge
from openworld.schemas.config import Config, PrivacyConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.knowledge import ContextKnowledge, Delivery, Knowledge, Salts
from openworld.schemas.pipeline import Pipeline, difference


class Importing(Value, frozen=True):
    commands: list[ImportKnowledge]  # for the caller to queue
    origin: str
    before: Bundle  # of the contexts in the files
    offered: Bundle
    taken: Pipeline | None  # if the state had none


def start_importing(paths: Sequence[Path], state: Path, config: Config) -> Importing:
    """Create the state if there is none. Every refusal comes before that."""
    files = {str(path): read_bundle(path) for path in paths}
    held, before = _existing(state, config, {hash_ for bundle in files.values() for hash_ in bundle.contexts})
    offered = _combine(files, before)
    _check_pseudonyms(files, before, offered, config.privacy)
    taken = offered.pipeline if before.pipeline is None else None
    if taken or not held:
        source = next((name for name, bundle in files.items() if bundle.pipeline), "")
        taken = _ensure_state(state, config, taken and _checked_pipeline(taken, source, config), exists=held)

    with closing(open_store(config.store, state, create=False)) as store:
        if taken:
            store.record_pipeline(taken)
        redactor = Redactor(config.privacy, _take_salts(store, offered, config.privacy))
        origin, forgotten = origin_of(store, state), _tombstones(store)
    names = ", ".join(path.name for path in paths).encode(errors="replace").decode()
    commands = []
    for hash_, content in offered.contexts.items():
        content = redactor.knowledge(content)
        delivery = Delivery(origin, replace(content, knowledge=merge(content.knowledge, forgotten)))
        commands.append(
            ImportKnowledge(context_hash=hash_, files=names, payload=msgspec.msgpack.encode(delivery))
        )
    return Importing(commands, origin, before, offered, taken)


def _existing(state: Path, config: Config, hashes: set[str]) -> tuple[bool, Bundle]:
    """Return whether this deployment exists, and what it knows of these contexts."""
    manifest = read_manifest(state)
    try:
        store = open_store(config.store, state, create=False)
    except NoStoreError:
        if manifest:
            raise
        return False, Bundle()
    with closing(store):
        if not (manifest or store.owner()):
            return False, Bundle()
        salts_of(store, config.privacy)
        known = gather(store, origin_of(store, state), hashes)
    return True, replace(known, pipeline=(manifest and manifest.pipeline) or known.pipeline)


def _combine(files: Mapping[str, Bundle], here: Bundle) -> Bundle:
    """Merge the files, or refuse them if their vectors do not compare with each other's and this state's."""
    pipeline, maker = here.pipeline, "this state"
    lengths = {hash_: (each.vector_length, maker) for hash_, each in here.contexts.items()}
    used = {hash_: (each.pipeline, maker) for hash_, each in here.contexts.items()}
    contexts: dict[str, ContextKnowledge] = {}
    for name, bundle in files.items():
        if bundle.pipeline and pipeline is None:
            pipeline, maker = bundle.pipeline, name
        if bundle.pipeline and pipeline and (unlike := difference(bundle.pipeline, pipeline)):
            raise OpenworldError(
                f"{name} was made with {unlike[0]}, and {maker} with {unlike[1]}. "
                "Their vectors do not compare: import it into another --state"
            )
        for hash_, content in bundle.contexts.items():
            theirs = content.pipeline or bundle.pipeline
            ours, holder = used.setdefault(hash_, (theirs, name))
            if unlike := difference(theirs, ours):
                raise OpenworldError(
                    f"context {hash_[:8]} uses {unlike[0]} in {name}, and {unlike[1]} in {holder}. Their "
                    "vectors do not compare: give both deployments the same embedding.model, and export again"
                )
            length, holder = lengths.setdefault(hash_, (content.vector_length, name))
            if length != content.vector_length:
                raise OpenworldError(
                    f"the vectors of context {hash_[:8]} have length {content.vector_length} in {name}, "
                    f"and {length} in {holder}: import it into another --state"
                )
            earlier = contexts[hash_].knowledge if hash_ in contexts else Knowledge()
            contexts[hash_] = replace(content, knowledge=merge(earlier, content.knowledge), pipeline=theirs)
    salts = dict.fromkeys(salt for bundle in (here, *files.values()) for salt in bundle.salts)
    return Bundle(pipeline, contexts, tuple(salts))


def _check_pseudonyms(
    files: Mapping[str, Bundle], here: Bundle, offered: Bundle, privacy: PrivacyConfig
) -> None:
    """Refuse a context that is named by another salt's pseudonym, since no record here could match it."""
    pseudonym = pseudonym_pattern(privacy)
    for name, bundle in files.items():
        # New state takes the first salt, and also any file that has none.
        if (bundle.salts or here.salts) and bundle.salts[:1] != offered.salts[:1]:
            for hash_, content in bundle.contexts.items():
                if hash_ not in here.contexts and any(map(pseudonym.search, content.context.values())):
                    raise OpenworldError(
                        f"the context {hash_[:8]} in {name} is named by a pseudonym, and this state makes "
                        "other pseudonyms: import it into a new --state, or export the other contexts with "
                        "--context"
                    )


def _take_salts(store: Store, offered: Bundle, privacy: PrivacyConfig) -> Salts:
    """New state takes the first salt, and keeps the pseudonyms that name the contexts."""
    values = [value for each in offered.contexts.values() for value in each.context.values()]
    named = frozenset(map(digest, pseudonym_pattern(privacy).findall(" ".join(values))))
    held = salts_of(store, privacy, Salts(offered.salts[0] if offered.salts else new_salt(), unsalted=named))
    if others := set(offered.salts) - {held.own, *held.imported}:
        store.record_salts(held := replace(held, imported=held.imported | others))
    return held


def _checked_pipeline(pipeline: Pipeline, source: str, config: Config) -> Pipeline:
    """The settings may name the same model in another place, but no other model."""
    if is_newer(pipeline):
        raise OpenworldError(f"the embedding pipeline of {source} comes from a newer openworld: upgrade")
    chosen = choose_pipeline(config.embedding, pipeline)
    if unlike := difference(replace(pipeline, version=chosen.version), chosen):
        raise UsageError(
            f"{source} was made with {unlike[0]}, and the settings ask for {unlike[1]}. "
            "Their vectors do not compare: remove the [embedding] settings"
        )
    return chosen


def _ensure_state(state: Path, config: Config, pipeline: Pipeline | None, *, exists: bool) -> Pipeline | None:
    """Create the state if need be, and make it embed with `pipeline`. Return the one to record."""
    if not exists:
        with attempt("create the state folder", state):
            state.mkdir(parents=True, exist_ok=True)
    if not exists or read_manifest(state):
        with held_for_triage(state) as held:
            if held:
                upgrade_folder(state, config)
                manifest = read_manifest(state) or create_state(state, config)
                if manifest.is_whole:
                    write_manifest(state, replace(manifest, pipeline=manifest.pipeline or pipeline))
                    return pipeline
    # A job that has embedded nothing yet has still chosen its model, by the settings alone.
    chosen = choose_pipeline(config.embedding, None)
    if pipeline and (unlike := difference(pipeline, chosen)):
        raise OpenworldError(
            f"the knowledge was made with {unlike[0]}, and by these settings the job uses {unlike[1]}: "
            "stop the job, or give both the same [embedding] settings"
        )
    return pipeline and chosen


def _tombstones(store: Store) -> Knowledge:
    """List the users who were forgotten here, because a context that the import creates has no record."""
    tombstones: dict[int, float] = {}
    for command in store.commands_after(0):
        if isinstance(command, ForgetUser):
            tombstones |= {user: max(command.until, tombstones.get(user, 0.0)) for user in command.digests}
    return Knowledge(tombstones=tombstones)
