"""A mistake in a document."""

from collections.abc import Sequence

from callsheet.errors import InvalidInput
from callsheet.model.base import Model


class Problem(Model):
    field: str
    """A path in the manifest's own spelling, such as `jobs[0].coLocateWith[1]`."""
    message: str
    hint: str = ""
    document: str = ""
    """Such as `Bundle cup-final`."""
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        text = ": ".join(filter(None, (place, self.document, self.field, self.message)))
        return f"{text} ({self.hint})" if self.hint else text


class InvalidDocuments(InvalidInput):
    """Carries every mistake that was found."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)

    @property
    def summary(self) -> str:
        return f"{len(self.problems)} problem{'s' * (len(self.problems) != 1)} in the manifests"
