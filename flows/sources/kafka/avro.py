"""Avro's binary encoding to plain values."""

import json
import warnings
from collections.abc import Sequence
from io import BytesIO

from avro.io import BinaryDecoder, DatumReader
from avro.name import Names
from avro.schema import Schema, make_avsc_object


class AvroDecoder(DatumReader):
    """Apache's own reader. fastavro's is faster, but a deeply nested message crashes the process."""

    def __init__(self, sources: Sequence[tuple[str, str]], most_values: int) -> None:
        """`sources` are names and schemas, each after those that it refers to."""
        names = Names(validate_names=False)  # Java's writers allow a hyphen in a namespace
        with warnings.catch_warnings(action="ignore"):  # an unknown logical type reads as its plain type
            schemas = [
                make_avsc_object(json.loads(text), names, validate_enum_symbols=False, validate_names=False)
                for _, text in sources
            ]
        super().__init__(schemas[-1])
        self._most_values = self._room = most_values

    def decode(self, body: bytes) -> object:
        self._room, file = self._most_values, BytesIO(body)
        value = self.read(BinaryDecoder(file))
        if file.read(1):
            raise ValueError("it goes on after its last field")
        if isinstance(value, dict) and value.get("embedding") == []:  # an array's usual default
            del value["embedding"]
        return value

    def read_data(self, writers_schema: Schema, readers_schema: Schema, decoder: BinaryDecoder) -> object:
        self._room -= 1
        if self._room < 0:  # a null takes no bytes, so a short message can hold billions
            raise ValueError(f"it has over {self._most_values:,} values (limits.record_bytes)")
        try:
            return super().read_data(writers_schema, readers_schema, decoder)
        except (OverflowError, ValueError):
            if writers_schema.type in ("int", "long") and writers_schema.get_prop("logicalType"):
                return None  # a date that Python cannot hold, such as the largest one for "never"
            raise
