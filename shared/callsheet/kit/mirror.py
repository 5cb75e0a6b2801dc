"""Every record of some kinds, in memory, kept current from the store's change feed."""

from collections.abc import Sequence

from callsheet.kit.view import View
from callsheet.model.base import Record
from callsheet.store.interface import ABSENT, Reading, Ref, Versioned


class Mirror:
    """It equals one instant of the store only after a reading without `more`."""

    def __init__(self, kinds: Sequence[type[Record]], view: View) -> None:
        self.view = view
        self.cursors = dict.fromkeys(kinds, 0)
        self._records: dict[Ref, Versioned] = {}
        self._began_at: int | None = None

    def get(self, ref: Ref) -> Versioned | None:
        """None for a kind that is not mirrored."""
        return self._records.get(ref, ABSENT) if ref[0] in self.cursors else None

    def can_follow(self, reading: Reading) -> bool:
        """False if the store has forgotten deletions that this mirror needs."""
        if self._began_at is None:
            self._began_at = reading.stamp.sequence
        return all(max(at, self._began_at) >= reading.forgotten_below[kind] for kind, at in self.cursors.items())

    def follow(self, reading: Reading) -> None:
        for ref, new in reading.changed:
            old = self._records.get(ref, ABSENT)
            if new.version != old.version:
                self.view.apply(old.record, new.record)
                self.set(ref, new)
        self.cursors |= reading.cursors

    def set(self, ref: Ref, new: Versioned) -> None:
        """For a change that the view has seen already."""
        if new.record is None:
            self._records.pop(ref, None)
        else:
            self._records[ref] = new
