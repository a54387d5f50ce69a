"""Per-subject sums: all that intervals and tests need to know about a set of comparisons."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Tally:
    """Row i sums over the comparisons that involve subject i: their number, then one column per value.

    `sides` is the number of subjects in a comparison, so that an impostor pair (2) stands in two rows.
    """

    by_subject: np.ndarray
    sides: int = 1

    @classmethod
    def of(cls, size: int, subjects: list[np.ndarray], *values: np.ndarray) -> Self:
        """Tally comparisons, given the subject on each side of them, among `size` subjects."""
        columns = [sum(np.bincount(side, value, size) for side in subjects) for value in (None, *values)]
        return cls(np.column_stack(columns).astype(float), len(subjects))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.by_subject + other.by_subject, self.sides)

    @property
    def total(self) -> np.ndarray:
        return self.by_subject.sum(axis=0) / self.sides

    @property
    def count(self) -> int:
        return round(self.total[0])

    @property
    def present(self) -> np.ndarray:
        """Which subjects take part in a comparison."""
        return self.by_subject[:, 0] > 0

    @property
    def mean(self) -> float:
        return float(self.total[1] / self.total[0]) if self.count else np.nan
