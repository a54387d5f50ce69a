"""Balance two groups on hairstyle step by step, and compare the result with random subsets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from matchgap.comparisons import Comparisons
from matchgap.comparisons.pairs import spans
from matchgap.dprime import dprime, gap, moment_sources
from matchgap.errors import NotApplicable
from matchgap.groups import Groups
from matchgap.hair_pairing import MIN_IOU, choose_pairs, overlaps
from matchgap.masks import Masks
from matchgap.parallel import parallel_map

SUBSETS = 1000
DROPS = {"bald": "no bald", "facial_hair": "no facial hair"}
PAIRINGS = {"paper": "balanced", "optimal": "balanced, optimal"}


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


def balance(hair: pd.DataFrame, masks: Masks | None, groups: Groups, across: str) -> list[Subset]:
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
            for method, name in PAIRINGS.items():
                pairs = choose_pairs(candidates, method, len(rows_a) >= len(rows_b))
                subsets.append(Subset(name, a, b, np.sort(rows_a[pairs.a]), np.sort(rows_b[pairs.b])))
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


def draw_alike(subject: np.ndarray, pool: np.ndarray, model: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random rows of `pool` with as many subjects as `model`, and the same images per subject."""
    _, starts, available = np.unique(subject[pool], return_index=True, return_counts=True)
    wanted = np.sort(np.unique(subject[model], return_counts=True)[1])[::-1]
    queue, chosen = rng.permutation(len(starts)), []
    # Largest first: whoever can fill a large place could also fill a small one, so this never runs out.
    for images in np.unique(wanted)[::-1]:
        taken = np.flatnonzero(available[queue] >= images)
        taken = rng.choice(taken, np.sum(wanted == images), replace=False)
        chosen.append(queue[taken])
        queue = np.delete(queue, taken)
    people = np.concatenate(chosen)
    rows = pool[spans(starts[people], starts[people] + available[people])]
    shuffled = rows[np.argsort(np.repeat(np.arange(len(people)), available[people]) + rng.random(len(rows)))]
    first = np.cumsum(available[people]) - available[people]
    return np.sort(shuffled[spans(first, first + wanted)])


def random_gaps(c: Comparisons, groups: Groups, subset: Subset, count: int = SUBSETS, seed: int = 0) -> pd.DataFrame:
    """The gaps in `count` random subsets of the two whole groups, each shaped like `subset`."""
    if len(subset.rows_a) == 0:
        raise NotApplicable("Balancing leaves no images.")

    def draw(rng: np.random.Generator) -> list[float]:
        a, b = (draw_alike(c.subject, groups.cells[name], rows, rng) for name, rows in subset.sides.items())
        with np.errstate(divide="ignore", invalid="ignore"):
            genuine = dprime(c.genuine_moments(a).total, c.genuine_moments(b).total)
            return [float(genuine), float(dprime(c.impostor_totals(a), c.impostor_totals(b)))]

    gaps = pd.DataFrame(parallel_map(draw, np.random.default_rng(seed).spawn(count)), columns=["genuine", "impostor"])
    table = gaps.melt(var_name="scores", value_name="random").assign(**subset.names)
    return table.merge(subset_gaps(c, [subset])[["scores", "dprime"]])


def against_random(gaps: pd.DataFrame) -> pd.DataFrame:
    """Table 3, from `random_gaps`, with a two-sided empirical p-value on the signed gap."""
    rows = []
    for (kind, a, b), part in gaps.groupby(["scores", "group_a", "group_b"], sort=False):
        random, balanced = part.random.dropna(), part.dprime.iloc[0]
        tail = min((random <= balanced).sum(), (random >= balanced).sum())
        p = min(1, 2 * (tail + 1) / (len(random) + 1)) if np.isfinite(balanced) else np.nan
        spread = random.mean(), random.std(), random.abs().mean(), random.abs().std()
        rows.append((kind, a, b, balanced, len(random), *spread, p))
    columns = [
        "scores",
        "group_a",
        "group_b",
        "dprime",
        "subsets",
        "mean",
        "sd",
        "absolute_mean",
        "absolute_sd",
        "p",
    ]
    return pd.DataFrame(rows, columns=columns)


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
