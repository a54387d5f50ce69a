"""Tidy results rearranged for reading, in the papers' own shapes where they have one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from matchgap.formatting import MISSING, figures, fixed, interval, p_value, percent, points, threshold
from matchgap.inference import ALPHA

Cells = dict[str, Callable[[Any], object]]


def wide(table: pd.DataFrame, rows: list[str], columns: list[str], cells: Cells) -> pd.DataFrame:
    """One block of `cells` for each value of `columns`, everything in the order in which it first appears."""
    if "group_a" in table:
        table = table.assign(comparison=table.group_a + " − " + table.group_b)
    blocks: dict[tuple, dict[tuple, str]] = {}
    for row in table.itertuples():
        line = blocks.setdefault(tuple(getattr(row, name) for name in rows), {})
        for label, cell in cells.items():
            value = cell(row)
            text = f"{value:,}" if isinstance(value, int | np.integer) else str(value)
            line[*(getattr(row, name) for name in columns), label] = text
    header = {key: None for line in blocks.values() for key in line}
    lines = [[line.get(key, MISSING) for key in header] for line in blocks.values()]
    labels = pd.Index([key[:-1] if "" in cells else key for key in header])
    return pd.DataFrame(lines, _flat(pd.Index(list(blocks))), _flat(labels))


def _flat(labels: pd.Index) -> pd.Index:
    return labels.get_level_values(0) if labels.nlevels == 1 else labels


def _rejected(p: float) -> str:
    return "undefined" if np.isnan(p) else "Yes" if p < ALPHA else "No"


def _plus_minus(row: Any) -> str:
    return f"{fixed(100 * row.mean)} (±{fixed(100 * row.sd)})"


def group_sizes(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {"subjects": lambda r: r.subjects, "share": lambda r: f"{r.share:.0%}"}
    return wide(table, ["group"], ["dataset"], cells | {"samples": lambda r: r.samples})


def pair_counts(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {"genuine pairs": lambda r: r.genuine, "impostor pairs": lambda r: r.impostor}
    failed: Cells = {"failed pairs": lambda r: r.failed_genuine + r.failed_impostor}
    return wide(table, ["dataset", "group"], ["matcher"], cells | failed)


def thresholds(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {
        "threshold": lambda r: threshold(r.threshold),
        "a match is": lambda r: "at or above" if r.higher_is_match else "at or below",
        "target FMR": lambda r: "none" if np.isnan(r.target_fmr) else percent(r.target_fmr),
        "FMR reached": lambda r: percent(r.fmr),
        "false matches": lambda r: r.false_matches,
    }
    return wide(table, ["dataset", "matcher"], [], cells)


def dprime_gaps(table: pd.DataFrame) -> pd.DataFrame:
    return wide(table, ["dataset", "comparison"], ["matcher", "scores"], {"": lambda r: interval(r.dprime, r, fixed)})


def equal_error_rates(table: pd.DataFrame) -> pd.DataFrame:
    return wide(table, ["dataset", "group"], ["matcher"], {"": lambda r: interval(r.rate, r, percent)})


def rates(table: pd.DataFrame) -> pd.DataFrame:
    trials = "searches" if "searches" in table else "comparisons"
    cells: Cells = {
        "rate": lambda r: interval(r.rate, r, percent),
        "errors": lambda r: f"{r.errors:,} of {getattr(r, trials):,}",
    }
    return wide(table[~table.marginal], ["dataset", "matcher", "group"], ["metric"], cells)


def true_match_rates(table: pd.DataFrame) -> pd.DataFrame:
    fnmr = table[table.metric == "FNMR"]
    flipped = fnmr.assign(rate=1 - fnmr.rate, low=1 - fnmr.high, high=1 - fnmr.low)
    cells: Cells = {"": lambda r: interval(r.rate, r, lambda rate: fixed(100 * rate))}
    return wide(flipped, ["dataset", "group"], ["matcher"], cells)


def tests(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {
        "difference, points": lambda r: interval(r.difference, r, points),
        "Holm's p": lambda r: p_value(r.p_holm) + (" *" if r.p_holm < ALPHA else ""),
    }
    return wide(table, ["dataset", "matcher", "comparison"], ["metric"], cells)


def bootstrap_tmr(table: pd.DataFrame) -> pd.DataFrame:
    """Godbole et al., Table 2."""
    counts = table.drop_duplicates(["dataset", "group"]).assign(matcher="genuine comparisons")
    return wide(table, ["group"], ["dataset", "matcher"], {"": _plus_minus}).join(
        wide(counts, ["group"], ["dataset", "matcher"], {"": lambda r: round(r.comparisons)})
    )[list(dict.fromkeys(table.dataset))]


def welch_tests(table: pd.DataFrame) -> pd.DataFrame:
    """Godbole et al., Tables 3 and 4."""
    cells: Cells = {"|Z|": lambda r: fixed(abs(r.z)), "ν": lambda r: fixed(r.freedom)}
    return wide(table, ["dataset", "comparison"], ["matcher"], cells | {"rejected?": lambda r: _rejected(r.p)})


def anova(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {
        "F": lambda r: fixed(r.f),
        "degrees of freedom": lambda r: f"{r.freedom_between}, {r.freedom_within}",
        "rejected?": lambda r: _rejected(r.p),
    }
    return wide(table, ["dataset"], ["matcher"], cells)


def side_by_side(table: pd.DataFrame) -> pd.DataFrame:
    return wide(table, ["dataset", "matcher", "comparison"], ["metric", "test"], {"": lambda r: p_value(r.p)})


def fpir_by_repeat(table: pd.DataFrame) -> pd.DataFrame:
    """Godbole et al., Table 5."""
    return wide(table, ["group"], ["dataset", "matcher"], {"": _plus_minus})


def mean_quality(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {
        "mean quality": lambda r: interval(r.mean, r, figures),
        "without a score": lambda r: r.unscored,
    }
    return wide(table, ["group"], ["dataset"], cells)


def worst_pairs(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {
        "group": lambda r: r.group,
        "score": lambda r: figures(r.score),
        "matched?": lambda r: "No" if r.error else "Yes",
        "quality of the two": lambda r: f"{figures(r.quality)}, {figures(r.other_quality)}",
        "pairs as poor or poorer": lambda r: percent(r.quality_rank),
    }
    if "sample_a" in table:
        cells["samples"] = lambda r: f"{r.sample_a}, {r.sample_b}"
    numbered = table.assign(number=table.groupby(["dataset", "matcher"]).cumcount() + 1)
    return wide(numbered, ["dataset", "matcher", "number"], [], cells)


def scores_to_change(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {
        "higher FNMR": lambda r: r.worse if r.equal_rates else "neither",
        "its errors": lambda r: f"{r.errors:,} of {r.pairs:,}",
        "for the bootstrap test": lambda r: fixed(r.bootstrap_test, 0),
        "for the subject-aware test": lambda r: r.subject_test,
        "for equal rates": lambda r: r.equal_rates,
    }
    return wide(table, ["dataset", "matcher", "comparison"], [], cells)


def adjusted_gaps(table: pd.DataFrame) -> pd.DataFrame:
    return tests(table.rename(columns={"model": "metric"}))


def prevalence(table: pd.DataFrame) -> pd.DataFrame:
    """Bhatta et al., Table 1."""
    table = table.assign(attribute=table.attribute.str.replace("_", " "))
    cells: Cells = {
        "yes": lambda r: r.flagged,
        "no": lambda r: r.images - r.flagged,
        "share": lambda r: interval(r.rate, r, percent),
    }
    if table.unknown.any():
        cells["unknown"] = lambda r: r.unknown
    return wide(table, ["attribute", "dataset"], ["group"], cells)


def fusion_rules(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(attribute=table.attribute.str.replace("_", " "))
    cells: Cells = {"": lambda r: f"{r.flagged:,} ({percent(r.rate)})"}
    return wide(table, ["dataset", "group"], ["attribute", "rules"], cells)


def pair_types(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {"": lambda r: interval(r.mean, r, lambda score: fixed(score, 3))}
    return wide(table, ["dataset", "within", "pair_type"], ["matcher", "scores"], cells)


def subset_sizes(table: pd.DataFrame) -> pd.DataFrame:
    cells: Cells = {
        "images": lambda r: r.images,
        "subjects": lambda r: r.subjects,
        "mean hair ratio": lambda r: percent(r.mean_hair_ratio),
    }
    return wide(table, ["dataset", "subset"], ["group"], cells)


def before_and_after(table: pd.DataFrame) -> pd.DataFrame:
    """Bhatta et al., Table 2, signed and with intervals."""
    cells: Cells = {
        "d′ before": lambda r: fixed(r.before, 3),
        "d′ after": lambda r: interval(r.dprime, r, lambda value: fixed(value, 3)),
        "change in |d′|": lambda r: f"{fixed(100 * (abs(r.dprime / r.before) - 1), 0)}%" if r.before else MISSING,
        "pairs after": lambda r: f"{r.pairs_a:,} and {r.pairs_b:,}",
    }
    return wide(table.sort_values("scores", kind="stable"), ["scores", "dataset", "comparison", "matcher"], [], cells)


def against_random(table: pd.DataFrame) -> pd.DataFrame:
    """Bhatta et al., Table 3, signed and with a p-value."""
    cells: Cells = {
        "d′ balanced": lambda r: fixed(r.dprime, 3),
        "random mean": lambda r: fixed(r.mean, 3),
        "random sd": lambda r: fixed(r.sd, 3),
        "p": lambda r: p_value(r.p),
    }
    return wide(table, ["dataset", "comparison", "matcher"], ["scores"], cells)
