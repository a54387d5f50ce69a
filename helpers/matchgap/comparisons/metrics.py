"""How two embeddings are scored: exactly in float64, and quickly in float32 with a bounded error.

The quick ways take *prepared* vectors, between which a higher score always means a shorter distance.
"""

from collections.abc import Callable
from typing import Any

import numkong
import numpy as np

from matchgap._plumbing.errors import InputError
from matchgap._plumbing.parallel import in_chunks

EPSILON = float(np.finfo(np.float32).eps)
FARTHEST = 1000  # beyond it, one embedding would leave the others few of float32's digits


def dots(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Row by row, summed in float64 without converting the rows first."""
    kind = np.float32 if x.itemsize == y.itemsize == 4 else np.float64
    return np.asarray(numkong.dot(_plain(x, kind), _plain(y, kind))) if len(x) else np.empty(0)


def _plain(x: np.ndarray, kind: type) -> np.ndarray:
    """numkong takes only aligned rows, with no byte order spelt out."""
    fits = x.dtype == kind and x.flags.aligned and x.strides[1] == x.itemsize
    return (x if fits else np.array(x, kind, order="C")).view(kind)


def _products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """numpy rounds differently if x and y are one array. On a cluster they may be two, and the results must agree."""
    return x @ (y.copy() if y is x else y).T


def by_pairs(score: Callable, x: np.ndarray, i: np.ndarray, y: np.ndarray, j: np.ndarray) -> np.ndarray:
    """The scores of x[i] with y[j], taken so few at a time that they stay in the processor's cache."""
    step = 2**17 // x.shape[1] + 1
    return np.concatenate(
        [score(x.take(i[k : k + step], 0), y.take(j[k : k + step], 0)) for k in range(0, len(i) + 1, step)]
    )


class Base:
    @staticmethod
    def transform(x: np.ndarray) -> np.ndarray:
        """Applied to the embeddings first. A new metric overrides this alone: centring each row gives correlation."""
        return x


class Cosine(Base):
    sign, scale = 1, (-1, 1)

    def __init__(self, vectors: np.ndarray, rows: np.ndarray) -> None:
        self.limits = (-1.0, 1.0)
        self.dimensions = vectors.shape[1]

    def margin(self, score: Any) -> Any:
        """How far a quick score near this one may be off. Rounding moves it by at most half an epsilon per term."""
        return (self.dimensions + 8) * EPSILON

    def prepare(self, x: np.ndarray) -> np.ndarray:
        return (x / np.sqrt(dots(x, x)).astype(x.dtype)[:, None]).astype(np.float32, copy=False)

    def tile(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _products(x, y)

    def paired(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.vecdot(x, y).astype(float)

    def squared_distance(self, score: np.ndarray) -> np.ndarray:
        return 2 - 2 * score

    def exact(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return dots(x, y) / np.sqrt(dots(x, x) * dots(y, y))


class Euclidean(Base):
    """Scores are negated distances."""

    sign, scale = -1, (0, float("inf"))

    def __init__(self, vectors: np.ndarray, rows: np.ndarray) -> None:
        # Centred and scaled into the unit ball, |x|² + |y|² − 2x·y loses the fewest digits.
        chunks = np.array_split(rows, len(rows) // 4096 + 1)
        self.centre = np.sum([vectors[chunk].sum(axis=0, dtype=float) for chunk in chunks], axis=0) / len(rows)
        self.centre = self.centre.astype(vectors.dtype)  # any point near the mean will do
        about_centre = (vectors[chunk] - self.centre for chunk in chunks)
        self.radius = float(np.sqrt(max(dots(x, x).max() for x in about_centre))) or 1.0
        some = vectors[rows[:: len(rows) // 1000 + 1]].astype(float)
        gaps = np.linalg.norm(some - np.median(some, axis=0), axis=1)
        if np.count_nonzero(gaps) > 10 and self.radius > FARTHEST * np.median(gaps[gaps > 0]):
            raise InputError(
                f"An embedding lies over {FARTHEST} times as far out as most. If it is a failure, make it NaN."
            )
        self.limits = (-2 * self.radius, 0.0)
        self.squared_error = 2 * (vectors.shape[1] + 8) * EPSILON * self.radius**2

    def margin(self, score: Any) -> Any:
        """The square root magnifies the error in the squared distance most at zero."""
        return self.squared_error / np.maximum(np.abs(score), np.sqrt(self.squared_error))

    def prepare(self, x: np.ndarray) -> np.ndarray:
        prepared = (x - self.centre).astype(np.float32, copy=False)
        prepared /= np.float32(self.radius)
        return prepared

    def tile(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        squared = _products(x, y)
        squared *= -2
        squared += np.vecdot(x, x)[:, None]
        squared += np.vecdot(y, y)
        distance = np.sqrt(squared.clip(min=0, out=squared), out=squared)
        distance *= np.float32(-self.radius)
        return distance

    def paired(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        apart = x - y
        return -self.radius * np.sqrt(dots(apart, apart))

    def squared_distance(self, score: np.ndarray) -> np.ndarray:
        return (score / self.radius) ** 2

    def exact(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        apart = np.subtract(x, y, dtype=float)
        return -np.sqrt(dots(apart, apart))


# To add a metric, subclass one of the two with its own `transform`, and list it here.
Metric = Cosine | Euclidean
METRICS: dict[str, type[Metric]] = {"cosine": Cosine, "euclidean": Euclidean}


def exact_scores(metric: Metric, vectors: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The scores of vectors[a] with vectors[b], in float64 and on all cores."""
    parts = in_chunks(lambda part: by_pairs(metric.exact, vectors, a[part], vectors, b[part]), len(a), 8192)
    return np.concatenate(parts)
