"""What an analysis may ask of a matcher's scores, however they were supplied.

Analyses work with *similarities*, which are higher for more alike whichever way the matcher's own scores run.
They name samples by `rows`: ascending positions in `c.samples`. Users only ever see the samples' names.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from matchgap._plumbing.cluster import Cluster
from matchgap._plumbing.errors import InputError, NotApplicable
from matchgap._plumbing.memory import remembered
from matchgap._plumbing.parallel import in_chunks
from matchgap.comparisons.groups import By, Groups
from matchgap.comparisons.pairs import Pairs
from matchgap.comparisons.roster import Roster
from matchgap.stats import level

Scores = TypeVar("Scores", float, np.ndarray, pd.Series)


@dataclass(frozen=True)
class Context:
    """A study's settings, which travel with its comparisons so that they reach its results and no others."""

    alpha: float | None = None
    cluster: Cluster | None = None


class MatcherOutput:
    """What comparisons and candidate lists share: who the samples are, and which way the scores run."""

    failed: np.ndarray  # for each sample, whether it failed to enrol
    failures_known = True  # false if a sample or pair could have failed without leaving a trace

    def __init__(self, roster: Roster, sign: int, context: Context | None = None) -> None:
        self.roster, self.sign, self.context = roster, sign, context or Context()
        self.samples, self.subject, self.person = roster.table, roster.subject, roster.person
        self.person_count = int(self.person[-1]) + 1
        self.unlisted = np.zeros(len(self.samples), bool)  # samples that the matcher's output lacks, for no known cause
        self.memory: dict[Any, Any] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.samples):,} samples of {self.person_count:,} people>"

    @property
    def alpha(self) -> float:
        return level.resolved(self.context.alpha)

    @property
    def unit(self) -> str:
        return "score" if self.sign > 0 else "distance"

    def as_similarity(self, score: Scores) -> Scores:
        """From the matcher's own scale, on which users give thresholds."""
        return self.sign * score

    def as_reported(self, similarity: Scores) -> Scores:
        """Back to the matcher's own scale."""
        return self.sign * similarity

    @remembered
    def groups(self, by: By) -> Groups:
        return Groups(self.samples, by)


class ImpostorCounts(NamedTuple):
    by_sample: np.ndarray  # the scored pairs that each sample is in
    failed: int

    @property
    def scored(self) -> int:
        return round(self.by_sample.sum() / 2)


class PeoplePairs(NamedTuple):
    """With n the number of scored pairs of samples between two people."""

    sum_of_squares: float  # Σn², over all pairs of people
    size: Callable[[np.ndarray], np.ndarray]  # n, for the keys that `people_key` gives


