"""Sentences about error rates and the tests between groups."""

from typing import Any

import pandas as pd

from matchgap.formatting import counted, listed, p_equals, percent, points, threshold
from matchgap.inference import ALPHA


def higher_first(row: Any) -> tuple[str, str, str]:
    """The group with the higher rate, the other, and the gap with its interval."""
    sign = 1 if row.difference >= 0 else -1
    low, high = sorted([sign * row.low, sign * row.high])
    higher, lower = (row.group_a, row.group_b)[::sign]
    return higher, lower, f"{points(sign * row.difference)} points ({points(low)} to {points(high)})"


def verdicts(table: pd.DataFrame) -> str:
    return " ".join(_verdict(str(metric), tests) for metric, tests in table.groupby("metric", sort=False))


def _verdict(metric: str, tests: pd.DataFrame) -> str:
    tests = tests.dropna(subset="p")
    if tests.empty:
        return f"{metric} cannot be compared, for lack of data."
    clear = tests[tests.p_holm < ALPHA]
    if len(tests) == 1:
        row = tests.iloc[0]
        higher, lower, gap = higher_first(row)
        if len(clear):
            return f"{metric} is higher for {higher} than for {lower}, by {gap}, {p_equals(row.p_holm)}."
        return f"{metric} shows no clear difference: {higher} minus {lower} is {gap}, {p_equals(row.p_holm)}."
    if clear.empty:
        reach = points(max(-tests.low.min(), tests.high.max()))
        return f"{metric} shows no clear difference in {len(tests)} comparisons; the intervals reach {reach} points."
    gaps = listed("{} than {}".format(*higher_first(row)) for row in clear.itertuples())
    return f"{metric} differs in {len(clear)} of {len(tests)} comparisons: it is higher for {gaps}."


def rejections(table: pd.DataFrame) -> str:
    """How often each test sees a difference in FNMR."""
    tests = table[table.metric == "FNMR"].dropna(subset="p").groupby("test", sort=False).p
    counts = [f"{(p < ALPHA).sum()} of {len(p)} by the {test}" for test, p in tests]
    return f"FNMR comparisons with p under {ALPHA}: {listed(counts)}." if counts else ""


def protocol(table: pd.DataFrame) -> str:
    """The size and threshold of the searches, from a table of identification rates."""
    cells = table[~table.marginal]
    sizes = [f"{size:,}" for size in sorted({cells.gallery_size.min(), cells.gallery_size.max()})]
    first = cells[(cells.metric == "FNIR") & (cells.searches > 0)].iloc[0]
    origin = "fixed by the study" if first.fixed_threshold else f"set on {first.group} for an FNIR of 10%"
    reached = "" if first.fixed_threshold else f" ({percent(first.rate)} reached)"
    return (
        f"Up to {counted(cells.groupby('group').searches.sum().max(), 'search', 'searches')} a group over all repeats, "
        f"against {' to '.join(sizes)} identities. The threshold is {threshold(first.threshold)}, {origin}{reached}."
    )
