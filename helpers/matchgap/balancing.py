"""Balance two groups on hairstyle step by step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from matchgap.comparisons import Comparisons
from matchgap.dprime import gap, moment_sources
from matchgap.errors import NotApplicable
from matchgap.groups import Groups
from matchgap.hair_pairing import METHODS, MIN_IOU, choose_pairs, overlaps
from matchgap.masks import Masks
from matchgap.tally import Tally

DROPS = {"bald": "no bald", "facial_hair": "no facial hair"}
PAIRINGS = {"paper": "balanced", "optimal": "balanced, optimal"}
REWEIGHTED, BAND = "balanced, pairs too", 0.03


@dataclass(frozen=True)
class Subset:
    """What is left of two groups after one step."""

    name: str
    group_a: str
    group_b: str
    rows_a: np.ndarray
    rows_b: np.ndarray

    @property
    def names(self) -> dict[str, object]:
        return {"subset": self.name, "group_a": self.group_a, "group_b": self.group_b}

    @property
    def sides(self) -> dict[str, np.ndarray]:
        return {self.group_a: self.rows_a, self.group_b: self.rows_b}


def balance(
    hair: pd.DataFrame, masks: Masks | None, groups: Groups, across: str, methods: Sequence[str] = METHODS
) -> list[Subset]:
    """Drop bald images, drop facial hair, then pair by IoU, for each two cells that differ only `across`.

    An image whose label is unknown is dropped too. A step whose column or masks are absent is passed over.
    """
    subsets = []
    for a, b in groups.cell_contrasts:
        if groups.differing(a, b) != [across]:
            continue
        rows_a, rows_b = groups.cells[a], groups.cells[b]
        subsets.append(Subset("all", a, b, rows_a, rows_b))
        for column in filter(hair.columns.__contains__, DROPS):
            keep = ~hair[column].to_numpy(dtype=bool, na_value=True)
            rows_a, rows_b = rows_a[keep[rows_a]], rows_b[keep[rows_b]]
            subsets.append(Subset(DROPS[column], a, b, rows_a, rows_b))
        if masks is not None:
            candidates = overlaps(masks[rows_a], masks[rows_b], MIN_IOU)
            for method in methods:
                pairs = choose_pairs(candidates, method, len(rows_a) >= len(rows_b))
                subsets.append(Subset(PAIRINGS[method], a, b, np.sort(rows_a[pairs.a]), np.sort(rows_b[pairs.b])))
    if not subsets:
        raise NotApplicable(f"No two groups differ in {across} alone.")
    return subsets


def subset_sizes(hair: pd.DataFrame, subsets: list[Subset]) -> pd.DataFrame:
    ratio = hair.get("hair_ratio", pd.Series(np.nan, hair.index))
    rows = [
        (subset.name, group, len(rows), hair["subject"].iloc[rows].nunique(), ratio.iloc[rows].mean())
        for subset in subsets
        for group, rows in subset.sides.items()
    ]
    return pd.DataFrame(rows, columns=["subset", "group", "images", "subjects", "mean_hair_ratio"])


def subset_gaps(c: Comparisons, subsets: list[Subset]) -> pd.DataFrame:
    """The d′ gaps after each step."""
    return pd.DataFrame(
        {"scores": kind} | subset.names | gap(moments(subset.rows_a), moments(subset.rows_b))
        for kind, moments in moment_sources(c).items()
        for subset in subsets
    )


def last_step(subsets: list[Subset]) -> list[Subset]:
    """The subsets that the paper's procedure ends with."""
    name = [subset.name for subset in subsets if subset.name != PAIRINGS["optimal"]][-1]
    return [subset for subset in subsets if subset.name == name]


def before_and_after(c: Comparisons, subsets: list[Subset]) -> pd.DataFrame:
    """Table 2: the gaps after the last step, beside those `before` the first."""
    keys = ["scores", "group_a", "group_b"]
    before = subset_gaps(c, [subset for subset in subsets if subset.name == "all"]).set_index(keys)
    before = before[["dprime", "low", "high"]].set_axis(["before", "before_low", "before_high"], axis=1)
    return subset_gaps(c, last_step(subsets)).join(before, on=keys)


def reweighted_genuine_gaps(c: Comparisons, hair: pd.DataFrame, subsets: list[Subset]) -> pd.DataFrame:
    """The genuine gap of each balanced subset, with both groups' pairs weighted to the same hair ratios.

    Balancing images does not balance genuine pairs, which come from the subjects who keep several images:
    those whose hair is most like the other group's. So it overshoots, and can turn a gap around.
    """
    rows = []
    for subset in (subset for subset in subsets if subset.name == PAIRINGS["paper"]):
        ratio = hair["hair_ratio"].to_numpy()
        sides = [c.genuine.within(rows).scored() for rows in subset.sides.values()]
        bands = [((ratio[pairs.a] + ratio[pairs.b]) / 2 / BAND).astype(int) for pairs in sides]
        counts = [np.bincount(band, minlength=int(1 / BAND) + 1) for band in bands]
        tallies = []
        for pairs, band, count in zip(sides, bands, counts, strict=True):
            weight = np.min(counts, axis=0)[band] / count[band]
            sums = c.tally(pairs, weight, weight * pairs.score, weight * pairs.score**2, genuine=True)
            tallies.append(Tally(sums.by_subject[:, 1:]))
        rows.append({"scores": "genuine"} | subset.names | {"subset": REWEIGHTED} | gap(*tallies))
    return pd.DataFrame(rows)


def every_gap(c: Comparisons, hair: pd.DataFrame, subsets: list[Subset]) -> pd.DataFrame:
    return pd.concat([subset_gaps(c, subsets), reweighted_genuine_gaps(c, hair, subsets)], ignore_index=True)
