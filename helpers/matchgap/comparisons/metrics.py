"""How two embeddings are scored: exactly in float64, and quickly in float32 with a bounded error."""

import numpy as np

EPSILON = float(np.finfo(np.float32).eps)


def dots(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, y, dtype=float)


class Cosine:
    sign = 1

    def __init__(self, vectors: np.ndarray) -> None:
        self.limits = (-1.0, 1.0)
        # Rounding moves a float32 product of unit vectors by at most half an epsilon per term.
        self.margin = (vectors.shape[1] + 8) * EPSILON

    def prepare(self, x: np.ndarray) -> np.ndarray:
        return (x / np.sqrt(dots(x, x)).astype(x.dtype)[:, None]).astype(np.float32, copy=False)

    def tile(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return x @ y.T

    def exact(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = x.astype(float), y.astype(float)
        return np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))


class Euclidean:
    """Scores are negated distances."""

    sign = -1

    def __init__(self, vectors: np.ndarray) -> None:
        # Centred and scaled into the unit ball, |x|² + |y|² − 2x·y loses the fewest digits.
        self.centre = vectors.mean(axis=0, dtype=float)
        chunks = np.array_split(vectors, len(vectors) // 4096 + 1)
        self.radius = max(float(np.linalg.norm(x - self.centre, axis=1).max()) for x in chunks) or 1.0
        self.limits = (-2 * self.radius, 0.0)
        # The square root magnifies the error in the squared distance most at zero.
        self.margin = self.radius * float(np.sqrt(2 * (vectors.shape[1] + 8) * EPSILON))

    def prepare(self, x: np.ndarray) -> np.ndarray:
        return ((x - self.centre) / self.radius).astype(np.float32)

    def tile(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        squared = (-2 * x) @ y.T
        squared += np.vecdot(x, x)[:, None]
        squared += np.vecdot(y, y)
        return np.sqrt(squared.clip(min=0, out=squared), out=squared) * np.float32(-self.radius)

    def exact(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -np.linalg.norm(x.astype(float) - y, axis=1)


Metric = Cosine | Euclidean
METRICS: dict[str, type[Metric]] = {"cosine": Cosine, "euclidean": Euclidean}
