"""Sums over all cosine scores of a set, in time linear in its size: no pair is scored."""

import numpy as np

from matchgap._plumbing.parallel import parallel_map
from matchgap.comparisons.metrics import dots

CHUNK = 1024  # rows


def sums_by_sample(
    vectors: np.ndarray, lengths: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """With unit rows X and weights W, a sample's scores sum to x·Σwx and their squares to xᵀ(XᵀWX)x.

    Its own score of 1 is included. Large sets use float32. That would lose the small variance of scores with a large
    mean, so the vectors are taken about a point m near their mean, and only Z = X − m goes through the products.
    """
    kind = np.float32 if len(rows) > 4 * CHUNK else np.float64
    weighted = rows if weights is None else rows[weights[rows] > 0]
    total_weight = len(rows) if weights is None else weights[rows].sum()

    def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = unit_rows(vectors, lengths, rows, kind)
        z -= centre
        root = np.ones(len(z), kind)
        if weights is not None:
            root = np.sqrt(weights[rows]).astype(kind)
            z *= root[:, None]
        return _gram(z), root @ z

    def sums(rows: np.ndarray) -> np.ndarray:
        x, length = vectors[rows].astype(kind, copy=False), lengths[rows]
        with_m, with_z = x @ centre / length, x @ total / length
        squares = np.vecdot(x @ gram, x) / length**2 + 2 * with_m * with_z + total_weight * with_m**2
        return np.column_stack([with_z + total_weight * with_m, squares])

    some = rows[:: len(rows) // 256 + 1]
    centre = unit_rows(vectors, lengths, some, kind).sum(axis=0) / max(len(some), 1)
    gram, total = np.zeros((len(centre), len(centre))), np.zeros(len(centre))
    for chunk_gram, chunk_total in parallel_map(moments, _chunks(weighted)):
        gram += chunk_gram
        total += chunk_total
    gram, total = gram.astype(kind), total.astype(kind)
    return np.concatenate(list(parallel_map(sums, _chunks(rows))))


def sums_over_pairs(unit_vectors: np.ndarray) -> np.ndarray:
    """Over all pairs: Σs and Σs². Over ordered pairs, with each row's own score of 1, they are ‖Σx‖² and ‖XᵀX‖²."""
    x = unit_vectors
    total = (np.ones(len(x), x.dtype) @ x).astype(float)
    gram = _gram(x if len(x) > x.shape[1] else x.T)  # both have the same norm, so take the smaller
    return (np.array([total @ total, dots(gram, gram).sum()]) - len(x)) / 2


def unit_rows(vectors: np.ndarray, lengths: np.ndarray, rows: np.ndarray, kind: type) -> np.ndarray:
    x = vectors[rows].astype(kind, copy=False)
    x *= (1 / lengths[rows, None]).astype(kind)
    return x


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // CHUNK + 1)


def _gram(x: np.ndarray) -> np.ndarray:
    """XᵀX. numpy mirrors one triangle into the other, which is slow if the rows are a power of two apart in memory."""
    size = x.shape[1]
    return np.matmul(x.T, x, out=np.empty((size, size + 16), x.dtype)[:, :size])
