"""Find the few pairs of two blocks that score high, after ruling out the rest with a cheaper product.

Two steps make the product cheaper. Each comes with a bound, so no pair is ever lost.

Real embeddings lie close to a subspace of far fewer dimensions. With h the part of a vector in it and r the rest,

    x·y = hₓ·hᵧ + rₓ·rᵧ ≤ hₓ·hᵧ + |rₓ||rᵧ|

so the shorter vectors z = (h, |r|) have a product that is never too low.

Small whole numbers are quicker to multiply than floats. Write z = q/s + r, with whole numbers q, the block's scale s
and a remainder no longer than e. The product of the whole numbers is exact, and

    |zₓ·zᵧ − (qₓ·qᵧ)/(sₓsᵧ)| = |zₓ·rᵧ + rₓ·zᵧ − rₓ·rᵧ| ≤ |zₓ|eᵧ + eₓ|zᵧ| + eₓeᵧ
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from matchgap._plumbing.parallel import on_one_core
from matchgap.comparisons.fast.integers import Bytes, Triples, has_quick_bytes
from matchgap.comparisons.metrics import EPSILON, Metric, by_pairs, dots

ROUNDING = 1e-5  # covers the float32 arithmetic around the bound
MOST_PASSING = 0.02  # of a tile; scoring more of them one by one is slower than scoring the whole tile
FEWEST_ROWS = 2048  # a smaller set is quicker to score than to study
FEWEST_ROWS_PER_DIMENSION = 16  # the same for finding a subspace
FEWEST_IN_A_BLOCK = 200  # the same for rounding a block
DIMENSIONS = range(96, 100_000)  # fewer leave nothing to save, and more could overflow


class Codes(NamedTuple):
    """What the screen multiplies in place of a block's vectors."""

    q: Any  # Bytes or Triples
    scale: float
    error: float
    longest: float  # of the rows z
    squares: np.ndarray  # |x|² of each row


@dataclass(frozen=True)
class Screen:
    """How to make the product cheaper. The choice changes the time alone, and never a result."""

    integers: type[Bytes | Triples]
    axes: np.ndarray | None = None  # orthonormal columns that span the subspace

    def codes(self, x: np.ndarray) -> Codes:
        squares = dots(x, x)
        z = x if self.axes is None else _shortened(x, squares, self.axes)
        longest = float(np.sqrt((squares if z is x else dots(z, z)).max()))
        scale = self.integers.largest_scale(z, longest)
        remainder = z * np.float32(scale)
        q = np.rint(remainder)
        remainder -= q
        return Codes(self.integers(q), scale, np.sqrt(dots(remainder, remainder).max()) / scale, longest, squares)


def _shortened(x: np.ndarray, squares: np.ndarray, axes: np.ndarray) -> np.ndarray:
    inside = x @ axes
    # The rest is lengthened by more than float32 can take from the products, here or between two such vectors.
    padding = 4 * np.sqrt(axes.shape[1]) * len(axes) * EPSILON * squares
    rest = np.sqrt(squares - dots(inside, inside) + padding)
    return np.column_stack([inside, rest.astype(np.float32)])


def choose_screen(metric: Metric, vectors: np.ndarray, rows: np.ndarray) -> Screen | None:
    """Take each step if its bound is tight, by the standard of how much the scores vary."""
    dimensions = vectors.shape[1]
    if len(rows) < FEWEST_ROWS or dimensions not in DIMENSIONS:
        return None

    def evenly_spread(count: int) -> np.ndarray:
        return metric.prepare(vectors[rows[np.linspace(0, len(rows) - 1, count).astype(int)]])

    x = evenly_spread(512)
    scores = dots(x[:256], x[256:])
    # Vectors that point every way alike have a mean squared score of |x|⁴/dimensions, and those in a subspace more.
    may_have_subspace = np.mean(scores**2) > 1.3 * np.mean(dots(x, x)) ** 2 / dimensions
    if has_quick_bytes():  # they are so quick that a subspace would not repay the search for it
        screen = Screen(Bytes)
    elif may_have_subspace and len(rows) >= FEWEST_ROWS_PER_DIMENSION * dimensions:
        screen = Screen(Triples, _main_axes(evenly_spread(8 * dimensions), left_out=scores.std() / 4))
    else:
        screen = Screen(Triples)
    codes = screen.codes(x)
    return screen if 2 * codes.error * codes.longest < 1.2 * scores.std() else None


def _main_axes(x: np.ndarray, left_out: float) -> np.ndarray | None:
    """The directions that hold all but so much of the rows' mean |x|², unless they are nearly all directions."""
    with on_one_core():
        energy, directions = np.linalg.eigh(x.T @ x / len(x))  # the weakest come first
    weak = int(np.searchsorted(np.cumsum(energy), left_out))
    return directions[:, weak:] if len(energy) / 5 < weak < len(energy) else None


@dataclass
class Block:
    """Prepared vectors, with their rows in the sample table and their people."""

    x: np.ndarray
    rows: np.ndarray
    person: np.ndarray
    screen: Screen | None

    @cached_property
    def codes(self) -> Codes | None:
        return self.screen.codes(self.x) if self.screen else None


def may_lie_within(a: Codes, b: Codes, squared_distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the pairs with |x − y|² up to the row's limit: x·y ≥ (|x|² + |y|² − limit)/2, and a few more."""
    bound = a.longest * b.error + a.error * b.longest + a.error * b.error + ROUNDING * (1 + a.longest + b.longest) ** 2
    scale, shortest = a.scale * b.scale, b.squares.min()
    for_row = scale * ((a.squares + shortest - squared_distance) / 2 - bound)
    for_column = scale * (b.squares - shortest) / 2  # below 1 among unit vectors
    return a.q.reaching(b.q, np.floor(for_row), np.floor(for_column))


def reaching(
    metric: Metric, a: Block, b: Block, floor: float | np.ndarray, counts: Callable[..., np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions in the two blocks and quick scores of the pairs that reach the floor, which may differ by row.

    Given such positions, `counts` says which of the pairs are wanted.
    """
    floors = np.clip(np.atleast_1d(floor), -1e18, 1e18)
    is_worth_it = min(len(a.x), len(b.x)) >= FEWEST_IN_A_BLOCK and floors.min() > metric.limits[0]
    if is_worth_it and a.codes and b.codes:
        i, j = may_lie_within(a.codes, b.codes, metric.squared_distance(floors))
        wanted = counts(i, j)
        i, j = i[wanted], j[wanted]
        if len(i) < MOST_PASSING * len(a.x) * len(b.x):
            score = by_pairs(metric.paired, a.x, i, b.x, j)
            kept = score >= np.broadcast_to(floors, len(a.x))[i]
            return i[kept], j[kept], score[kept]
    tile = metric.tile(a.x, b.x)
    found = np.flatnonzero(tile >= floors.astype(np.float32)[:, None])  # rounding is monotonic, so it loses no pair
    found = found[counts(*np.divmod(found, len(b.x)))]
    return *np.divmod(found, len(b.x)), tile.ravel()[found].astype(float)
