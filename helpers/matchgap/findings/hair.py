"""Sentences about hairstyle and balancing."""

from typing import Any

import numpy as np
import pandas as pd

from matchgap.formatting import counted, fixed, interval, listed, p_equals
from matchgap.inference import ALPHA


def pair_types(table: pd.DataFrame) -> str:
    """Whether mixed impostor pairs are the least alike, as the paper found."""
    sentences = []
    for trait, rows in table[table.scores == "impostor"].dropna(subset="mean").groupby("trait", sort=False):
        least = rows.loc[(rows["mean"] * np.where(rows.higher_is_match, 1, -1)).idxmin()]
        sentences.append(f"“{least.pair_type}” for {trait}")
    return f"On average, the least alike impostor pairs are {listed(sentences)}." if sentences else ""


def _change(row: Any) -> str:
    if np.isnan(row.low) or np.isnan(row.before_low):
        return "there are too few pairs to judge"
    holds_zero, holds_before = row.low <= 0 <= row.high, row.low <= row.before <= row.high
    if row.before_low <= 0 <= row.before_high:
        return "there is no clear gap before or after" if holds_zero else "a clear gap appears only afterwards"
    if holds_zero:
        return "too uncertain to say whether it changes" if holds_before else "it shrinks, and no clear gap is left"
    if holds_before:
        return "it remains, with no clear change"
    if row.dprime * row.before < 0:
        return "it changes sides"
    return "it grows" if abs(row.dprime) > abs(row.before) else "it shrinks but does not close"


def _name(row: Any, table: pd.DataFrame) -> str:
    return f"The {row.scores} gap" + (f" of {row.group_a} against {row.group_b}" * (table.group_a.nunique() > 1))


def balancing(table: pd.DataFrame) -> str:
    return " ".join(
        f"{_name(row, table)} goes from {fixed(row.before)} to {interval(row.dprime, row, fixed)}: {_change(row)}."
        if np.isfinite(row.dprime)
        else f"{_name(row, table)} cannot be measured after balancing: too few pairs are left."
        for row in table.itertuples()
    )


def against_random(table: pd.DataFrame) -> str:
    sentences = []
    for row in table.dropna(subset="p").itertuples():
        side = "unusually high" if row.dprime > row.mean else "unusually low"
        among = f"among {counted(row.subsets, 'random subset')} ({p_equals(row.p)})"
        sentences.append(f"{_name(row, table)} is {side if row.p < ALPHA else 'not unusual'} {among}.")
    return " ".join(sentences)
