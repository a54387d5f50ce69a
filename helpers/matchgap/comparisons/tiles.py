"""One pass over all impostor pairs, a tile at a time, so that the score matrix never exists."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise
from typing import TypeVar

import numpy as np

from matchgap.comparisons.metrics import Metric
from matchgap.comparisons.pairs import Pairs
from matchgap.parallel import parallel_map

T = TypeVar("T")
SIDE = 1024  # a tile of float32 scores fits the processor's cache
TAIL = 300_000  # the highest scores are kept: enough for an FMR of 1e-4 among three billion pairs


@dataclass(frozen=True)
class Tile:
    """Scores of rows a against rows b, with -inf where the two are not an impostor pair."""

    a: np.ndarray
    b: np.ndarray
    score: np.ndarray

    def pairs_from(self, floor: float) -> Pairs:
        # Rounding the floor to float32 is monotonic, so it loses no pair.
        found = np.flatnonzero(self.score >= np.float32(np.clip(floor, -3e38, 3e38)))
        i, j = np.divmod(found, len(self.b))
        return Pairs(self.a[i], self.b[j], self.score.ravel()[found].astype(float))

    def histogram(self, edges: np.ndarray) -> np.ndarray:
        width = edges[1] - edges[0]
        position = self.score * np.float32(1 / width)
        position += np.float32(1 - edges[0] / width)
        bins = position.clip(0, len(edges) - 1, out=position).astype(np.intp)  # -inf lands in bin 0
        return np.bincount(bins.ravel(), minlength=len(edges))[1:]


@dataclass(frozen=True)
class Tiles:
    """The upper triangle of the score matrix of some rows, which are sorted by subject."""

    rows: np.ndarray
    subject: np.ndarray
    prepared: np.ndarray
    metric: Metric

    def map(self, work: Callable[[Tile], T]) -> Iterator[T]:
        # Cut between subjects, so that all the pairs of two subjects lie in one tile.
        cuts = np.unique(np.searchsorted(self.subject, self.subject[::SIDE]))
        sides = [slice(*ends) for ends in pairwise([*cuts, len(self.rows)])]
        corners = list(combinations_with_replacement(sides, 2))
        return parallel_map(lambda corner: work(self._tile(*corner)), corners)

    def _tile(self, i: slice, j: slice) -> Tile:
        score = self.metric.tile(self.prepared[i], self.prepared[j])
        if i == j:
            score[self.subject[i][:, None] >= self.subject[j]] = -np.inf
        return Tile(self.rows[i], self.rows[j], score)

    def scan(self, edges: np.ndarray) -> tuple[np.ndarray, float, Pairs]:
        """The histogram, a floor, and all the pairs above that floor: at most TAIL of them."""
        histogram = np.zeros(len(edges) - 1, int)
        floor, kept = -np.inf, []

        def prune(pairs: Pairs) -> Pairs:
            nonlocal floor
            if len(pairs) > TAIL:
                floor = max(floor, float(np.partition(pairs.score, -TAIL - 1)[-TAIL - 1]))
            return pairs[pairs.score > floor]

        for counts, pairs in self.map(lambda tile: (tile.histogram(edges), tile.pairs_from(floor))):
            histogram += counts
            kept.append(pairs[pairs.score > floor])
            if sum(map(len, kept)) > 2 * TAIL:
                kept = [prune(Pairs.joined(kept))]
        tail = prune(Pairs.joined(kept))
        return histogram, floor, tail
