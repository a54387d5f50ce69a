"""Lists of pairs of the sample table's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from matchgap._plumbing.parallel import in_chunks, parallel_map

Count = TypeVar("Count", int, np.ndarray)
BINS = 4096  # of a histogram of scores


def spans(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The ranges from each start to its stop, end to end."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def union_of(subsets: list[np.ndarray]) -> np.ndarray:
    """The rows that are in any of them."""
    is_used = np.zeros(max(rows.max(initial=0) for rows in subsets) + 1, bool)
    for rows in subsets:
        is_used[rows] = True
    return np.flatnonzero(is_used)


def pairs_sharing(owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows a < b with equal values in the sorted array `owner`."""
    rows, stops = np.arange(len(owner)), np.searchsorted(owner, owner, side="right")
    return np.repeat(rows, stops - rows - 1), spans(rows + 1, stops)


def pair_count(size: Count) -> Count:
    return size * (size - 1) // 2


def random_pairs(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` pairs a < b of `rows`, without replacement, as the two rows of an array."""
    total = pair_count(len(rows))
    number = rng.choice(total, min(count, total), replace=False)
    # The pairs are numbered (0, 1), (0, 2), (1, 2), (0, 3) and so on, so (a, b) has the number a + b(b − 1)/2.
    b = ((1 + np.sqrt(1 + 8 * number)) // 2).astype(int)
    return rows[np.array([number - b * (b - 1) // 2, b])]


@dataclass(frozen=True)
class Pairs:
    """Rows a < b of the sample table, and their similarities, with NaN for a failure."""

    a: np.ndarray
    b: np.ndarray
    score: np.ndarray

    @staticmethod
    def joined(parts: Iterable["Pairs"]) -> "Pairs":
        columns = [(np.empty(0, int), np.empty(0, int), np.empty(0)), *((p.a, p.b, p.score) for p in parts)]
        return Pairs(*map(np.concatenate, zip(*columns, strict=True)))

    @staticmethod
    def batched(parts: Iterable["Pairs"], size: int = 100_000) -> Iterator["Pairs"]:
        """Small parts joined, since tallying a part takes time in proportion to all the people."""
        waiting, count = [], 0
        for part in parts:
            waiting.append(part)
            count += len(part)
            if count >= size:
                yield Pairs.joined(waiting)
                waiting, count = [], 0
        yield Pairs.joined(waiting)

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, which: np.ndarray | slice) -> "Pairs":
        if isinstance(which, slice):
            return Pairs(self.a[which], self.b[which], self.score[which])
        if which.dtype == bool:
            return self if which.all() else self[np.flatnonzero(which)]
        return Pairs(self.a.take(which), self.b.take(which), self.score.take(which))

    def scored(self) -> "Pairs":
        return self[~np.isnan(self.score)]

    def totals_within(self, subsets: list[np.ndarray]) -> np.ndarray:
        """For each set of rows: the number of its scored pairs, the sum of their similarities and of the squares."""
        used = union_of(subsets)
        pairs, size = self.within(used).scored(), used.max(initial=0) + 1
        first_of_row = np.searchsorted(pairs.a, np.arange(size + 1, dtype=pairs.a.dtype))

        def totals(rows: np.ndarray) -> list[float]:
            is_in = np.zeros(size, bool)
            is_in[rows] = True
            with_a = spans(first_of_row[rows], first_of_row[rows + 1])
            score = pairs.score.take(with_a.compress(is_in.take(pairs.b.take(with_a))))
            return [len(score), score.sum(), score @ score]

        return np.array(list(parallel_map(totals, subsets, name="Subsets")))

    def sums_by_sample(self, weights: np.ndarray) -> np.ndarray:
        """For each sample, Σw, Σws and Σws² over its pairs, where w is the weight of the pair's other sample."""
        sums = np.zeros((len(weights), 3))
        for own, other in (self.a, self.b), (self.b, self.a):
            for power in range(3):
                sums[:, power] += np.bincount(own, weights[other] * self.score**power, len(weights))
        return sums

    def within(self, rows: np.ndarray) -> "Pairs":
        """The pairs with both samples in `rows`. Needs the list sorted by a."""
        if len(rows) == 0 or len(self) == 0:
            return self[np.empty(0, int)]
        keys = rows.astype(self.a.dtype)
        starts, stops = np.searchsorted(self.a, keys), np.searchsorted(self.a, keys, side="right")
        is_one_stretch = np.sum(stops - starts) == stops[-1] - starts[0]
        with_a = self[starts[0] : stops[-1]] if is_one_stretch else self[spans(starts, stops)]
        wanted = np.zeros(rows[-1] + 2, bool)  # the last entry stands for all later rows
        wanted[rows] = True
        return with_a[np.concatenate(in_chunks(lambda part: wanted.take(with_a.b[part], mode="clip"), len(with_a)))]

    def between(self, rows: np.ndarray, others: np.ndarray) -> "Pairs":
        """The pairs with one sample in `rows` and the other in `others`, which share no row."""
        pairs = self.within(np.union1d(rows, others))
        return pairs[np.isin(pairs.a, rows) != np.isin(pairs.b, rows)]

    def renumbered(self, rows: np.ndarray) -> "Pairs":
        """The pairs within `rows`, as rows of a table that has only those."""
        pairs = self.within(rows)
        return Pairs(np.searchsorted(rows, pairs.a), np.searchsorted(rows, pairs.b), pairs.score)
