"""Two exact ways to multiply matrices of small whole numbers, which are both quicker than multiplying floats.

Each answers one question: for which rows i of a and j of b is a[i]·b[j] at least `for_row[i] + for_column[j]`?
"""

from functools import cached_property

import numkong
import numpy as np

BYTE_INSTRUCTIONS = ("icelake", "alder", "sierra", "neonsdot")  # numkong's names for VNNI and for Arm's dot product


def has_quick_bytes() -> bool:
    """Without such instructions, as with AVX2 alone, bytes are no quicker than floats."""
    capabilities = numkong.get_capabilities()
    return any(capabilities.get(name) for name in BYTE_INSTRUCTIONS)


class Bytes:
    """8-bit integers, for processors that have instructions for them."""

    def __init__(self, whole_numbers: np.ndarray) -> None:
        self.rows = whole_numbers.astype(np.int8)

    @staticmethod
    def largest_scale(z: np.ndarray, longest: float) -> float:
        return 127 / max(float(z.max()), -float(z.min()), 1e-9)

    def reaching(self, other: "Bytes", for_row: np.ndarray, for_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        products = np.asarray(numkong.dots_packed(self.rows, numkong.dots_pack(other.rows, dtype="int8")))
        if for_column.any():
            products -= for_column.clip(max=2**28).astype(np.int32)
        least = for_row.clip(-(2**31), 2**31 - 1).astype(np.int32)
        return np.divmod(np.flatnonzero(products >= least[:, None]), len(other.rows))


class Triples:
    """Three products in each float64, for all other processors. That is two thirds of the work of float32.

    A float64 holds a whole number of 53 bits and its sign, which is room for three fields of 18 bits. Three rows of b
    are added up as b₀ + 2¹⁸b₁ + 2³⁶b₂, so one product with a row of a holds all three of their products.
    """

    HALF = 2**17  # no product is as large as this, so with it added each fills its own field and no other
    LONGEST = 361  # of a row, since 361² is just below HALF
    PLACES = 2 ** np.array([0, 18, 36])

    def __init__(self, whole_numbers: np.ndarray) -> None:
        self.rows = whole_numbers.astype(np.int16)

    @classmethod
    def largest_scale(cls, z: np.ndarray, longest: float) -> float:
        from_rounding = np.sqrt(z.shape[1]) / 2
        return (cls.LONGEST - from_rounding) / max(longest, 1e-9)

    @classmethod
    def _by_threes(cls, values: np.ndarray) -> np.ndarray:
        """Each three rows as one."""
        packed = values[::3].astype(float)
        for field in (1, 2):
            packed[: len(values[field::3])] += float(cls.PLACES[field]) * values[field::3]
        return packed

    @cached_property
    def _packed(self) -> np.ndarray:
        return self._by_threes(self.rows)

    def reaching(self, other: "Triples", for_row: np.ndarray, for_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """It may give a few pairs too many, but never too few."""
        fields = (self.rows.astype(float) @ other._packed.T).astype(np.int64)
        if for_column.any():
            fields -= self._by_threes(for_column.clip(max=self.HALF - 1)).astype(np.int64)
        # Each field gets HALF plus its product's lead over the least, so its top bit says whether there is a lead.
        # A field that goes below zero borrows 1 from the next, so the least is lowered by 1 to make up for that.
        least = (for_row - 1).clip(0, self.HALF - 2).astype(np.int64)
        fields += ((self.HALF - least) * self.PLACES.sum())[:, None]
        top_bits = self.HALF * self.PLACES
        fields[for_row < 1] = top_bits.sum()  # a negative least could overflow a field, so these rows all pass
        fields &= top_bits.sum()

        found = np.flatnonzero(fields != 0)
        which, field = np.divmod(np.flatnonzero(fields.ravel()[found, None] & top_bits != 0), 3)
        i, triple = np.divmod(found[which], fields.shape[1])
        j = 3 * triple + field
        return i[j < len(other.rows)], j[j < len(other.rows)]
