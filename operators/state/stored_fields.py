"""Finds stored fields that today's structs lack, which msgspec would drop without a word.

Its own `forbid_unknown_fields` is set class by class, so a new struct could forget it, and snapshots
also hold public records, whose readers must accept new fields.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from msgspec import inspect

_Check: TypeAlias = Callable[[Any], None]


def refuse_unknown_fields(plain: Any, kind: type) -> None:
    """Raise `ValueError` for such a field at any depth. `plain` must be valid as a `kind` otherwise."""
    if check := _check_of(kind):
        check(plain)


@cache
def _check_of(kind: type) -> _Check | None:
    return _check(inspect.type_info(kind))


def _check(info: inspect.Type) -> _Check | None:
    """Return None for a type with no struct in it, so that its values are never visited."""
    match info:
        case inspect.StructType(array_like=False):
            return _by_name(info)
        case inspect.StructType():
            tag: list[inspect.Type] = [inspect.AnyType()] if info.tag_field else []
            return _by_position(info.cls.__name__, [*tag, *(field.type for field in info.fields)])
        case inspect.NamedTupleType():
            return _by_position(info.cls.__name__, [field.type for field in info.fields])
        case inspect.TupleType() if any(map(_check, info.item_types)):
            return _by_position("a tuple", list(info.item_types))
        case inspect.CollectionType():
            return _each(_check(info.item_type), iter)
        case inspect.DictType():
            return _each(_check(info.value_type), dict.values)
        case inspect.UnionType():
            return _one_of(info.types)
    return None


def _by_name(info: inspect.StructType) -> _Check:
    names = {field.encode_name for field in info.fields} | ({info.tag_field} if info.tag_field else set())
    inner = [(field.encode_name, check) for field in info.fields if (check := _check(field.type))]

    def check_struct(plain: dict[str, Any]) -> None:
        if not names.issuperset(plain):
            unknown = next(name for name in plain if name not in names)
            raise ValueError(f"{info.cls.__name__} has no field {unknown!r}")
        for name, check in inner:
            if name in plain:
                check(plain[name])

    return check_struct


def _by_position(name: str, types: list[inspect.Type]) -> _Check:
    inner = [(index, check) for index, each in enumerate(types) if (check := _check(each))]

    def check_array(plain: list[Any]) -> None:
        if len(plain) > len(types):
            raise ValueError(f"{name} has {len(types)} fields, and {len(plain)} are stored")
        for index, check in inner:
            if index < len(plain):
                check(plain[index])

    return check_array


def _each(check: _Check | None, items: Callable[[Any], Any]) -> _Check | None:
    if check is None:
        return None

    def check_items(plain: Any) -> None:
        for item in items(plain):
            check(item)

    return check_items


def _one_of(types: tuple[inspect.Type, ...]) -> _Check | None:
    """In a union msgspec allows one kind of map and one kind of array, or structs with tags."""
    options = [(each, check) for each in types if (check := _check(each))]

    def check_option(plain: Any) -> None:
        for option, check in options:
            if _is_stored_as(option, plain):
                check(plain)

    return check_option if options else None


def _is_stored_as(info: inspect.Type, plain: Any) -> bool:
    match info:
        case inspect.StructType(array_like=False):
            return isinstance(plain, dict) and plain.get(info.tag_field, info.tag) == info.tag
        case inspect.StructType(tag=str() | int()):
            return isinstance(plain, list) and plain[0] == info.tag
    return isinstance(plain, dict if isinstance(info, inspect.DictType) else list)
