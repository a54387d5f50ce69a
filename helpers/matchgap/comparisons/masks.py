"""Hair masks, kept as one bit a pixel."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from matchgap._plumbing.arrays import as_array
from matchgap._plumbing.errors import InputError

HAIR = 17  # among BiSeNet's labels


@dataclass(frozen=True)
class Masks:
    bits: np.ndarray  # one row of bytes per mask
    shape: tuple[int, int]
    known: np.ndarray | None = None  # if not all are: the others are empty, and have no ratio
    memory: dict = field(default_factory=dict, init=False, repr=False, compare=False)

    @staticmethod
    def of(masks: "ArrayLike | Masks") -> "Masks":
        if isinstance(masks, Masks):
            return masks
        pixels = as_array(masks, "hair masks")
        if pixels.ndim != 3 or pixels.dtype.kind not in "buif":
            raise InputError(f"Hair masks must be samples × height × width, not {pixels.dtype} {pixels.shape}.")
        if pixels.dtype != bool:
            if np.any((pixels != 0) & (pixels != pixels.max(initial=0))):
                raise InputError("Hair masks must have two values. From BiSeNet's labels, take `labels == 17`.")
            pixels = pixels != 0
        count, height, width = pixels.shape
        return Masks(np.packbits(pixels.reshape(count, height * width), axis=1), (height, width))

    def __len__(self) -> int:
        return len(self.bits)

    def __getitem__(self, rows: np.ndarray | slice) -> "Masks":
        return Masks(self.bits[rows], self.shape, None if self.known is None else self.known[rows])

    @cached_property
    def areas(self) -> np.ndarray:
        words = self.bits.view(np.uint64) if self.bits.shape[1] % 8 == 0 and self.bits.flags.c_contiguous else self.bits
        return np.bitwise_count(words).sum(axis=1, dtype=int)

    @property
    def ratios(self) -> np.ndarray:
        """The share of each image that is hair."""
        ratios = self.areas / np.prod(self.shape)
        return ratios if self.known is None else np.where(self.known, ratios, np.nan)

    @property
    def pixels(self) -> np.ndarray:
        return np.unpackbits(self.bits, axis=1, count=np.prod(self.shape)).reshape(-1, *self.shape)

    def average(self) -> np.ndarray:
        """For each pixel, the share of masks that cover it."""
        chunks = np.array_split(np.arange(len(self)), len(self) // 4096 + 1)
        return sum(self[rows].pixels.sum(0, np.int32) for rows in chunks) / np.isfinite(self.ratios).sum()
