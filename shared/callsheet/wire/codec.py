"""Converts any model to and from the protobuf message of the same name."""

import importlib
import pkgutil
import typing
from collections.abc import Callable
from enum import Enum
from functools import cache, lru_cache
from typing import Any, TypeVar

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message
from pydantic import ValidationError

from callsheet import v1
from callsheet.errors import InvalidInput
from callsheet.model.base import Model

M = TypeVar("M", bound=Model)
Convert = Callable[[Any], Any]

_SHARED = ("Job", "Spec")
"""Bundles repeat their jobs, and a placement holds a copy of its spec. Equal ones are decoded once, and shared."""
_SHARED_COUNT, _SHARED_BYTES = 1024, 2048

for _module in pkgutil.iter_modules(v1.__path__):
    importlib.import_module(f"{v1.__name__}.{_module.name}")


def encode(model: Model) -> bytes:
    try:
        return to_proto(model).SerializeToString()
    except (ValueError, UnicodeError) as error:
        raise InvalidInput(f"{type(model).__name__} cannot be sent: {error}") from None


def decode(kind: type[M], data: bytes) -> M:
    """Raises `InvalidInput` for broken bytes, an unknown enum value or a missing requirement."""
    try:
        return from_proto(kind, message_class(kind).FromString(data))
    except DecodeError as error:
        raise InvalidInput(f"not a {kind.__name__} message: {error}") from None


def to_proto(model: Model) -> Message:
    return message_class(type(model))(**_writer(type(model))(model))


def from_proto(kind: type[M], message: Message) -> M:
    try:
        model: M = kind.__pydantic_validator__.validate_python(_reader(kind)(message))
        return model
    except ValidationError as error:
        found = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise InvalidInput(f"bad {kind.__name__} message: {found}") from None


@cache
def message_class(kind: type[Model]) -> type[Message]:
    descriptor = descriptor_pool.Default().FindMessageTypeByName(f"callsheet.v1.{kind.__name__}")
    return message_factory.GetMessageClass(descriptor)


def _fields(kind: type[Model]) -> list[tuple[Any, Any]]:
    """Each field's descriptor, with the model or enum inside its annotation, if any."""
    descriptors = message_class(kind).DESCRIPTOR.fields_by_name
    return [(descriptors[name], _inner_type(field.annotation)) for name, field in kind.model_fields.items()]


def _inner_type(annotation: Any) -> Any:
    if typing.get_origin(annotation) is None:
        return annotation if isinstance(annotation, type) and issubclass(annotation, Model | Enum) else None
    return next(filter(None, map(_inner_type, typing.get_args(annotation))), None)


def _enum_numbers(field: Any, enum: type[Enum]) -> dict[Enum, int]:
    prefix = field.enum_type.values_by_number[0].name.removesuffix("UNSPECIFIED")
    return {member: field.enum_type.values_by_name[prefix + member.name].number for member in enum}


def _each(convert: Convert) -> Convert:
    return lambda values: list(map(convert, values[:]))  # Protobuf's lists are slow to iterate, and quick to slice.


@cache
def _writer(kind: type[Model]) -> Convert:
    converters: dict[str, Convert] = {}
    for field, inner in _fields(kind):
        if inner:
            one = _enum_numbers(field, inner).__getitem__ if field.enum_type else _writer(inner)
            converters[field.name] = _each(one) if field.is_repeated else one
    explicit = frozenset(field.name for field, _ in _fields(kind) if field.has_presence)

    def write(model: Model) -> dict[str, Any]:
        values = {}
        for name, value in model.__dict__.items():
            if value or (value is not None and name in explicit):
                values[name] = converters[name](value) if name in converters else value
        return values

    return write


@cache
def _reader(kind: type[Model]) -> Convert:
    plan: dict[FieldDescriptor, tuple[str, Convert | None]] = {}
    absent: dict[str, Any] = {}
    for field, inner in _fields(kind):
        plan[field] = (field.name, _value_reader(field, inner))
        # Protobuf leaves out zeros. An enum's zero is no member, so it fails validation.
        is_map = field.message_type and field.message_type.GetOptions().map_entry
        zero = {} if is_map else () if field.is_repeated else field.default_value
        declared = kind.model_fields[field.name]
        if not field.has_presence and declared.default_factory is None and declared.default != zero:
            absent[field.name] = zero

    def read(message: Message) -> dict[str, Any]:
        values = absent.copy()
        for field, value in message.ListFields():
            name, convert = plan[field]
            values[name] = convert(value) if convert else value
        return values

    return _sharing(kind, read) if kind.__name__ in _SHARED else read


def _sharing(kind: type[Model], read: Convert) -> Convert:
    @lru_cache(_SHARED_COUNT)
    def decoded(data: bytes) -> Model:
        return kind.model_validate(read(message_class(kind).FromString(data)))

    def read_shared(message: Message) -> Any:
        data = message.SerializeToString()
        try:
            return decoded(data) if len(data) <= _SHARED_BYTES else read(message)
        except ValidationError:
            return read(message)  # It fails again with the whole message, which tells where.

    return read_shared


def _value_reader(field: Any, inner: Any) -> Convert | None:
    if inner is None:
        if field.message_type:
            return lambda mapping: dict(sorted(mapping.items()))
        return (lambda values: values[:]) if field.is_repeated else None
    if field.enum_type:
        members = {number: member for member, number in _enum_numbers(field, inner).items()}
        one: Convert = lambda number: members.get(number, number)  # noqa: E731
    else:
        one = _reader(inner)
    return _each(one) if field.is_repeated else one
