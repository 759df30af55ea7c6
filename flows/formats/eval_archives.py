"""Inspect AI's .eval file, a zip archive, as one small JSON log per sample."""

import re
import zlib
from collections.abc import Iterator
from typing import IO

from backports.zstd import ZstdError, zipfile  # newer archives use zstd, which Python reads from 3.14

from openworld.flows.formats.frames import Frame, too_long
from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.sizes import check_expansion
from openworld.flows.formats.traces.values import fields_of
from openworld.schemas.config import LimitsConfig
from openworld.schemas.errors import BadRecordError

_HEADERS = ("header.json", "_journal/start.json")  # a run that has not ended has only the second
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(?:/sample)?\.json", re.DOTALL)
_ERRORS = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, ValueError, RuntimeError)


def read_samples(file: IO[bytes], limits: LimitsConfig) -> Iterator[Frame]:
    """`file` stands at its end."""
    size = file.tell()
    try:
        with zipfile.ZipFile(file) as archive:
            members = {each.filename: each for each in archive.infolist()}  # a rewritten one comes again
            samples = [each for name, each in members.items() if _SAMPLE.fullmatch(name)]
            header = next((members[name] for name in _HEADERS if name in members), None)
            if header is None:
                raise BadRecordError("the zip archive is no Inspect AI log: unpack it")
            check_expansion(sum(each.file_size for each in (header, *samples)), size, limits)
            with archive.open(header) as member:
                log = fields_of(fields_of(member.read(limits.document_bytes).decode()).get("eval"))
            # Without the dataset, whose list of ids would be copied for every sample.
            spec = as_bytes({key: value for key, value in log.items() if key != "dataset"})
            for number, sample in enumerate(samples, 1):
                yield _frame(number, spec, archive, sample, limits)
    except _ERRORS as error:
        raise BadRecordError(f"the Inspect AI log is damaged or cut short: {error}") from None


def _frame(
    number: int, spec: bytes, archive: zipfile.ZipFile, sample: zipfile.ZipInfo, limits: LimitsConfig
) -> Frame:
    name = sample.filename.encode()
    if sample.file_size > limits.document_bytes:
        return Frame(number, name, too_long("sample", limits.document_bytes))
    try:
        with archive.open(sample) as member:
            return Frame(number, b'{"eval":%s,"samples":[%s]}' % (spec, member.read(sample.file_size + 1)))
    except _ERRORS as error:
        return Frame(number, name, f"the sample is damaged: {error}")
