"""Parquet's rows, each as a JSON object."""

from collections.abc import Iterator
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from openworld.flows.formats.frames import Frame
from openworld.flows.formats.sizes import check_expansion
from openworld.schemas.config import LimitsConfig
from openworld.schemas.errors import BadRecordError

_BATCH_ROWS = 128  # held at once. More would be faster, and let huge cells take more memory
_BUFFER_BYTES = 1 << 20
_ERRORS = (pa.ArrowException, OSError, ValueError, OverflowError, TypeError, KeyError)


def read_rows(file: IO[bytes], limits: LimitsConfig) -> Iterator[Frame]:
    """`file` stands at its end."""
    number, size = 0, file.tell()
    try:
        reader = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        groups = map(reader.metadata.row_group, range(reader.num_row_groups))
        check_expansion(sum(group.total_byte_size for group in groups), size, limits)
        for batch in reader.iter_batches(_BATCH_ROWS, use_threads=False):
            columns = [_values(column) for column in batch.columns]
            for cells in zip(*columns, strict=True):
                number += 1
                yield _frame(number, dict(zip(batch.schema.names, cells, strict=True)))
    except _ERRORS as error:
        raise BadRecordError(f"the Parquet file is damaged or cut short: {error}") from None


def _frame(number: int, row: dict[str, object]) -> Frame:
    try:
        return Frame(number, msgspec.json.encode(row, enc_hook=str))
    except (TypeError, ValueError) as error:
        return Frame(number, b"", f"the row cannot be read: {error}")


def _values(column: pa.Array) -> list[Any]:
    plain = _plain(column.type)
    values: list[Any] = (column if plain == column.type else column.cast(plain, safe=False)).to_pylist(
        maps_as_pydicts="lossy"
    )
    if pa.types.is_binary(plain) or pa.types.is_large_binary(plain):  # older writers mark no strings
        return [value and value.decode(errors="replace") for value in values]
    return values


def _plain(kind: pa.DataType) -> pa.DataType:
    """Python's times hold no nanoseconds. A time without its zone is UTC, as Parquet stores it."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us")
    if pa.types.is_duration(kind) or pa.types.is_time64(kind):
        return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_plain(kind.value_type)))
    return kind
