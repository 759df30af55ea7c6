"""Protobuf messages to plain values, by descriptors that come from a registry."""

import re
from base64 import b64decode
from collections.abc import Sequence
from importlib import import_module
from io import BytesIO

from avro.io import BinaryDecoder
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

# A registry takes these imports as given, and lists no reference for them.
_STANDARD = re.compile(r"((?:google/(?:protobuf|type)|confluent(?:/type)?)/\w+)\.proto", re.ASCII)
# Left unset, these would read as 0: a time in 1970, or one id that all such messages share.
_TIME_OR_ID = re.compile(r"time|timestamp|created_at|id|\w+(?:_id|Id|ID)")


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
        message = GetMessageClass(kind).FromString(file.read())
        fields = MessageToDict(
            message,
            always_print_fields_with_no_presence=True,  # `success = false` is not sent
            preserving_proto_field_name=True,
            descriptor_pool=self._pool,
        )
        sent = {field.name for field, _ in message.ListFields()}
        return {
            name: value
            for name, value in fields.items()
            if name in sent or not (value in ("", []) or _TIME_OR_ID.fullmatch(name))
        }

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
