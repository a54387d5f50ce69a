"""Is a balanced subset's gap unusual among random subsets of its shape? (Bhatta et al., §6)"""

import numpy as np
import pandas as pd

from matchgap._plumbing.errors import InputError, NotApplicable, require_columns, require_whole_number
from matchgap.analysis.balancing import Balancing, Subset
from matchgap.analysis.dprime import dprime
from matchgap.comparisons import Comparisons, Groups
from matchgap.comparisons.pairs import spans

SUBSETS = 1000


class Pool:
    """A group's rows, from which to draw subsets with as many people as `model`, and as many samples of each."""

    def __init__(self, person: np.ndarray, rows: np.ndarray, model: np.ndarray) -> None:
        self.rows = rows
        _, self.starts, self.available = np.unique(person[rows], return_index=True, return_counts=True)
        _, samples_each = np.unique(person[model], return_counts=True)
        self.wanted = np.sort(samples_each)[::-1]
        sizes, people = np.unique(samples_each, return_counts=True)
        self.people_by_size = dict(zip(sizes[::-1], people[::-1], strict=True))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        people = self._draw_people(rng)
        starts, available = self.starts[people], self.available[people]
        their_rows = self.rows[spans(starts, starts + available)]
        # A random fraction, added to each person's number, shuffles their rows and keeps them together.
        owner = np.repeat(np.arange(len(people)), available)
        shuffled = their_rows[np.argsort(owner + rng.random(len(owner)))]
        first = np.cumsum(available) - available
        return np.sort(shuffled[spans(first, first + self.wanted)])

    def _draw_people(self, rng: np.random.Generator) -> np.ndarray:
        """Largest place first: whoever can fill a large place could also fill a small one, so this never runs out."""
        is_free, chosen = np.ones(len(self.starts), bool), []
        for size, count in self.people_by_size.items():
            people = rng.choice(np.flatnonzero(is_free & (self.available >= size)), count, replace=False)
            is_free[people] = False
            chosen.append(people)
        return np.concatenate(chosen)


def random_gaps(c: Comparisons, balanced: Balancing, count: int = SUBSETS, seed: int = 0) -> pd.DataFrame:
    """Measure the gaps in random subsets of the whole groups that have the shape of the balanced subset.

    Parameters
    ----------
    c
        Comparisons of the samples that were balanced.
    balanced
        From `balance_hair` or `balance_columns`.
    count
        How many subsets to draw.
    seed
        Seeds the draws.

    Returns
    -------
    DataFrame
        For each kind of `scores`, `group_a` and `group_b`: a row for each `random` subset's d′, beside the balanced
        subset's `dprime`.

    Examples
    --------
    >>> import matchgap as mg
    >>> c = mg.example()
    >>> gaps = random_gaps(c, mg.balance_columns(c, "group", ["quality"]), count=99)
    >>> against_random(gaps).query("scores == 'genuine'")[["dprime", "mean", "p"]].round(2)
       dprime  mean     p
    0     0.1  1.19  0.02
    """
    if not isinstance(balanced, Balancing):
        raise InputError(f"This takes what balance_hair or balance_columns returns, not a {type(balanced).__name__}.")
    require_whole_number("count", count, least=1)
    balanced.check_same_samples(c)
    subsets = [subset for subset in balanced.at() if len(subset.rows_a) and len(subset.rows_b)]
    if not subsets:
        raise NotApplicable("Balancing leaves a group without images.")
    tables = [_gaps_like(c, balanced.groups, subset, count, seed) for subset in subsets]
    return pd.concat(tables, ignore_index=True)


def _gaps_like(c: Comparisons, groups: Groups, subset: Subset, count: int, seed: int) -> pd.DataFrame:
    generators, sides = np.random.default_rng(seed).spawn(count), []
    for name, balanced_rows in subset.sides.items():
        pool = Pool(c.person, groups.cells[name], balanced_rows)
        subsets = [balanced_rows, *map(pool.draw, generators)]
        sides.append({"genuine": c.genuine.totals_within(subsets), "impostor": c.impostor_totals(subsets)})

    tables = []
    for scores in ("genuine", "impostor"):
        with np.errstate(divide="ignore", invalid="ignore"):
            balanced, *random = dprime(sides[0][scores], sides[1][scores])
        tables.append(pd.DataFrame({"scores": scores, "random": random} | subset.names | {"dprime": balanced}))
    return pd.concat(tables, ignore_index=True)


def against_random(gaps: pd.DataFrame) -> pd.DataFrame:
    """Say how unusual the balanced gap is among the random ones, as in the paper's Table 3.

    Parameters
    ----------
    gaps
        From `random_gaps`, which has an example.

    Returns
    -------
    DataFrame
        For each kind of `scores`, `group_a` and `group_b`: the balanced `dprime`, the number of random `subsets`, the
        `mean` and `sd` of their gaps, and the `absolute_mean` and `absolute_sd` that the paper prints. `p` is the
        two-sided share of random gaps that lie as far out.
    """
    keys, rows = ["scores", "group_a", "group_b"], []
    require_columns(getattr(gaps, "columns", []), [*keys, "random", "dprime"])
    for names, part in gaps.groupby(keys, sort=False):
        random, balanced = part.random.dropna(), part.dprime.iloc[0]
        as_far_out = min((random <= balanced).sum(), (random >= balanced).sum())
        row = dict(zip(keys, names, strict=True)) | {"dprime": balanced, "subsets": len(random)}
        row |= {"mean": random.mean(), "sd": random.std()}
        row |= {"absolute_mean": random.abs().mean(), "absolute_sd": random.abs().std()}
        row["p"] = min(1, 2 * (as_far_out + 1) / (len(random) + 1)) if np.isfinite(balanced) else np.nan
        rows.append(row)
    return pd.DataFrame(rows)
