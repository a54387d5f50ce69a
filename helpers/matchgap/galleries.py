"""The identification protocol of Godbole et al.: who searches, and against which gallery."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from matchgap.comparisons import Comparisons
from matchgap.errors import InputError, NotApplicable, did_you_mean
from matchgap.groups import By, Groups

MATED_SHARE = 200 / 762
REPEATS = 5
DEPTH = 10  # ranks beyond this are not told apart
GALLERIES = ("paper", "common")


@dataclass(frozen=True)
class Cohort:
    """One group's probes in one repeat. The first len(mates) of them have another sample enrolled."""

    probes: np.ndarray
    mates: np.ndarray

    @property
    def everyone(self) -> np.ndarray:
        """One sample of each subject, for other groups' galleries."""
        return np.r_[self.mates, self.probes[len(self.mates) :]]


def draw_cohort(c: Comparisons, rows: np.ndarray, size: int, rng: np.random.Generator) -> Cohort:
    genuine = c.genuine.within(rows)
    genuine = genuine[rng.permutation(len(genuine))]
    one_each = np.unique(c.subject[genuine.a], return_index=True)[1]
    mated = genuine[rng.permutation(one_each)[: max(1, round(size * MATED_SHARE))]]
    probes, mates = rng.permuted(np.array([mated.a, mated.b]), axis=0)
    others = c.one_per_subject(rows[~np.isin(c.subject[rows], c.subject[mates])], rng)
    return Cohort(np.r_[probes, rng.permutation(others)[: size - len(mates)]], mates)


def gallery_for(c: Comparisons, group: str, cohorts: dict[str, Cohort], kind: str) -> np.ndarray:
    """The group's mates, then everyone from the other groups ("paper") or only their mates ("common")."""
    others = [co.everyone if kind == "paper" else co.mates for name, co in cohorts.items() if name != group]
    rows = np.concatenate([cohorts[group].mates, *others])
    return rows[np.unique(c.subject[rows], return_index=True)[1]]


def run_searches(
    c: Comparisons,
    by: By,
    galleries: Sequence[str] = GALLERIES,
    depth: int = DEPTH,
    repeats: int = REPEATS,
    distractors: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """One row per search: the `mate`'s score and `rank`, and the `best` score of anyone else.

    Scores are higher for more alike. A rival that ties with the mate ranks ahead of it.
    """
    for kind in set(galleries) - set(GALLERIES):
        raise InputError(f"There is no gallery '{kind}'. {did_you_mean(kind, GALLERIES)}")
    cells, rng = Groups(c.samples, by).cells, np.random.default_rng(seed)
    size = min(len(np.unique(c.subject[rows])) for rows in cells.values())
    draws = [{name: draw_cohort(c, rows, size, rng) for name, rows in cells.items()} for _ in range(repeats)]
    if not any(len(cohort.mates) for cohort in draws[0].values()):
        raise NotApplicable("Identification needs subjects with two samples.")

    # The distractors are most of the work and the same every time, so each probe searches them once.
    count = c.distractor_count if distractors is None else min(distractors, c.distractor_count)
    probes = np.unique(np.concatenate([cohort.probes for cohorts in draws for cohort in cohorts.values()]))
    among_distractors = c.distractor_rivals(probes, count, depth)

    def search(cohort: Cohort, gallery: np.ndarray) -> pd.DataFrame:
        known = among_distractors[np.searchsorted(probes, cohort.probes)]
        rivals = np.hstack([c.rivals(cohort.probes, gallery, depth), known])
        mated = np.arange(len(cohort.probes)) < len(cohort.mates)
        mate = np.full(len(mated), np.nan)
        mate[mated] = c.scores(cohort.probes[mated], cohort.mates)
        rank = 1 + (rivals >= mate[:, None]).sum(axis=1)
        columns = {"subject": c.subject[cohort.probes], "mated": mated, "mate": mate}
        rank = np.where(np.isnan(mate) | (rank > depth), np.inf, rank)
        return pd.DataFrame(columns).assign(rank=rank, best=rivals.max(axis=1), gallery_size=len(gallery) + count)

    def all_searches() -> Iterator[pd.DataFrame]:
        for kind in galleries:
            for repeat, cohorts in enumerate(draws):
                for name, cohort in cohorts.items():
                    found = search(cohort, gallery_for(c, name, cohorts, kind))
                    yield found.assign(gallery=kind, repeat=repeat, group=name)

    return pd.concat(all_searches(), ignore_index=True)
