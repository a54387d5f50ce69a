"""Comparisons by a matcher that is too slow to score every pair of a large set."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from matchgap.comparisons.base import Comparisons
from matchgap.comparisons.listed import Listed
from matchgap.comparisons.pairs import Pairs, same_subject_pairs

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


def from_scorer(
    samples: pd.DataFrame, score: Scorer, failed: np.ndarray, cells: Collection[np.ndarray], most: int, seed: int
) -> Comparisons:
    """Every pair of `samples`, which are `in_order`, if there are no more than `most`.

    Otherwise every genuine pair, about most/2 impostor pairs drawn equally from the cells, and for
    identification every pair among as many random subjects as the other half allows.
    """

    def listed(rows: np.ndarray, a: np.ndarray, b: np.ndarray) -> Listed:
        c = Listed(samples.iloc[rows].reset_index(drop=True), Pairs(a, b, score(rows[a], rows[b])), sign=1)
        c.failed = failed[rows]
        return c

    everyone = np.arange(len(samples))
    if len(samples) * (len(samples) - 1) // 2 <= most:
        return listed(everyone, *np.triu_indices(len(samples), 1))
    subject, rng = pd.factorize(samples["subject"])[0], np.random.default_rng(seed)
    drawn = [_random_pairs(rows, most // 2 // len(cells), rng) for rows in cells]
    c = listed(everyone, *np.unique(np.hstack([same_subject_pairs(subject), *drawn]), axis=1))
    each = max(1, int(np.sqrt(most)) // 2 // len(cells))  # subjects a cell, with two samples each
    searched = np.unique(np.concatenate([_two_samples_of(c, rows, each, rng) for rows in cells]))
    c.for_search = listed(searched, *np.triu_indices(len(searched), 1))
    c.unscored = len(samples) * (len(samples) - 1) // 2 - len(c.pairs)
    return c


def _random_pairs(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Without replacement. Pair number k is (k − b(b−1)/2, b), for the largest b that leaves this positive or 0."""
    total = len(rows) * (len(rows) - 1) // 2
    k = rng.choice(total, min(count, total), replace=False)
    b = ((1 + np.sqrt(1 + 8 * k)) // 2).astype(int)
    return rows[np.array([k - b * (b - 1) // 2, b])]


def _two_samples_of(c: Comparisons, rows: np.ndarray, subjects: int, rng: np.random.Generator) -> np.ndarray:
    """For each of some random subjects, a random genuine pair, or one sample if there is none."""
    chosen = rng.permutation(c.one_per_subject(rows, rng))[:subjects]
    genuine = c.genuine.within(rows[np.isin(c.subject[rows], c.subject[chosen])])
    genuine = genuine[rng.permutation(len(genuine))]
    mated, first = np.unique(c.subject[genuine.a], return_index=True)
    return np.r_[genuine.a[first], genuine.b[first], chosen[~np.isin(c.subject[chosen], mated)]]
