"""What every model shares."""

from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

NAME_PATTERN = r"^[A-Za-z0-9._-]{1,63}$"
MAX_AMOUNT = 2**53
"""Low enough that a thousand amounts add up within 64 bits."""

Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Amount = Annotated[int, Field(ge=0, le=MAX_AMOUNT)]
Text = dict[str, str]

_set = object.__setattr__


class Model(BaseModel):
    """Each subclass has a protobuf message with the same name and fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **changes: Any) -> Self:
        given = self.__pydantic_fields_set__
        return unchecked(
            type(self), self.__dict__ | changes, given if given.issuperset(changes) else given.union(changes)
        )

    def __eq__(self, other: object) -> bool:
        return self.__dict__ == other.__dict__ if type(other) is type(self) else NotImplemented


ModelT = TypeVar("ModelT", bound=Model)


def unchecked(kind: type[ModelT], values: dict[str, Any], given: set[str]) -> ModelT:
    """A quick `model_construct`. It takes every field, in order, and copies neither argument."""
    model = object.__new__(kind)
    _set(model, "__dict__", values)
    _set(model, "__pydantic_fields_set__", given)
    _set(model, "__pydantic_extra__", None)
    _set(model, "__pydantic_private__", None)
    return model


class Record(Model):
    """A model that the store keeps under its type's name and its key."""

    key_field: ClassVar[str]

    @property
    def key(self) -> str:
        key: str = self.__dict__[self.key_field]
        return key


RecordT = TypeVar("RecordT", bound=Record)


def no_text() -> Any:
    """An empty mapping as a default, without pydantic's deep copy."""
    return Field(default_factory=dict)
