"""Answer questions about billions of impostor pairs, keeping only a histogram and the highest few."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from matchgap._plumbing.cluster import Cluster
from matchgap._plumbing.storage import key_of
from matchgap.comparisons.fast import tiles
from matchgap.comparisons.fast.screen import Screen, choose_screen
from matchgap.comparisons.fast.tiles import Tile, Tiles, guess_floor, highest
from matchgap.comparisons.metrics import Metric, exact_scores
from matchgap.comparisons.pairs import BINS, Pairs

MOST_KEPT = 6_000_000  # impostor pairs
SPARE = 3  # times the pairs asked for are kept, since analyses go on to ask about thresholds nearby
MOST_SORTED = 2_000_000  # distinct scores


class Tail(NamedTuple):
    """All the pairs within some rows whose quick score lies above a floor."""

    rows: np.ndarray
    floor: float
    pairs: Pairs

    def covers(self, rows: np.ndarray) -> bool:
        """The number of rows and the first row are tried first, since they rule out most tails at once."""
        return len(rows) <= len(self.rows) and all(
            np.array_equal(self.rows.take(np.searchsorted(self.rows, some), mode="clip"), some)
            for some in (rows[:1], rows)
        )

    def among(self, rows: np.ndarray, others: np.ndarray | None, floor: float) -> Pairs:
        """A copy of the pairs that reach the floor, within `rows` or between them and `others`."""
        pairs = self.pairs[np.flatnonzero(self.pairs.score >= floor)]
        if others is None:
            return pairs[np.isin(pairs.a, rows) & np.isin(pairs.b, rows)] if len(rows) < len(self.rows) else pairs
        forward = np.isin(pairs.a, rows) & np.isin(pairs.b, others)
        backward = np.isin(pairs.a, others) & np.isin(pairs.b, rows)
        return pairs[forward | backward]


class Scanner:
    """Its `rows` must all have a usable embedding. What it remembers saves time, and never changes a result."""

    def __init__(
        self, vectors: np.ndarray, usable: np.ndarray, person: np.ndarray, metric: Metric, cluster: Cluster | None
    ) -> None:
        self.vectors, self.usable, self.person, self.metric, self.cluster = vectors, usable, person, metric, cluster
        self._histograms: dict[str, np.ndarray] = {}
        self._tails: dict[str, Tail] = {}

    @cached_property
    def edges(self) -> np.ndarray:
        (low, high), widest_margin = self.metric.limits, self.metric.margin(0)
        return np.linspace(low - 2 * widest_margin, high + 2 * widest_margin, BINS + 1)

    @cached_property
    def screen(self) -> Screen | None:
        return choose_screen(self.metric, self.vectors, self.usable)

    def tiles(self, rows: np.ndarray, others: np.ndarray | None = None) -> Tiles:
        return Tiles(self.vectors, self.person, self.metric, rows, others, self.cluster)

    def _tail(self, rows: np.ndarray) -> Tail:
        """The longest that is known, which may be that of a larger set."""
        known = [tail for tail in list(self._tails.values()) if tail.covers(rows)]
        return min(known, key=lambda tail: tail.floor, default=Tail(rows, np.inf, Pairs.joined([])))

    def _keep(self, tail: Tail) -> None:
        if len(tail.rows) and tail.floor < self._tail(tail.rows).floor:
            self._tails[key_of(tail.rows)] = tail

    def histogram(self, rows: np.ndarray) -> np.ndarray:
        key = key_of(rows)
        if key not in self._histograms:
            self._histograms[key], floor, pairs = self.tiles(rows).scan(self.edges)
            self._keep(Tail(rows, floor, pairs))
        return self._histograms[key]

    def sums(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each sample, the weighted sum of its impostor scores and of their squares."""
        by_sample = np.zeros((len(self.vectors), 2))
        for sides in chain.from_iterable(self.tiles(rows).map(partial(Tile.sums, weights=weights))):
            for block_rows, values in sides:
                by_sample[block_rows] += values
        return by_sample

    def _roughly_from(self, rows: np.ndarray, floor: float, others: np.ndarray | None = None) -> Iterator[Pairs]:
        """The pairs whose quick score reaches the floor."""
        tail = self._tail(rows if others is None else np.concatenate([rows, others]))
        if floor > tail.floor:
            yield tail.among(rows, others, floor)
            return
        screened = replace(self.tiles(rows, others), screen=self.screen)
        kept, count = [], 0
        for pairs in Pairs.batched(map(Pairs.joined, screened.map(partial(Tile.pairs_from, floor=floor)))):
            count += len(pairs)
            if count <= tiles.TAIL:
                kept.append(pairs[np.arange(len(pairs))])  # a copy, since the caller may change them
            yield pairs
        if others is None and count <= tiles.TAIL:
            self._keep(Tail(rows, np.nextafter(floor, -np.inf), Pairs.joined(kept)))

    def pairs_from(self, rows: np.ndarray, floor: float, others: np.ndarray | None, exact_to: float) -> Iterator[Pairs]:
        """Quick scores are within a margin of the exact ones, so those near a limit are scored again."""
        exact_to = max(floor, exact_to)
        for pairs in self._roughly_from(rows, floor - self.metric.margin(floor), others):
            unsure = pairs.score <= exact_to + self.metric.margin(exact_to)
            pairs.score[unsure] = exact_scores(self.metric, self.vectors, pairs.a[unsure], pairs.b[unsure])
            yield pairs[pairs.score >= floor]

    def nth_highest(self, row_sets: list[np.ndarray], n: int) -> float:
        """First find two scores that enclose it. Screening for the highest pairs is quicker than a histogram."""
        if not self._bracket_from_tails(row_sets, n) and SPARE * n < MOST_KEPT:
            guess = guess_floor([self.tiles(rows) for rows in row_sets], SPARE * n)
            for rows in row_sets:
                self._keep(Tail(rows, *highest(self._roughly_from(rows, guess), guess, max(SPARE * n, tiles.TAIL))))
        low, high = self._bracket_from_tails(row_sets, n) or self._bracket_from_histograms(row_sets, n)
        return self._nth_between(row_sets, n, low, high)

    def _bracket_from_tails(self, row_sets: list[np.ndarray], n: int) -> tuple[float, float] | None:
        tails = [self._tail(rows) for rows in row_sets]
        floor = max(tail.floor for tail in tails)
        score = np.concatenate(
            [tail.among(rows, None, floor).score for tail, rows in zip(tails, row_sets, strict=True)]
        )
        if len(score) < n:
            return None
        rough = np.partition(score, -n)[-n]
        margin = self.metric.margin(rough)
        if rough - 3 * margin <= floor:
            return None
        return rough - 2 * margin, rough + 2 * margin

    def _bracket_from_histograms(self, row_sets: list[np.ndarray], n: int) -> tuple[float, float]:
        from_top = np.cumsum(np.sum([self.histogram(rows) for rows in row_sets], axis=0)[::-1])
        its_bin = len(from_top) - 1 - np.searchsorted(from_top, n)
        from_binning = (self.edges[1] - self.edges[0]) / 4
        slack = self.metric.margin(min(self.edges[its_bin + 1], 0)) + from_binning
        return self.edges[its_bin] - slack, self.edges[its_bin + 1] + slack

    def _nth_between(self, row_sets: list[np.ndarray], n: int, low: float, high: float) -> float:
        """Sorts the distinct scores between low and high or, if they are too many, narrows down and tries again."""
        edges, histogram = np.linspace(low, high, BINS + 1), np.zeros(BINS + 1, int)
        can_narrow = edges[1] > low
        above = distinct = 0
        kept: list[tuple[np.ndarray, np.ndarray]] = []
        for rows in row_sets:
            for pairs in self.pairs_from(rows, low, None, high):
                values, counts = np.unique(pairs.score[pairs.score <= high], return_counts=True)
                above += len(pairs) - counts.sum()
                distinct += len(values)
                np.add.at(histogram, np.searchsorted(edges, values), counts)
                if distinct <= MOST_SORTED or not can_narrow:
                    kept.append((values, counts))
        if distinct > MOST_SORTED and can_narrow:
            its_bin = BINS - int(np.searchsorted(above + np.cumsum(histogram[::-1]), n))
            return self._nth_between(row_sets, n, edges[max(its_bin - 1, 0)], edges[its_bin])
        values, counts = map(np.concatenate, zip(*kept, strict=True))
        order = np.argsort(-values)
        return float(values[order[np.searchsorted(above + np.cumsum(counts[order]), n)]])
