"""A state folder with its settings and its store: what the command line, MCP and the server work on."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from openworld.flows.state.folder import is_running, lost_store, read_manifest
from openworld.flows.store import NoStoreError, Store, expand_id, open_store
from openworld.schemas.commands import Command, MarkKnown, ResetNovelty, UnmarkKnown
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, RefusedError, UsageError


class Deployment(ExitStack):
    """The store is opened when it is first used, and closed at the end of the `with` block."""

    def __init__(self, state: Path, config: Config, flags: Mapping[str, str]) -> None:
        super().__init__()
        self.state, self.config = state, config
        self.flags = flags  # --state and --config, which a suggested command needs too

    @cached_property
    def store(self) -> Store:
        try:
            store = self.enter_context(closing(open_store(self.config.store, self.state, create=False)))
        except NoStoreError as error:
            if read_manifest(self.state):
                raise lost_store(self.state, error) from None
            other = "check store.url" if self.config.store.url else "name another folder with --state"
            raise OpenworldError(f"{error}: start with `{self.command('run', 'FILE')}`, or {other}") from None
        if store.salts() is None:  # an earlier release wrote its text, which is redacted again first
            from openworld.flows.privacy.stored_text import salts_of

            salts_of(store, self.config.privacy)
        return store

    def command(self, *words: str) -> str:
        """Spell a command that works on this same deployment, ready to paste into a shell."""
        return shlex.join(["openworld", *words, *chain(*self.flags.items())])

    def job_is_running(self) -> bool:
        return is_running(self.state) or self.store.is_held()

    def context_hash(self, prefix: str | None) -> str | None:
        if prefix is None:
            return None
        with self.store.reading() as reader:
            return expand_id("context", prefix, (each.context_hash for each in reader.contexts()))

    def marking_known(self, cluster_id: str, *, undo: bool) -> MarkKnown | UnmarkKnown:
        with self.store.reading() as reader:
            if undo:
                mark = reader.marking(cluster_id)
                return UnmarkKnown(context_hash=mark.context_hash, cluster_id=mark.cluster_id)
            cluster = reader.cluster(cluster_id)
            return MarkKnown(context_hash=cluster.context_hash, cluster_id=cluster.id)

    def resetting_novelty(self, context: str | None) -> list[ResetNovelty]:
        """One command for the context with this prefix or, with none, for each context."""
        only = self.context_hash(context)
        with self.store.reading() as reader:
            hashes = [each.context_hash for each in reader.contexts()]
        return [ResetNovelty(context_hash=each) for each in hashes if only in (None, each)]

    def send(
        self, commands: Sequence[Command], actor: str | None, reason: str | None
    ) -> tuple[list[int], bool]:
        """Queue commands, and return their numbers and whether all have been applied. A refusal raises."""
        now = datetime.now(UTC)
        signed = [replace(each, actor=actor, reason=reason, requested_at=now) for each in commands]
        try:
            msgspec.json.encode(signed)
        except UnicodeEncodeError as error:
            raise UsageError(f"{error.object!a} is not UTF-8 text: check the terminal's encoding") from None
        numbers = [self.store.queue(each) for each in signed]
        receipts = self.store.wait_for_receipts(numbers, self.job_is_running, self.apply_commands)
        if refusals := [receipt.error for receipt in receipts or () if receipt.error]:
            raise RefusedError(refusals[0])
        return numbers, receipts is not None

    def finish_forgetting(self, digests: tuple[int, ...]) -> None:
        """Follows `send`. A running job would rewrite the dossiers only at its next snapshot."""
        from openworld.flows.sinks.dossiers.updater import erase_forgotten

        self.store.forget_rejects(digests)  # those that a job stored meanwhile
        if self.job_is_running():
            erase_forgotten(self.store, self.state, self.config)

    def apply_commands(self) -> None:
        from openworld.flows.runtime import runner  # here: it loads the engine

        runner.apply_commands(self.state, self.config)
