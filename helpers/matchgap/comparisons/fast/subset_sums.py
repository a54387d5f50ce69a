"""The number, sum and sum of squares of the impostor scores within each of many subsets.

Small subsets are summed one by one. Large ones share many pairs, so one pass over all their samples serves them all.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from matchgap._plumbing.parallel import parallel_map
from matchgap.comparisons.fast.cosine_sums import sums_over_pairs, unit_rows
from matchgap.comparisons.fast.scanner import Scanner
from matchgap.comparisons.fast.tiles import Tile
from matchgap.comparisons.metrics import Cosine
from matchgap.comparisons.pairs import Pairs, pair_count, union_of

COST_OF_A_DISTANCE = 500  # beyond its product: the square root and the sums take as long as so many multiplications


@dataclass
class SubsetSums:
    scanner: Scanner
    lengths: np.ndarray  # of the embeddings
    same_person: Pairs

    def totals(self, subsets: list[np.ndarray]) -> np.ndarray:
        if self.is_quicker_together(subsets):
            return self._in_one_pass(subsets)
        if isinstance(self.scanner.metric, Cosine):
            of_all_pairs = np.array(list(parallel_map(self._of_all_cosines, subsets, name="Subsets")))
            return of_all_pairs - self.same_person.totals_within(subsets)
        return np.vstack(list(parallel_map(self._in_one_pass, [[rows] for rows in subsets], name="Subsets")))

    def is_quicker_together(self, subsets: list[np.ndarray]) -> bool:
        """The costs are counted in multiplications."""
        sizes, dimensions = np.array([len(rows) for rows in subsets], float), self.scanner.vectors.shape[1]
        together = len(union_of(subsets)) ** 2 * (dimensions + 2 * len(subsets))
        if isinstance(self.scanner.metric, Cosine):
            return together < np.sum(sizes * dimensions * np.minimum(sizes, dimensions))
        return together < np.sum(sizes**2 * (dimensions + COST_OF_A_DISTANCE))

    def _in_one_pass(self, subsets: list[np.ndarray]) -> np.ndarray:
        person = self.scanner.person
        is_in = np.zeros((len(person), len(subsets)), bool)
        for number, rows in enumerate(subsets):
            is_in[rows, number] = True
        count = np.array([pair_count(len(rows)) - pair_count(np.bincount(person[rows])).sum() for rows in subsets])

        tiles = replace(self.scanner.tiles(union_of(subsets)), cluster=None)  # `is_in` is too large to send
        by_tile = chain.from_iterable(tiles.map(partial(Tile.totals, is_in=is_in, centre=self._typical_score)))
        deviations, squares = sum(by_tile, np.zeros((2, len(subsets))))
        centre = float(self._typical_score)
        total = deviations + count * centre
        sum_of_squares = squares + 2 * centre * deviations + count * centre**2
        return np.column_stack([count, total, sum_of_squares])

    @cached_property
    def _typical_score(self) -> np.float32:
        """Sums are taken about it, since float32 would lose the small variance of scores that lie far from zero."""
        score, _ = self.scanner.tiles(self.scanner.usable).sample()
        return np.float32(score.mean() if len(score) else 0)

    def _of_all_cosines(self, rows: np.ndarray) -> list[float]:
        """float32 would lose the variance of scores that all lie near 1."""
        kind = np.float64 if self._typical_score > 0.5 else self.scanner.vectors.dtype.type
        return [pair_count(len(rows)), *sums_over_pairs(unit_rows(self.scanner.vectors, self.lengths, rows, kind))]
