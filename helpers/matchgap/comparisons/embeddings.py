"""Comparisons of every sample with every other, computed from embeddings as they are needed."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from matchgap._plumbing.errors import InputError
from matchgap._plumbing.parallel import in_chunks
from matchgap.comparisons.base import Comparisons, Context, ImpostorCounts, PeoplePairs
from matchgap.comparisons.fast.cosine_sums import sums_by_sample
from matchgap.comparisons.fast.scanner import Scanner
from matchgap.comparisons.fast.search import Search
from matchgap.comparisons.fast.subset_sums import SubsetSums
from matchgap.comparisons.metrics import Cosine, Metric, dots, exact_scores
from matchgap.comparisons.pairs import Pairs, pairs_sharing, random_pairs
from matchgap.comparisons.roster import Roster

FEW_ROWS = 10  # are summed pair by pair, since the quick sums' rounding would give even a single score a variance


def _lengths_of(vectors: np.ndarray) -> np.ndarray:
    """With NaN for a vector that is zero or not finite."""
    squares = np.concatenate(in_chunks(lambda part: dots(vectors[part], vectors[part]), len(vectors), 8192))
    squares = np.where((squares > 0) & (squares < np.inf), squares, np.nan)
    absurd = (squares < 1e-24) | (squares > 1e24)
    if absurd.any():
        raise InputError(f"An embedding has the length {squares[absurd][0] ** 0.5:.1g}, which suggests a spoilt file.")
    return np.sqrt(squares)


class Embedded(Comparisons):
    def __init__(
        self,
        roster: Roster,
        vectors: np.ndarray,
        metric: type[Metric],
        distractors: np.ndarray,
        context: Context | None,
    ) -> None:
        super().__init__(roster, metric.sign, context)
        self.vectors, self._lengths = vectors, _lengths_of(vectors)
        self.failed = np.isnan(self._lengths)
        if self.failed.all():
            raise InputError("Every embedding is zero or not finite.")
        self.can_probe = self.can_enrol = np.ones(len(vectors), bool)
        usable = np.flatnonzero(~self.failed)
        self.metric = metric(vectors, usable)
        self._scanner = Scanner(vectors, usable, self.person, self.metric, self.context.cluster)
        self._distractors = distractors
        self._usable_distractors = np.flatnonzero(~np.isnan(_lengths_of(distractors)))
        self.distractor_count = len(self._usable_distractors)

    def _subset(self, roster: Roster, rows: np.ndarray) -> Comparisons:
        return Embedded(roster, self.vectors[rows], type(self.metric), self._distractors, self.context)

    @property
    def embeddings(self) -> pd.DataFrame:
        return pd.DataFrame(self.vectors, index=pd.Index(self.samples["sample"]))

    def enrolled(self, rows: np.ndarray) -> np.ndarray:
        return rows[~self.failed[rows]]

    @cached_property
    def twins(self) -> np.ndarray:
        same_length = pd.Series(self._lengths).duplicated(keep=False) & ~self.failed
        first_with: dict[bytes, int] = {}
        twins = []
        for row in np.flatnonzero(same_length).tolist():
            first = first_with.setdefault(self.vectors[row].tobytes(), row)
            if self.subject[first] != self.subject[row]:
                twins.append((first, row))
        return np.array(twins, int).reshape(-1, 2)

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        score, usable = np.full(len(a), np.nan), ~(self.failed[a] | self.failed[b])
        score[usable] = exact_scores(self.metric, self.vectors, a[usable], b[usable])
        return score

    @cached_property
    def same_person(self) -> Pairs:
        a, b = pairs_sharing(self.person)
        return Pairs(a, b, self.scores(a, b))

    def _by_person(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """How many of the rows each person has, or how much weight."""
        return np.bincount(self.person[rows], None if weights is None else weights[rows], self.person_count)

    def _partners(self, rows: np.ndarray, others: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each sample in `rows`, the number or the weight of the `others` that belong to someone else."""
        by_person, partners = self._by_person(others, weights), np.zeros(len(self.samples))
        partners[rows] = by_person.sum() - by_person[self.person[rows]]
        return partners

    def impostor_counts(self, rows: np.ndarray, others: np.ndarray | None = None) -> ImpostorCounts:
        def by_sample(a: np.ndarray, b: np.ndarray | None) -> np.ndarray:
            return self._partners(a, a) if b is None else self._partners(a, b) + self._partners(b, a)

        attempted = by_sample(rows, others)
        scored = by_sample(self.enrolled(rows), None if others is None else self.enrolled(others))
        return ImpostorCounts(scored, round((attempted.sum() - scored.sum()) / 2))

    def people_pairs(self, rows: np.ndarray, others: np.ndarray | None = None) -> PeoplePairs:
        # People p and q have a[p]·b[q] + a[q]·b[p] pairs between two sets. Within one set that would count each twice.
        a = self._by_person(self.enrolled(rows)).astype(float)
        b = a / 2 if others is None else self._by_person(self.enrolled(others)).astype(float)

        def size(keys: np.ndarray) -> np.ndarray:
            p, q = np.divmod(keys, self.person_count)
            return a[p] * b[q] + a[q] * b[p]

        return PeoplePairs((a @ a) * (b @ b) + (a @ b) ** 2 - 2 * np.sum((a * b) ** 2), size)

    def impostors_from(
        self, rows: np.ndarray, floor: float, others: np.ndarray | None = None, exact_to: float = np.inf
    ) -> Iterator[Pairs]:
        others = None if others is None else self.enrolled(others)
        return self._scanner.pairs_from(self.enrolled(rows), floor, others, exact_to)

    def random_impostors(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> Pairs:
        a, b = random_pairs(self.enrolled(rows), count, rng)
        return Pairs(a, b, self.scores(a, b))[self.person[a] != self.person[b]]

    def nth_highest_impostor(self, row_sets: list[np.ndarray], n: int) -> float:
        return self._scanner.nth_highest([self.enrolled(rows) for rows in row_sets], n)

    @property
    def edges(self) -> np.ndarray:
        return self._scanner.edges

    def impostor_histogram(self, rows: np.ndarray) -> np.ndarray:
        return self._scanner.histogram(self.enrolled(rows))

    def impostor_sums(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        rows, size = self.enrolled(rows), len(self.samples)
        weight = np.ones(size) if weights is None else weights
        if len(rows) <= FEW_ROWS:
            return self._every_impostor(rows).sums_by_sample(weight)
        partners = self._partners(rows, rows, weights)
        if not isinstance(self.metric, Cosine):
            return np.column_stack([partners, self._scanner.sums(rows, weight)])
        # Sum over everyone, then take away each sample's score of 1 with itself and those with its person's others.
        sums = np.zeros((size, 2))
        sums[rows] = sums_by_sample(self.vectors, self._lengths, rows, weights) - weight[rows, None]
        sums -= self.same_person.within(rows).sums_by_sample(weight)[:, 1:]
        return np.column_stack([partners, sums])

    def impostor_totals(self, subsets: list[np.ndarray]) -> np.ndarray:
        subsets = [self.enrolled(rows) for rows in subsets] if self.failed.any() else subsets
        totals = SubsetSums(self._scanner, self._lengths, self.same_person).totals(subsets)
        for number, rows in enumerate(subsets):
            if len(rows) <= FEW_ROWS:
                score = self._every_impostor(rows).score
                totals[number] = len(score), score.sum(), score @ score
        return totals

    def _every_impostor(self, rows: np.ndarray) -> Pairs:
        a, b = rows[np.array(np.triu_indices(len(rows), 1))]
        return Pairs(a, b, self.scores(a, b))[self.person[a] != self.person[b]]

    def rivals(self, probes: np.ndarray, gallery: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        gallery = self.enrolled(gallery)
        most_own = int(self._by_person(gallery).max())
        return self._search(probes, self.vectors, gallery, self.person[gallery], depth, most_own)

    @cached_property
    def _shuffled_distractors(self) -> np.ndarray:
        """In an order that depends on their content alone, so that any first few are a fair sample."""
        rows = self._usable_distractors
        return rows[np.random.default_rng(0).permutation(np.lexsort(self._distractors[rows, :4].T))]

    def distractor_rivals(self, probes: np.ndarray, count: int, depth: int) -> np.ndarray:
        gallery = self._shuffled_distractors[:count]
        return self._search(probes, self._distractors, gallery, np.full(len(gallery), -1), depth, most_own=0)[0]

    def _search(
        self,
        probes: np.ndarray,
        vectors: np.ndarray,
        gallery: np.ndarray,
        owners: np.ndarray,
        depth: int,
        most_own: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Finds `most_own` more entries than asked, since that many could be the probe's own person's."""
        best, whose = np.full((len(probes), depth + most_own), -np.inf), np.full(len(probes), -1)
        usable = ~self.failed[probes]
        if len(gallery) and usable.any():
            count = min(depth + most_own, len(gallery))
            search = Search(self.metric, self._scanner.screen, self.vectors[probes[usable]], vectors, gallery)
            found, score = search.best_entries(count)
            is_own = owners[found] == self.person[probes[usable], None]
            best[usable, :count] = np.where(is_own, -np.inf, score)
            whose[usable] = owners[found[np.arange(len(found)), best[usable].argmax(axis=1)]]
        best[~usable] = np.nan
        return -np.sort(-best)[:, :depth], whose
