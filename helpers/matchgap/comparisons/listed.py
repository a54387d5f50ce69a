"""Comparisons given as a list of scores. A pair that is not listed was not attempted."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from matchgap._plumbing.errors import InputError, NotApplicable, require_columns
from matchgap._plumbing.memory import remembered
from matchgap._plumbing.parallel import in_chunks, parallel_map
from matchgap.comparisons.base import Comparisons, Context, ImpostorCounts, PeoplePairs
from matchgap.comparisons.failures import Design, failed_throughout, without_failure_codes
from matchgap.comparisons.fast.ordering import each_once, gathered, pair_key
from matchgap.comparisons.identifiers import rows_named
from matchgap.comparisons.pairs import BINS, Pairs
from matchgap.comparisons.roster import Roster

MOST_SCORES = 100_000_000  # in a file
CHUNK = 2**22  # pairs


def as_rows(pairs: pd.DataFrame, samples: pd.DataFrame) -> Pairs:
    """The table as it is, with rows of `samples` for names."""
    require_columns(pairs.columns, ["sample_a", "sample_b", "score"])
    a, b = parallel_map(lambda side: rows_named(pairs[side], samples["sample"]), ["sample_a", "sample_b"])
    check_all_found(a, pairs["sample_a"])
    check_all_found(b, pairs["sample_b"])
    return Pairs(a, b, as_scores(pairs["score"]))


def check_all_found(rows: np.ndarray, names: pd.Series) -> None:
    if rows.min(initial=0) < 0:
        row = int(rows.argmin())
        raise InputError(f"Data row {row + 1} has {names.name} '{names.iloc[row]}', which is not in the sample table.")


def as_scores(column: pd.Series) -> np.ndarray:
    try:
        score = column.to_numpy(dtype=float, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"Scores must be numbers: {error}.") from None
    if np.isinf(score).any():
        raise InputError(f"Data row {np.isinf(score).argmax() + 1} has an infinite score; leave a failure blank.")
    return score


def sign_of(higher_is_match: bool) -> int:
    if not isinstance(higher_is_match, bool | np.bool_):
        raise InputError(f"higher_is_match must be True or False, not {higher_is_match!r}.")
    return 1 if higher_is_match else -1


def matrix_pairs(scores: np.ndarray, given: np.ndarray, has_same_edges: bool) -> Pairs:
    """The cells that are `given`, by row and column. If one triangle of a square never varies, it is padding."""
    if has_same_edges and len(scores) > 1:
        below = np.tri(len(scores), k=-1, dtype=bool)
        padding = [half for half in (below, below.T) if _may_be_padding(scores[half])]
        if len(padding) == 1:
            given = given & ~padding[0]
    rows, columns = (np.arange(size, dtype=np.int32) for size in scores.shape)
    a, b = np.repeat(rows, given.sum(axis=1)), np.broadcast_to(columns, given.shape)[given]
    return Pairs(a, b, scores[given].astype(float, copy=False))


def _may_be_padding(values: np.ndarray) -> bool:
    """Three scores or fewer can be equal by chance, so those must be zeros or blanks."""
    filler = values[0] if len(values) > 3 else 0
    return bool(np.isnan(values).all() or np.all(values == filler))


def from_rows(
    roster: Roster,
    pairs: Pairs,
    higher_is_match: bool,
    context: Context | None = None,
    *,
    failure_scores: Sequence[float] | None = None,
    unlisted_failed: bool | None = None,
    has_own_table: bool = True,
) -> Comparisons:
    """From pairs in any order, with scores on the matcher's own scale. `from_scores` describes the options.

    Without a table of their own, the samples were taken from the pairs, so one that failed may have left no trace.
    """
    sign, size = sign_of(higher_is_match), len(roster.table)
    on_a, on_b = np.zeros((2, size), bool)
    on_a[pairs.a] = on_b[pairs.b] = True
    is_probe = None if np.any(on_a & on_b) else on_a  # a list of probes against a gallery keeps to its sides
    pairs = without_failure_codes(pairs, roster.subject, failure_scores, sign)
    pairs = each_once(pairs, roster.person, sign)
    has_failed = np.isnan(pairs.score)
    if has_failed.all():
        raise InputError("There are no scores.")

    failed, unlisted = failed_throughout(pairs, size), ~(on_a | on_b)
    design = Design.of(pairs, roster.subject, is_probe)
    # A list without a single failure may just leave them out. Unless it is complete, there is no telling.
    shows_failures = bool(has_failed.any()) or (design is not None and has_own_table)
    if design and unlisted.any() and unlisted_failed is not False:
        design = design.with_failed(roster, all_failed=bool(unlisted_failed))
        added, is_probe = unlisted & (design.block >= 0), design.is_probe
        if added.any():
            failures = design.pairs_of(added)
            pairs = gathered([pairs, failures], len(pairs) + len(failures))
            pairs = each_once(pairs, roster.person, 1)
        failed, unlisted = failed | added, unlisted & ~added
    if unlisted_failed and unlisted.any():
        raise InputError(
            f"The list does not show which pairs '{roster.table['sample'][unlisted.argmax()]}' would have been in. "
            "Remove unlisted_failed, and add those pairs to the list with a blank score."
        )

    sides = None if is_probe is None else (is_probe, ~is_probe & ~unlisted)
    listed = Listed(roster, pairs, sign, context, failed, sides)
    listed.unlisted = unlisted
    listed.failures_known = unlisted_failed is False or (shows_failures and not unlisted.any())
    check_direction(listed.genuine.score, listed.impostors.score, sign)
    return listed


def check_direction(genuine: np.ndarray, impostor: np.ndarray, sign: int) -> None:
    """Distances taken for similarities would give a result that looks like any other."""
    genuine, impostor = (x[:: len(x) // 100_000 + 1] for x in (genuine, impostor))
    genuine, impostor = (x[~np.isnan(x)] for x in (genuine, impostor))
    if min(len(genuine), len(impostor)) >= 3 and np.median(genuine) < np.quantile(impostor, 0.25):
        side, kind, setting = ("lower", "distances", "false") if sign > 0 else ("higher", "similarities", "true")
        raise InputError(
            f"Genuine pairs score {side} than impostor pairs, so these look like {kind}. "
            f"Set higher_is_match = {setting}."
        )


class Listed(Comparisons):
    """`pairs` are as `each_once` orders them. `sides` says which samples may be probes, and which enrolled."""

    def __init__(
        self,
        roster: Roster,
        pairs: Pairs,
        sign: int,
        context: Context | None = None,
        failed: np.ndarray | None = None,
        sides: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        super().__init__(roster, sign, context)
        everyone = np.ones(len(self.samples), bool)
        self.pairs = pairs
        self.failed = ~everyone if failed is None else failed
        self.can_probe, self.can_enrol = sides or (everyone, everyone)
        split = bisect(range(len(pairs)), False, key=lambda n: self.person[pairs.a[n]] == self.person[pairs.b[n]])
        self.impostors, self._same_person = pairs[:split], pairs[split:]
        self._selections: dict[tuple[bytes, ...], tuple[Pairs, int]] = {}

    def _subset(self, roster: Roster, rows: np.ndarray) -> Comparisons:
        pairs = gathered([self.impostors.renumbered(rows), self.same_person.renumbered(rows)], len(self.pairs))
        sides = self.can_probe[rows], self.can_enrol[rows]
        subset = Listed(roster, pairs, self.sign, self.context, self.failed[rows], sides)
        subset.unlisted, subset.failures_known = self.unlisted[rows], self.failures_known
        return subset

    @property
    def same_person(self) -> Pairs:
        return self._same_person

    def _scored(self, rows: np.ndarray, others: np.ndarray | None = None) -> tuple[Pairs, int]:
        """The impostor pairs with a score, and the number attempted.

        Analyses ask for a group many times, so selections are kept until together they are nearly as long as the list.
        """
        key = tuple(each.astype(int).tobytes() for each in (rows, others) if each is not None)
        selection = self._selections.get(key)
        if selection is None:
            kept = sum(len(pairs) + len(self.samples) for pairs, _ in list(self._selections.values()))
            if kept > max(len(self.impostors) * 0.75, 2 * CHUNK):
                self._selections.clear()  # in place, since copies of these comparisons share it
            selection = self._selections[key] = self._select(rows, others)
        return selection

    def _select(self, rows: np.ndarray, others: np.ndarray | None) -> tuple[Pairs, int]:
        """A chunk at a time, so that it takes little more memory than its result."""
        if len(rows) == len(self.samples) and others is None:
            return self.impostors.scored(), len(self.impostors)
        attempted = 0

        def parts() -> Iterator[Pairs]:
            nonlocal attempted
            for start in range(0, len(self.impostors), CHUNK):
                pairs = self.impostors[start : start + CHUNK]
                pairs = pairs.within(rows) if others is None else pairs.between(rows, others)
                attempted += len(pairs)
                yield pairs.scored()

        return gathered(parts(), len(self.impostors)), attempted

    @cached_property
    def edges(self) -> np.ndarray:
        score = self.pairs.score
        lowest = np.fmin.reduce(score)
        span = np.fmax.reduce(score) - lowest
        if span <= 1e-9 * abs(lowest):  # equal, but for rounding
            return lowest + max(1, 1e-6 * abs(lowest)) * np.array([-0.5, 0.5])
        # Whole or rounded scores get a bin each; finer bins would draw a comb.
        steps = BINS
        if len(np.unique(score[:100_000])) <= BINS:
            values = np.unique(np.concatenate(in_chunks(lambda part: np.unique(score[part]), len(score))))
            steps = round(min(span / np.nanmin(np.diff(values)), BINS))
        return lowest + span / steps * (np.arange(steps + 2) - 0.5)

    @cached_property
    def _keys(self) -> np.ndarray:
        keys, a, b = np.empty(len(self.pairs), np.int64), self.pairs.a, self.pairs.b
        in_chunks(lambda part: np.copyto(keys[part], pair_key(self.person, a[part], b[part])), len(keys))
        return keys

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        keys = pair_key(self.person, a, b)
        found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        if np.any(self._keys[found] != keys):
            raise NotApplicable("The listed scores do not cover every probe against the gallery.")
        return self.pairs.score[found]

    def impostor_counts(self, rows: np.ndarray, others: np.ndarray | None = None) -> ImpostorCounts:
        scored, attempted = self._scored(rows, others)
        size = len(self.samples)
        as_a = np.diff(np.searchsorted(scored.a, np.arange(size + 1, dtype=scored.a.dtype)))
        as_b = in_chunks(lambda part: np.bincount(scored.b[part], minlength=size), len(scored), max(2**17, 8 * size))
        return ImpostorCounts(as_a + sum(as_b), attempted - len(scored))

    def people_pairs(self, rows: np.ndarray, others: np.ndarray | None = None) -> PeoplePairs:
        pairs = self._scored(rows, others)[0]
        keys = np.empty(len(pairs), np.int64)
        in_chunks(lambda part: np.copyto(keys[part], self.people_key(pairs[part])), len(pairs))
        keys.sort()
        sizes = np.diff(np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], len(keys) > 0]))

        def size(wanted: np.ndarray) -> np.ndarray:
            return np.searchsorted(keys, wanted, "right") - np.searchsorted(keys, wanted, "left")

        return PeoplePairs(float(sizes @ sizes), size)

    def impostors_from(
        self, rows: np.ndarray, floor: float, others: np.ndarray | None = None, exact_to: float = np.inf
    ) -> Iterator[Pairs]:
        pairs = self._scored(rows, others)[0]
        yield pairs[pairs.score >= floor]

    def random_impostors(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> Pairs:
        pairs = self._scored(rows)[0]
        return pairs[rng.choice(len(pairs), min(count, len(pairs)), replace=False)]

    def nth_highest_impostor(self, row_sets: list[np.ndarray], n: int) -> float:
        score = np.concatenate([self._scored(rows)[0].score for rows in row_sets])
        score.partition(len(score) - n)
        return float(score[-n])

    @remembered
    def impostor_histogram(self, rows: np.ndarray) -> np.ndarray:
        return self.histogram(self._scored(rows)[0].score)

    def impostor_sums(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        pairs, weight = self._scored(rows)[0], np.ones(len(self.samples)) if weights is None else weights
        sums, chunk = np.zeros((len(weight), 3)), max(CHUNK, 8 * len(weight))  # whole, its temporaries are too large
        for start in range(0, len(pairs), chunk):
            sums += pairs[start : start + chunk].sums_by_sample(weight)
        return sums

    def impostor_totals(self, subsets: list[np.ndarray]) -> np.ndarray:
        return self.impostors.totals_within(subsets)

    def rivals(self, probes: np.ndarray, gallery: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        best, nearest = np.full((len(probes), depth), -np.inf), np.full(len(probes), -1)
        for row, probe in enumerate(probes):
            others = gallery[self.person[gallery] != self.person[probe]]
            scores = self.scores(probe, others)
            top = np.argsort(-scores)[: min(depth, np.isfinite(scores).sum())]
            if len(top):
                best[row, : len(top)], nearest[row] = scores[top], self.person[others[top[0]]]
            elif len(scores):
                best[row] = np.nan
        return best, nearest
