"""One pass over all impostor pairs, a tile at a time, so that the score matrix never exists."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations_with_replacement
from typing import TypeVar

import numpy as np

from matchgap._plumbing.cluster import Cluster
from matchgap._plumbing.parallel import parallel_map
from matchgap.comparisons.fast.screen import Block, Screen, reaching
from matchgap.comparisons.metrics import Metric
from matchgap.comparisons.pairs import Pairs, pair_count

T = TypeVar("T")
SIDE = 1024  # a tile of float32 scores fits the processor's cache
TAIL = 500_000  # the highest scores are kept: enough for an FMR of 1e-4 among several billion pairs
STRIP = 16  # tiles in one job for a cluster, where a job costs about as much as a tile


@dataclass(frozen=True)
class Tile:
    """Two blocks of samples. A pair counts where a's person comes before b's, so each impostor pair counts once."""

    metric: Metric
    a: Block
    b: Block

    def scores(self, filler: float | np.float32 = -np.inf) -> np.ndarray:
        """With `filler` for the pairs that do not count."""
        score = self.metric.tile(self.a.x, self.b.x)
        if self.a.person[-1] >= self.b.person[0]:
            np.copyto(score, filler, where=self.a.person[:, None] >= self.b.person)
        return score

    def _counts(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return self.a.person[i] < self.b.person[j]

    def _pairs(self, i: np.ndarray, j: np.ndarray, score: np.ndarray) -> Pairs:
        return Pairs(self.a.rows[i], self.b.rows[j], score)

    def pairs_from(self, floor: float) -> Pairs:
        return self._pairs(*reaching(self.metric, self.a, self.b, floor, self._counts))

    def scan(self, edges: np.ndarray, floor: float) -> tuple[np.ndarray, Pairs]:
        """The histogram, and the pairs above the floor."""
        score = self.scores()
        found = np.flatnonzero(score > np.float32(floor))
        pairs = self._pairs(*np.divmod(found, len(self.b.x)), score.ravel()[found].astype(float))
        width = edges[1] - edges[0]
        score *= np.float32(1 / width)
        score += np.float32(1 - edges[0] / width)
        bins = score.clip(0, len(edges) - 1, out=score).astype(np.intp)  # -inf lands in bin 0
        return np.bincount(bins.ravel(), minlength=len(edges))[1:], pairs

    def sums(self, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For both blocks, the rows and each one's weighted sum of scores and of their squares."""
        score, of_a, of_b = self.scores(filler=0).astype(float), weights[self.a.rows], weights[self.b.rows]
        across, down = [score @ of_b], [of_a @ score]
        score *= score
        across.append(score @ of_b)
        down.append(of_a @ score)
        return [(self.a.rows, np.column_stack(across)), (self.b.rows, np.column_stack(down))]

    def totals(self, is_in: np.ndarray, centre: np.float32) -> np.ndarray:
        """Σ(s − centre) and Σ(s − centre)² within each subset. `is_in[row, subset]` says which samples it holds."""
        in_a, in_b = (is_in[block.rows].astype(np.float32) for block in (self.a, self.b))
        deviation = self.scores(filler=centre)
        deviation -= centre
        return np.array([np.sum(in_a * (power @ in_b), axis=0, dtype=float) for power in (deviation, deviation**2)])


def _strip(work: Callable[[Tile], T], metric: Metric, pairs_of_blocks: list[list[Block]]) -> list[T]:
    return [work(Tile(metric, a, b)) for a, b in pairs_of_blocks]


