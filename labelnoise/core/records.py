"""Typed records, validated where they come in: from a user's settings, or from a stored file."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from labelnoise.core.names import refuse_unknown

Settings = dict[str, Any]
"""Values by their names, as a user gives them."""

Count = Annotated[int, Field(ge=1, le=10**9)]
Part = TypeVar("Part")


class CheckedSettings(BaseModel):
    """Frozen settings, whose errors name the setting and the fix."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        refuse_unknown(settings, cls.model_fields, "setting")
        try:
            return cls(**settings)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "value_error":
                raise ValueError(str(first["ctx"]["error"])) from None
            raise ValueError(
                f"{first['loc'][0]} is {first['input']!r:.60}. {first['msg']}."
            ) from None

    def changed(self, **settings: Any) -> Self:
        return self.of(self.model_dump() | settings)

    def part(self, kind: type[Part]) -> Part:
        """The settings that the dataclass `kind` has fields for."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})  # type: ignore[arg-type]


def validated(kind: type[Part], document: Any, source: Path) -> Part:
    """A stored document as a record or a dataclass."""
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top"
        raise ValueError(
            f"{source} is incomplete or was edited (at {place}: {first['msg']})."
        ) from None


class Record(BaseModel):
    """A result that is stored as JSON. A field that was never set is left out of the file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def from_document(cls, document: Any, source: Path) -> Self:
        return validated(cls, document, source)

    def to_document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Machine(Record):
    """The software and hardware that produced a result."""

    versions: dict[str, str]
    hardware: dict[str, str | int | None]
