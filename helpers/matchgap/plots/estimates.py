"""Counts, and estimates with their intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from matchgap.plots.style import BY_MATCHER, GROUP_COLOURS, Colours, facets, hues, legend, rate_axis, share_limits


def group_sizes(table: pd.DataFrame, colours: Colours) -> Figure:
    figure, panels = facets(table, ["dataset"], height=0.7 + 0.25 * table.group.nunique())
    for ax, part in panels:
        bars = ax.barh(range(len(part)), part.subjects, color=[colours[group] for group in part.group])
        ax.bar_label(bars, [f"{count:,}" for count in part.subjects], padding=3)
        ax.set_yticks(range(len(part)), part.group)
        ax.set(xlabel="subjects", xlim=(0, 1.3 * table.subjects.max()), ylim=(len(part) - 0.4, -0.6))
        ax.grid(False)
    return figure


def intervals(
    table: pd.DataFrame,
    colours: Colours,
    value: str,
    label: str,
    rows: Sequence[str],
    hue: str = "group",
    by: Sequence[str] = BY_MATCHER,
) -> Figure:
    """A dot and its interval for each row and hue. Rates get a log axis, and gaps a line at zero."""
    if "group_a" in table:
        table = table.assign(comparison=table.group_a + (" / " if value == "ratio" else " − ") + table.group_b)
    if value == "difference":
        table = table.assign(
            **{column: 100 * table[column] for column in table.columns.intersection([value, "low", "high", "planted"])}
        )
    named = [column for column in rows if table[column].nunique() > 1 or column == rows[-1]]
    crowded = hue == "group" and table.group.nunique() > len(GROUP_COLOURS)  # too many to tell by colour
    named = [*(column for column in named if table[column].nunique() > 1), "group"] if crowded else named
    table = table.assign(row=table[named].astype(str).agg("\n".join, axis=1))
    names, colours = list(dict.fromkeys(table.row)), hues(table[hue], colours)
    row_height = max(0.17 * len(named), 0.11 * len(colours) * (not crowded)) + 0.1
    figure, panels = facets(table, by, height=1.1 + len(names) * row_height)
    for ax, part in panels:
        for number, (name, colour) in enumerate(colours.items()):
            dots = part[part[hue] == name]
            y = np.array([names.index(row) for row in dots.row]) + 0.7 * ((number + 0.5) / len(colours) - 0.5)
            y = y.round() if crowded else y
            ax.hlines(y, dots.low, dots.high, color=colour, linewidth=1.4)
            if "planted" in dots:
                ax.plot(dots.planted, y, "k|", markersize=11, markeredgewidth=1.5)
            for at in y[dots[value].isna()]:
                box = {"color": "white", "pad": 0}
                ax.text(
                    0.02,
                    at,
                    "no estimate",
                    color=colour,
                    size=7,
                    va="center",
                    transform=ax.get_yaxis_transform(),
                    bbox=box,
                )
            ax.plot(dots[value], y, "o", color=colour, markersize=4.5)
        ax.set_yticks(range(len(names)), names)
        ax.tick_params(axis="y", length=0, labelleft=ax.get_subplotspec().is_first_col())  # type: ignore
        ax.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
        ax.grid(False, axis="y")
        for row in range(1, len(names), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=0, linewidth=0)
        if value == "rate":
            rate_axis(ax, "x", part, value)
        else:
            ax.locator_params("x", nbins=5)
            ax.axvline(1 if value == "ratio" else 0, color="0.3", linewidth=0.8)
    if value != "rate":
        share_limits([ax for ax, _ in panels], "x")
    if not crowded:
        legend(figure, colours, **({"the planted gap": "|"} if "planted" in table else {}))
    return figure


def ratios(table: pd.DataFrame, colours: Colours) -> Figure:
    """Ratios of rates on a log axis, over a band that marks the margin. An unbounded interval runs off the edge."""
    drawn = table.assign(low=table.ratio_low.clip(1e-3, 1e3), high=table.ratio_high.clip(1e-3, 1e3))
    figure = intervals(drawn, {}, "ratio", "ratio (band: margin)", ["comparison"], "metric")
    values = np.append(table[["ratio", "ratio_low", "ratio_high"]], 1.5 * table.margin)
    reach = min(np.exp(np.abs(np.log(values[(values > 0) & np.isfinite(values)])).max()) * 1.1, 30)
    ticks = [0.1, 1, 10] if reach > 10 else [0.25, 1, 4] if reach > 4 else [0.5, 1, 2] if reach > 2 else [2 / 3, 1, 1.5]
    for ax in figure.axes:
        ax.axvspan(1 / table.margin.iloc[0], table.margin.iloc[0], color="0.8", alpha=0.6, zorder=0.5, linewidth=0)
        ax.set(xlim=(1 / reach, reach), xscale="log")
        ax.set_xticks(ticks, [f"{tick:.2g}" for tick in ticks])
        ax.set_xticks([], minor=True)
    return figure
