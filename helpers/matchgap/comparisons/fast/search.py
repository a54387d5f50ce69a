"""Each probe's best entries in a gallery, exactly."""

import sys
from functools import partial
from typing import NamedTuple

import numpy as np

from matchgap._plumbing.parallel import in_chunks, parallel_map
from matchgap.comparisons.fast.screen import Block, Screen, reaching
from matchgap.comparisons.metrics import Cosine, Metric, by_pairs, dots

FIRST, LARGEST_SLAB = 8192, 65_536  # entries; with fewer at first, too many of the rest would pass the screen
SIDE = 1024
SPARE = 2  # further entries from faiss, to show that rounding hid no better one


def _widening(entries: np.ndarray) -> float:
    """The metric's own margin holds within the unit ball, and distractors may lie outside it."""
    return max(1, dots(entries, entries).max())


def _are_new(listed: np.ndarray, entries: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    return (listed[i] != entries[j, None]).all(axis=1)


class Search(NamedTuple):
    """`gallery` holds rows of `vectors`. An entry is named by its position in `gallery`."""

    metric: Metric
    screen: Screen | None
    probes: np.ndarray
    vectors: np.ndarray
    gallery: np.ndarray

    def best_entries(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each probe its `count` best entries, and their exact scores, best first.

        faiss finds the best in the start of the gallery. After that, only an entry that may beat a probe's worst
        matters, and the screen finds those. It takes slabs that double in size, so each brings about `count` of them.
        """
        stop = min(max(FIRST, count + SPARE), len(self.gallery))
        found, score, unsure = self._among_first(stop, count)
        self._improve(found, score, self._probe_blocks(unsure), 0, stop)

        everyone = self._probe_blocks(np.arange(len(self.probes)))
        while stop < len(self.gallery):
            start, stop = stop, min(stop + min(stop, LARGEST_SLAB), len(self.gallery))
            self._improve(found, score, everyone, start, stop)
        return found, score

    def _among_first(self, size: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Entries, their scores, and the probes for which float32 may have passed over a better entry."""
        first = self.metric.prepare(self.vectors[self.gallery[:size]])
        found = self._nearest(first, min(count + SPARE, size))

        def scored(part: slice) -> np.ndarray:
            probes = np.arange(part.start, part.stop).repeat(found.shape[1])
            return self._exact(probes, found[part].ravel()).reshape(-1, found.shape[1])

        score = np.vstack(in_chunks(scored, len(found), SIDE))
        order = np.argsort(-score, axis=1, kind="stable")
        found, score = np.take_along_axis(found, order, 1), np.take_along_axis(score, order, 1)
        last_kept = score[:, count - 1]
        is_close = last_kept - score[:, -1] <= 2 * _widening(first) * self.metric.margin(last_kept)
        return found[:, :count], score[:, :count], np.flatnonzero(is_close & (found.shape[1] < size))

    def _nearest(self, entries: np.ndarray, count: int) -> np.ndarray:
        """Each probe's best entries by float32. faiss crashes beside torch on macOS, so numpy then stands in."""
        probes, is_cosine = self.metric.prepare(self.probes), isinstance(self.metric, Cosine)
        if "torch" not in sys.modules:
            import faiss

            return faiss.knn(probes, entries, count, faiss.METRIC_INNER_PRODUCT if is_cosine else faiss.METRIC_L2)[1]

        offset = 0 if is_cosine else dots(entries, entries) / 2

        def nearest(part: slice) -> np.ndarray:
            return np.argpartition(offset - probes[part] @ entries.T, count - 1, axis=1)[:, :count].copy()

        return np.vstack(in_chunks(nearest, len(probes), SIDE))

    def _improve(self, found: np.ndarray, score: np.ndarray, asking: list[Block], start: int, stop: int) -> None:
        """Bring the entries from `start` to `stop` into the lists of the probes that are `asking`."""
        if not asking:
            return
        slab = list(parallel_map(self._entry_block, np.split(np.arange(start, stop), range(SIDE, stop - start, SIDE))))
        improved = parallel_map(partial(self._merged, found, score, slab), asking, name="Searching")
        for probes, (entries, scores) in zip(asking, improved, strict=True):
            found[probes.rows], score[probes.rows] = entries, scores

    def _merged(
        self, found: np.ndarray, score: np.ndarray, slab: list[tuple[Block, float]], probes: Block
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, count = probes.rows, found.shape[1]
        parts = [(rows.repeat(count), found[rows].ravel(), score[rows].ravel())]
        listed, worst = found[rows], score[rows, -1]
        for entries, widening in slab:
            floor = worst - widening * self.metric.margin(worst)
            i, j, _ = reaching(self.metric, probes, entries, floor, partial(_are_new, listed, entries.rows))
            i, j = rows[i], entries.rows[j]
            parts.append((i, j, self._exact(i, j)))
        probe, entry, value = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort([-value, probe])
        best = order[np.searchsorted(probe[order], rows)[:, None] + np.arange(count)]
        return entry[best], value[best]

    def _exact(self, probes: np.ndarray, entries: np.ndarray) -> np.ndarray:
        return by_pairs(self.metric.exact, self.probes, probes, self.vectors, self.gallery[entries])

    def _entry_block(self, entries: np.ndarray) -> tuple[Block, float]:
        x = self.metric.prepare(self.vectors[self.gallery[entries]])
        return Block(x, entries, entries, self.screen), _widening(x)

    def _probe_blocks(self, rows: np.ndarray) -> list[Block]:
        """At least two, so that two cores have work."""
        parts = [part for part in np.array_split(rows, len(rows) // SIDE + 2) if len(part)]
        return [Block(self.metric.prepare(self.probes[part]), part, part, self.screen) for part in parts]
