"""From comparisons to tallies: each person's errors, and each person's sums of scores.

Every interval in matchgap starts from one of these. Thresholds are on the matcher's own scale.
"""

import numpy as np
from numpy.typing import ArrayLike

from matchgap._plumbing.memory import remembered
from matchgap.comparisons import Comparisons, Pairs
from matchgap.stats.tally import Tally


def tally_genuine(c: Comparisons, pairs: Pairs, *values: np.ndarray) -> Tally:
    """Each person's number of pairs, and their sum of each value."""
    return Tally.of(c.person_count, [c.person[pairs.a]], *values)


def tally_impostors(c: Comparisons, pairs: Pairs, *values: np.ndarray) -> Tally:
    """The same for impostor pairs, each of which counts under both its people."""
    return Tally.of(c.person_count, [c.person[pairs.a], c.person[pairs.b]], *values)


def summed_by_person(c: Comparisons, *by_sample: np.ndarray) -> np.ndarray:
    """A row for each person, and a column for each of the given arrays."""
    return np.column_stack([np.bincount(c.person, values, c.person_count) for values in by_sample])


def is_rejected(c: Comparisons, pairs: Pairs, threshold: float) -> np.ndarray:
    """A pair matches when it reaches the threshold. A failed comparison never does."""
    return ~(pairs.score >= c.as_similarity(threshold))


def false_non_matches(c: Comparisons, rows: np.ndarray, threshold: float) -> Tally:
    """Each person's genuine pairs within `rows`, and how many are rejected."""
    pairs = c.genuine.within(rows)
    return tally_genuine(c, pairs, is_rejected(c, pairs, threshold))


@remembered
def false_matches(c: Comparisons, rows: np.ndarray, threshold: float, others: np.ndarray | None = None) -> Tally:
    """Each person's scored impostor pairs within `rows`, or between them and `others`, and how many are accepted."""
    [tally] = false_matches_at(c, rows, [threshold], others)
    return tally


def false_matches_at(
    c: Comparisons, rows: np.ndarray, thresholds: ArrayLike, others: np.ndarray | None = None
) -> list[Tally]:
    """The same at each of several thresholds, from one pass over the pairs."""
    floors, people_pairs = c.as_similarity(np.asarray(thresholds, float)), c.people_pairs(rows, others)
    errors = np.zeros((len(floors), c.person_count, 1))
    # The variance also needs Σn², Σne and Σe², where two people have n pairs with each other and e of those match.
    sum_ne, sum_ee = np.zeros((2, len(floors)))
    for found in c.impostors_from(rows, floors.min(), others, exact_to=floors.max()):
        for number, floor in enumerate(floors):
            accepted = found[found.score >= floor]
            errors[number] += tally_impostors(c, accepted).by_person
            keys, e = np.unique(c.people_key(accepted), return_counts=True)
            sum_ne[number] += people_pairs.size(keys) @ e
            sum_ee[number] += e @ e
    comparisons = summed_by_person(c, c.impostor_counts(rows, others).by_sample)
    return [
        Tally(np.hstack([comparisons, errors_by_person]), 2, np.array([people_pairs.sum_of_squares, ne, ee]))
        for errors_by_person, ne, ee in zip(errors, sum_ne, sum_ee, strict=True)
    ]


def genuine_moments(c: Comparisons, rows: np.ndarray) -> Tally:
    """Each person's number of scored genuine pairs, the sum of their similarities, and the sum of squares."""
    pairs = c.genuine.within(rows).scored()
    return tally_genuine(c, pairs, pairs.score, pairs.score**2)


@remembered
def impostor_moments(c: Comparisons, rows: np.ndarray) -> Tally:
    """The same for impostor pairs."""
    return Tally(summed_by_person(c, *c.impostor_sums(rows).T), sides=2)
