"""Comparisons given as a list of scores. A pair that is not listed was not attempted."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from matchgap.comparisons.base import BINS, Comparisons
from matchgap.comparisons.pairs import Pairs, in_order
from matchgap.errors import InputError, NotApplicable, require_columns
from matchgap.tally import Tally


def from_scores(samples: pd.DataFrame, pairs: pd.DataFrame, higher_is_match: bool = True) -> Comparisons:
    """Comparisons from a table with the columns sample_a, sample_b and score (NaN for a failure)."""
    require_columns(pairs.columns, ["sample_a", "sample_b", "score"])
    samples, _ = in_order(samples)
    pairs = pairs.reset_index(drop=True)
    a, b = (_rows_of(pairs[column], samples) for column in ("sample_a", "sample_b"))
    try:
        score = pairs["score"].to_numpy(dtype=float, na_value=np.nan)
    except ValueError as error:
        raise InputError(f"Scores must be numbers: {error}.") from None
    if np.isinf(score).any():
        raise InputError(f"Data row {np.isinf(score).argmax() + 1} has an infinite score; leave a failure blank.")
    sign = 1 if higher_is_match else -1
    listed = Listed(samples, _each_once(Pairs(a, b, sign * score), len(samples)), sign)
    if not np.isin(a, b, kind="table").any():  # a list of probes against a gallery: searches keep to its sides
        listed.can_probe, listed.can_enrol = (np.bincount(side, minlength=len(samples)) > 0 for side in (a, b))
    _check_direction(listed)
    return listed


def _rows_of(names: pd.Series, samples: pd.DataFrame) -> np.ndarray:
    codes, distinct = pd.factorize(names, use_na_sentinel=False)
    rows = pd.Index(samples["sample"]).get_indexer(distinct.astype("str"))[codes]
    if (rows < 0).any():
        row = int(np.argmin(rows))
        raise InputError(f"Data row {row + 1} has {names.name} '{names[row]}', which is not in the sample table.")
    return rows


def _each_once(pairs: Pairs, size: int) -> Pairs:
    """Each unordered pair once, in order, and no sample with itself. The two directions are averaged."""
    table = pd.DataFrame({"pair": np.minimum(pairs.a, pairs.b) * size + np.maximum(pairs.a, pairs.b)})
    table = table.assign(forward=pairs.a < pairs.b, score=pairs.score)[pairs.a != pairs.b]
    if table.pair.duplicated().any():
        table = table.drop_duplicates()
        clash = table.duplicated(["pair", "forward"])
        if clash.any():
            raise InputError(f"Data row {clash.idxmax() + 1} repeats an earlier pair with another score.")
        table = table.groupby("pair", as_index=False).mean(skipna=False)
    table = table.sort_values("pair")
    a, b = np.divmod(table.pair.to_numpy(), size)
    return Pairs(a, b, table.score.to_numpy())


def _check_direction(c: "Listed") -> None:
    genuine, impostor = c.genuine.scored().score, c.impostors.scored().score
    if len(c.pairs.scored()) == 0:
        raise InputError("There are no scores.")
    if min(len(genuine), len(impostor)) >= 3 and np.median(genuine) < np.quantile(impostor, 0.25):
        side, kind, setting = ("lower", "distances", "false") if c.sign > 0 else ("higher", "similarities", "true")
        raise InputError(
            f"Genuine pairs score {side} than impostor pairs, so these look like {kind}. "
            f"Set higher_is_match = {setting}."
        )


class Listed(Comparisons):
    def __init__(self, samples: pd.DataFrame, pairs: Pairs, sign: int) -> None:
        super().__init__(samples)
        self.pairs, self.sign = pairs, sign
        self.impostors = pairs[self.subject[pairs.a] != self.subject[pairs.b]]

    @cached_property
    def same_subject(self) -> Pairs:
        return self.pairs[self.subject[self.pairs.a] == self.subject[self.pairs.b]]

    @cached_property
    def edges(self) -> np.ndarray:
        values = np.unique(self.pairs.scored().score)
        if len(values) < 2:
            return values.sum() + np.array([-0.5, 0.5])
        # Whole or rounded scores get a bin each; finer bins would draw a comb.
        span = values[-1] - values[0]
        steps = round(min(span / np.diff(values).min(), BINS))
        return values[0] + span / steps * (np.arange(steps + 2) - 0.5)

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.pairs.a * len(self.samples) + self.pairs.b

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        keys = np.minimum(a, b) * len(self.samples) + np.maximum(a, b)
        found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        if np.any(self._keys[found] != keys):
            raise NotApplicable("The listed scores do not cover every probe against the gallery.")
        return self.pairs.score[found]

    def impostor_counts(self, rows: np.ndarray) -> tuple[Tally, int]:
        attempted = self.impostors.within(rows)
        scored = attempted.scored()
        return self.tally(scored, genuine=False), len(attempted) - len(scored)

    def impostor_histogram(self, rows: np.ndarray) -> np.ndarray:
        return self.histogram(self.impostors.within(rows).scored().score)

    def impostor_moments(self, rows: np.ndarray) -> Tally:
        pairs = self.impostors.within(rows).scored()
        return self.tally(pairs, pairs.score, pairs.score**2, genuine=False)

    def _subject_pair_sizes(self, rows: np.ndarray) -> tuple[float, Callable[[np.ndarray], np.ndarray]]:
        keys, sizes = np.unique(self._subject_pairs(self.impostors.within(rows).scored()), return_counts=True)
        return float(sizes @ sizes), lambda wanted: sizes[np.searchsorted(keys, wanted)]

    def rivals(self, probes: np.ndarray, gallery: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        best, nearest = np.full((len(probes), depth), -np.inf), np.full(len(probes), -1)
        for row, probe in enumerate(probes):
            others = gallery[self.subject[gallery] != self.subject[probe]]
            scores = self.scores(probe, others)
            top = np.argsort(-scores)[: min(depth, np.isfinite(scores).sum())]
            if len(top):
                best[row, : len(top)], nearest[row] = scores[top], self.subject[others[top[0]]]
            elif len(scores):
                best[row] = np.nan
        return best, nearest

    def _candidates(self, rows: np.ndarray, floor: float) -> Iterator[Pairs]:
        pairs = self.impostors.within(rows)
        yield pairs[pairs.score >= floor]
