"""What every model shares."""

from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

NAME_PATTERN = r"^[A-Za-z0-9._-]{1,63}$"
MAX_AMOUNT = 2**53
"""Low enough that a thousand amounts add up within 64 bits."""

Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Amount = Annotated[int, Field(ge=0, le=MAX_AMOUNT)]
Text = dict[str, str]


class Model(BaseModel):
    """Each subclass has a protobuf message with the same name and fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Record(Model):
    """A model that the store keeps under its type's name and its key."""

    key_field: ClassVar[str]

    @property
    def key(self) -> str:
        key: str = getattr(self, self.key_field)
        return key


RecordT = TypeVar("RecordT", bound=Record)


def no_text() -> Any:
    """An empty mapping as a default, without pydantic's deep copy."""
    return Field(default_factory=dict)
