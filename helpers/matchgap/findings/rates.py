"""Sentences about error rates and the tests between groups."""

from typing import Any

import numpy as np
import pandas as pd

from matchgap.formatting import counted, listed, p_equals, percent, points, ratio, threshold
from matchgap.jackknife import ALPHA

MOST_NAMED = 4


def higher_first(row: Any) -> tuple[str, str, str]:
    """The group with the higher rate, the other, and the gap with its interval."""
    sign = 1 if row.difference >= 0 else -1
    low, high = sorted([sign * row.low, sign * row.high])
    higher, lower = (row.group_a, row.group_b)[::sign]
    return higher, lower, f"{points(sign * row.difference)} points ({points(low)} to {points(high)})"


def verdicts(table: pd.DataFrame) -> str:
    return " ".join(_verdict(str(metric), tests) for metric, tests in table.groupby("metric", sort=False))


def _times_as_high(row: Any) -> str:
    if row.ratio < 1:
        with np.errstate(divide="ignore"):
            inverse = 1 / np.array([row.ratio, row.ratio_high, row.ratio_low])
        return f"{row.group_b} over {row.group_a} is " + ratio(pd.Series(inverse, ["ratio", "ratio_low", "ratio_high"]))
    return "neither group has an error" if np.isnan(row.ratio) else f"{row.group_a} over {row.group_b} is {ratio(row)}"


def _verdict(metric: str, tests: pd.DataFrame) -> str:
    tests = tests.dropna(subset="p")
    if tests.empty:
        return f"{metric} cannot be compared, for lack of data."
    if len(tests) == 1:
        row = tests.iloc[0]
        return f"{metric}: {row.verdict}; {_times_as_high(row)}, {p_equals(row.p_holm)}."
    parts = []
    for verdict, rows in tests.groupby("verdict"):
        gaps = listed("{} than {}".format(*higher_first(row)) for row in rows.head(MOST_NAMED).itertuples())
        named = f" (higher for {gaps}{', among others' * (len(rows) > MOST_NAMED)})" * (verdict == "differs")
        parts.append(f"{verdict} in {len(rows)}{named}")
    return f"{metric}, of {len(tests)} comparisons: {'; '.join(parts)}."


def overall(table: pd.DataFrame) -> str:
    """Empty for two groups, where it is the pairwise test again."""
    return " ".join(
        f"{row.metric} {'differs' if row.p < ALPHA else 'does not clearly differ'} "
        f"among the {row.groups} groups ({p_equals(row.p)})."
        for row in table[table.groups > 2].itertuples()
    )


def rejections(table: pd.DataFrame) -> str:
    """How often each test sees a difference in FNMR."""
    tests = table[table.metric == "FNMR"].dropna(subset="p").groupby("test", sort=False).p
    counts = [f"{(p < ALPHA).sum()} of {len(p)} by the {test}" for test, p in tests]
    return f"FNMR comparisons with p under {ALPHA}: {listed(counts)}." if counts else ""


def protocol(table: pd.DataFrame) -> str:
    """The size and threshold of the searches, from a table of identification rates."""
    cells = table[~table.marginal & (table.metric == "FNIR")]
    smallest, first = cells.loc[cells.available_subjects.idxmin()], cells[cells.searches > 0].iloc[0]
    sizes = " to ".join(f"{size:,}" for size in sorted({cells.gallery_size.min(), cells.gallery_size.max()}))
    aimed = f"set on {first.group} for an FNIR of 10% ({percent(first.rate)} reached)"
    left_out = cells.group[cells.available_subjects.isna()]
    return (
        f"Each group draws {counted(smallest.available_subjects, 'subject')}, as many as {smallest.group} has, "
        f"against a gallery of {sizes}. "
        f"The threshold is {threshold(first.threshold)}, {'fixed by the study' if first.fixed_threshold else aimed}."
    ) + (f" Too small to take part: {listed(left_out)}." if len(left_out) else "")