@dataclass(frozen=True)
class Tiles:
    """The impostor pairs within `rows`, or between them and `others`. Rows are sorted by person."""

    vectors: np.ndarray
    person: np.ndarray
    metric: Metric
    rows: np.ndarray
    others: np.ndarray | None = None
    cluster: Cluster | None = None
    screen: Screen | None = None

    def _block(self, rows: np.ndarray) -> Block:
        return Block(self.metric.prepare(self.vectors[rows]), rows, self.person[rows], self.screen)

    def _blocks(self, rows: np.ndarray, first_people: np.ndarray) -> dict[int, Block]:
        """The blocks that are not empty, by the number of their stretch of people."""
        parts = np.split(rows, np.searchsorted(self.person[rows], first_people[1:]))
        filled = {number: part for number, part in enumerate(parts) if len(part)}
        blocks = list(parallel_map(self._block, list(filled.values())))
        return dict(zip(filled, self.cluster.share(blocks) if self.cluster else blocks, strict=True))

    def _pairs_of_blocks(self) -> Iterator[list[list[Block]]]:
        """For each two stretches of people, the blocks that hold the pairs between them."""
        sets = [self.rows] if self.others is None else [self.rows, self.others]
        people = np.sort(self.person[np.concatenate(sets)])
        # Half of a tile on the diagonal is wasted, which matters in a set of a few tiles.
        first_people = np.unique(people[:: SIDE // 2 if SIDE < len(people) < 8 * SIDE else SIDE])
        blocks = [self._blocks(rows, first_people) for rows in sets]
        for i, j in combinations_with_replacement(range(len(first_people)), 2):
            yield [[a[i], b[j]] for a, b in zip(blocks, reversed(blocks), strict=True) if i in a and j in b]

    def map(self, work: Callable[[Tile], T]) -> Iterator[list[T]]:
        """The results of a few tiles at a time. All the pairs between two people come in the same list."""
        stretches, length = list(self._pairs_of_blocks()), STRIP if self.cluster else 1
        strips = [list(chain(*stretches[start : start + length])) for start in range(0, len(stretches), length)]
        return parallel_map(partial(_strip, work, self.metric), strips, self.cluster, "Comparing")

    def sample(self) -> tuple[np.ndarray, float]:
        """The scores among some evenly spread rows, and how many pairs each stands for."""
        block = self._block(self.rows[:: len(self.rows) // SIDE + 1])
        score = Tile(self.metric, block, block).scores()
        return score[score > -np.inf], (len(self.rows) / len(block.rows)) ** 2

    def scan(self, edges: np.ndarray) -> tuple[np.ndarray, float, Pairs]:
        """The histogram, a floor, and all the pairs above that floor: at most TAIL of them."""
        kept = min(TAIL, pair_count(len(self.rows)) // 20)  # many small groups must not fill the memory
        histogram, start = np.zeros(len(edges) - 1, int), guess_floor([self], kept)

        def tails() -> Iterator[Pairs]:
            for counts, pairs in chain.from_iterable(self.map(partial(Tile.scan, edges=edges, floor=start))):
                histogram[:] += counts
                yield pairs

        return histogram, *highest(tails(), start, kept)


def guess_floor(sets: list[Tiles], count: int) -> float:
    """A score that about `count` pairs of all the sets exceed. It only saves time: no result rests on it."""
    if sum(len(tiles.rows) ** 2 for tiles in sets) <= 2 * count:
        return -np.inf
    samples = parallel_map(Tiles.sample, [tiles for tiles in sets if len(tiles.rows)])
    tops = [(np.sort(score)[-int(count / weight) - 20 :], weight) for score, weight in samples]
    score, weight = np.concatenate([top for top, _ in tops]), np.concatenate([np.full(len(top), w) for top, w in tops])
    order = np.argsort(-score)
    place = max(int(np.searchsorted(np.cumsum(weight[order]), count)), 19)  # fewer would be too rough a guide
    return float(score[order[place]]) if place < len(order) else -np.inf


def highest(batches: Iterable[Pairs], floor: float, count: int) -> tuple[float, Pairs]:
    """Raises the floor until no more than `count` pairs lie above it, and gives those."""
    kept: list[Pairs] = []
    size = 0

    def pruned() -> Pairs:
        nonlocal floor
        pairs = Pairs.joined(kept)
        if len(pairs) > count:
            floor = max(floor, float(np.partition(pairs.score, -count - 1)[-count - 1]))
        return pairs[pairs.score > floor]

    for pairs in batches:
        kept.append(pairs[pairs.score > floor])
        if (size := size + len(kept[-1])) > 2 * count:
            kept, size = [pruned()], count
    pairs = pruned()
    return floor, pairs
