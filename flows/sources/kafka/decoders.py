"""Avro and Protobuf messages to plain values, by schemas that come from a registry."""

import json
import re
import warnings
from base64 import b64decode
from collections.abc import MutableSequence, Sequence
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from typing import Any

from avro.io import BinaryDecoder, DatumReader
from avro.name import Names
from avro.schema import Schema, make_avsc_object
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict, SerializeToJsonError
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

# A registry takes these imports as given, and lists no reference for them.
_STANDARD = re.compile(r"((?:google/(?:protobuf|type)|confluent(?:/types?)?)/\w+)\.proto", re.ASCII)
# Left unset, these would read as 0: a time in 1970, one id that all such messages share, or an error.
_NEVER_ZERO = re.compile(r"time|timestamp|created_at|id|\w+(?:_id|Id|ID)|(?i:\w*(?:error|exception)\w*)")
_NO_CHOICE = re.compile(
    r"(?:\w+_)?(?:UNSPECIFIED|UNKNOWN|UNDEFINED|UNSET|NOT_SET|NONE|NO_[A-Z]+)", re.IGNORECASE
)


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


class ProtobufDecoder:
    def __init__(self, sources: Sequence[tuple[str, str]]) -> None:
        """`sources` are file names and descriptors in base64, each after those that it imports."""
        self._pool, self._added = DescriptorPool(), set[str]()
        for name, text in sources:
            self._add(name, b64decode(text))
        self._file = self._pool.FindFileByName(sources[-1][0])

    def decode(self, body: bytes) -> object:
        # First comes the path to the message's type in its file, in Avro's integers. An empty one means 0.
        file = BytesIO(body)
        number = BinaryDecoder(file).read_long
        first, *inner = [number() for _ in range(number())] or [0]
        kind = list(self._file.message_types_by_name.values())[first]
        for index in inner:
            kind = kind.nested_types[index]
        return self._message(GetMessageClass(kind).FromString(file.read()))

    def _message(self, message: Any) -> object:
        """The library's own conversion refuses a whole message for one value that has no JSON form."""
        kind = message.DESCRIPTOR
        match kind.full_name:
            case "google.protobuf.Struct" | "google.protobuf.ListValue":
                return self._field(message, kind.fields[0])
            case "google.protobuf.Value":
                chosen = message.WhichOneof("kind")
                is_null = chosen in (None, "null_value")
                value = None if is_null else self._field(message, kind.fields_by_name[chosen])
                return int(value) if isinstance(value, float) and value.is_integer() else value
            case "google.protobuf.Any":
                with suppress(KeyError, DecodeError):
                    packed = self._pool.FindMessageTypeByName(message.type_url.rpartition("/")[2])
                    return self._message(GetMessageClass(packed).FromString(message.value))
                return None
            case "confluent.type.Decimal":
                return float(f"{int.from_bytes(message.value, signed=True)}e{-message.scale}")
            case _ if kind.file.package == "google.protobuf":  # a time, a duration or a wrapped value
                with suppress(ValueError, SerializeToJsonError):
                    return MessageToDict(message)
                return None
        sent = {field.name for field, _ in message.ListFields()}
        values = {
            f.name: self._field(message, f) for f in kind.fields if f.name in sent or not f.has_presence
        }
        return {name: value for name, value in values.items() if name in sent or _default_counts(name, value)}

    def _field(self, message: Any, field: FieldDescriptor) -> object:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            inner = field.message_type.fields_by_name["value"]
            return {str(key): self._value(value[key], inner) for key in sorted(value)}
        if isinstance(value, MutableSequence):
            return [self._value(each, field) for each in value]
        return self._value(value, field)

    def _value(self, value: Any, field: FieldDescriptor) -> object:
        if field.message_type:
            return self._message(value)
        if field.enum_type and value in field.enum_type.values_by_number:
            return field.enum_type.values_by_number[value].name
        # In 32 bits, a score of 0.7 would fall just below a threshold of 0.7.
        return float(f"{value:.7g}") if field.type == field.TYPE_FLOAT else value

    def _add(self, name: str, serialized: bytes) -> None:
        if name in self._added:
            return
        self._added.add(name)
        file = FileDescriptorProto.FromString(serialized)
        file.name = name  # a registry calls every file "default"
        for needed in file.dependency:
            if needed not in self._added and (standard := _STANDARD.fullmatch(needed)):
                package = "confluent_kafka.schema_registry." if needed.startswith("confluent") else ""
                module = import_module(f"{package}{standard[1].replace('/', '.')}_pb2")
                self._add(needed, module.DESCRIPTOR.serialized_pb)
        self._pool.Add(file)


def _default_counts(name: str, default: object) -> bool:
    """Protobuf sends no default value, so `success = false` and a score of 0 look like unset fields."""
    if isinstance(default, bool):
        return True
    return not (
        default in ("", b"", [], {}) or _NEVER_ZERO.fullmatch(name) or _NO_CHOICE.fullmatch(str(default))
    )