class Comparisons(MatcherOutput, ABC):
    """A matcher's scores on a sample table, as `from_embeddings` and `from_scores` return them.

    Two samples of one subject are a genuine pair, and samples of two people are an impostor pair. Different subjects
    of one person, such as two of their fingers, are neither.

    Methods on impostors take the pairs within `rows` or, given `others` too, those with one sample in each.
    """

    can_probe: np.ndarray
    can_enrol: np.ndarray
    distractor_count = 0
    unscored = 0  # pairs that were passed over to save time
    for_search: "Comparisons | None" = None  # what identification uses instead, if not every pair has a score

    def subset(self, names: Iterable[Any]) -> "Comparisons":
        """Keep the samples of these names, and the pairs among them.

        Parameters
        ----------
        names
            Values of the column `sample`. If the table had no such column, they are its row numbers.

        Examples
        --------
        >>> import matchgap as mg
        >>> c = mg.example()
        >>> good = c.subset(c.samples.query("quality >= 60")["sample"])
        >>> bool(good.samples.quality.min() >= 60)
        True
        """
        rows = self.roster.rows_of(names)
        if len(rows) == 0:
            raise InputError("A subset needs at least one sample.")
        return self._subset(self.roster.subset(rows), np.unique(rows))

    @abstractmethod
    def _subset(self, roster: Roster, rows: np.ndarray) -> "Comparisons": ...

    @property
    def embeddings(self) -> pd.DataFrame:
        """A row for each sample, under its name."""
        raise NotApplicable("This matcher gives only scores, and no embeddings.")

    @property
    @abstractmethod
    def same_person(self) -> Pairs:
        """All attempted pairs of one person's samples, sorted by a."""

    @cached_property
    def same_subject(self) -> Pairs:
        pairs = self.same_person
        return pairs[self.subject[pairs.a] == self.subject[pairs.b]]

    @cached_property
    def genuine(self) -> Pairs:
        """Pairs of one subject's samples from different visits."""
        pairs = self.same_subject
        if "visit" not in self.samples:
            return pairs
        visit = pd.factorize(self.samples["visit"].replace("", None))[0]  # -1 where unknown
        return pairs[(visit[pairs.a] != visit[pairs.b]) | (visit[pairs.a] < 0)]

    @abstractmethod
    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The exact similarities of the given pairs of rows."""

    @abstractmethod
    def impostor_counts(self, rows: np.ndarray, others: np.ndarray | None = None) -> ImpostorCounts: ...

    @abstractmethod
    def people_pairs(self, rows: np.ndarray, others: np.ndarray | None = None) -> PeoplePairs: ...

    @abstractmethod
    def impostors_from(
        self, rows: np.ndarray, floor: float, others: np.ndarray | None = None, exact_to: float = np.inf
    ) -> Iterator[Pairs]:
        """Exactly the impostor pairs with a similarity of `floor` or more, in batches that split no two people.

        Similarities above `exact_to` may be off in their last few digits, which saves time when only counting.
        """

    @abstractmethod
    def random_impostors(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> Pairs:
        """About `count` scored impostor pairs drawn without replacement, or all if there are fewer."""

    @abstractmethod
    def nth_highest_impostor(self, row_sets: list[np.ndarray], n: int) -> float:
        """The nth highest similarity among the impostor pairs within each set of rows, pooled."""

    @abstractmethod
    def impostor_sums(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each sample, Σw, Σws and Σws² over its impostors, who have the weight w and the similarity s to it.

        `weights` and the result have a row for every sample. Without weights, each impostor weighs 1.
        """

    @abstractmethod
    def impostor_totals(self, subsets: list[np.ndarray]) -> np.ndarray:
        """For each set of rows: the number of its impostor pairs, the sum of their similarities and of the squares."""

    @property
    @abstractmethod
    def edges(self) -> np.ndarray:
        """Evenly spaced histogram edges that span every similarity."""

    @abstractmethod
    def impostor_histogram(self, rows: np.ndarray) -> np.ndarray:
        """Counts between `edges`."""

    def histogram(self, similarities: np.ndarray) -> np.ndarray:
        """Counts between `edges`."""
        bins, ends = len(self.edges) - 1, (self.edges[0], self.edges[-1])
        parts = in_chunks(lambda part: np.histogram(similarities[part], bins, ends)[0], len(similarities))
        return np.sum(parts, axis=0)

    @abstractmethod
    def rivals(self, probes: np.ndarray, gallery: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Each probe's `depth` best similarities to other people in a gallery, and the person with the best.

        The best comes first. Missing places hold -inf, and a probe that cannot be searched has NaN.
        """

    def distractor_rivals(self, probes: np.ndarray, count: int, depth: int) -> np.ndarray:
        """The similarities of `rivals`, against the first `count` distractors."""
        return np.empty((len(probes), 0))

    @cached_property
    def twins(self) -> np.ndarray:
        """Pairs of rows that hold one sample under two subjects, which suggests a wrong label."""
        return np.empty((0, 2), int)

    def one_per_subject(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One of `rows` at random for each subject among them."""
        shuffled = rng.permutation(rows)
        return shuffled[np.unique(self.subject[shuffled], return_index=True)[1]]

    def people_key(self, pairs: Pairs) -> np.ndarray:
        """One number for each pair's two people."""
        return self.person[pairs.a] * self.person_count + self.person[pairs.b]


def require_comparisons(c: object) -> None:
    """Every public analysis starts here, so that a wrong first argument is named as such."""
    if isinstance(c, Comparisons):
        return
    if isinstance(c, MatcherOutput):
        raise NotApplicable("Candidate lists serve identification alone. This needs embeddings or scores.")
    raise InputError(f"This takes what from_embeddings or from_scores returns, not a {type(c).__name__}.")
