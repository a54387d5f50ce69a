"""Each probe's nearest entries in a gallery, judged in float32."""

from functools import partial

import numpy as np

from matchgap.comparisons.metrics import Cosine, Metric
from matchgap.comparisons.screen import Block, reaching
from matchgap.parallel import parallel_map

FIRST, LARGEST_SLAB = 3072, 65_536
PROBES, ENTRIES = 1024, 1024  # along the sides of a tile


def nearest(metric: Metric, probes: np.ndarray, vectors: np.ndarray, gallery: np.ndarray, count: int) -> np.ndarray:
    """For each prepared probe, the `count` best among the rows `gallery` of `vectors`, as positions in `gallery`.

    faiss searches the start of the gallery. After that only an entry that beats a probe's worst so far matters,
    and the 8-bit screen finds those. The slabs double in size, so each brings about `count` of them.
    """
    import faiss  # only when needed: beside torch it crashes on macOS

    start = min(max(FIRST, count), len(gallery))
    first = metric.prepare(vectors[gallery[:start]])
    kind = faiss.METRIC_INNER_PRODUCT if isinstance(metric, Cosine) else faiss.METRIC_L2
    found = faiss.knn(probes, first, count, kind)[1]
    if start == len(gallery):
        return found

    def block(x: np.ndarray, rows: np.ndarray) -> Block:
        return Block(x, rows, rows)

    def entries(rows: np.ndarray) -> Block:
        return block(metric.prepare(vectors[gallery[rows]]), rows)

    score = np.column_stack([metric.paired(probes, first[column]) for column in found.T])
    asking = [block(probes[rows], rows) for rows in np.array_split(np.arange(len(probes)), len(probes) // PROBES + 1)]
    while start < len(gallery):
        stop = min(start + min(start, LARGEST_SLAB), len(gallery))
        slab = list(parallel_map(entries, np.array_split(np.arange(start, stop), -(-(stop - start) // ENTRIES))))
        list(parallel_map(partial(_improve, metric, slab, found, score), asking, name="Searching"))
        start = stop
    return found


def _improve(metric: Metric, slab: list[Block], found: np.ndarray, score: np.ndarray, probes: Block) -> None:
    """Merges a slab into these probes' rows of `found` and `score`."""
    rows, count = probes.rows, found.shape[1]
    floors = score[rows].min(axis=1) + 1e-7 * np.ptp(metric.limits)  # a tie changes nothing
    parts = [(np.repeat(np.arange(len(rows)), count), found[rows].ravel(), score[rows].ravel())]
    for entries in slab:
        i, j, new = reaching(metric, probes, entries, floors)
        parts.append((i, entries.rows[j], new))
    probe, entry, value = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort([-value, probe])
    best = order[np.searchsorted(probe[order], np.arange(len(rows)))[:, None] + np.arange(count)]
    found[rows], score[rows] = entry[best], value[best]
