"""Scatter plots and images."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from matchgap.plots.style import BY_MATCHER, Colours, facets, hues, legend, share_by_matcher, share_limits

MOST_DOTS = 1500


def tsne(table: pd.DataFrame, colours: Colours) -> Figure:
    figure, panels = facets(table, BY_MATCHER, height=2.9, projection="3d")
    colours = hues(table.group, colours)
    for ax, part in panels:
        ax.scatter(part.x, part.y, zs=part.z, c=[colours[group] for group in part.group], s=6, linewidth=0)
        ax.set(xticklabels=[], yticklabels=[], zticklabels=[])  # t-SNE's axes have no units
    legend(figure, colours)
    return figure


def quality_scatter(table: pd.DataFrame, colours: Colours) -> Figure:
    """Genuine scores against quality, on a random sample of pairs if there are many."""
    figure, panels = facets(table, BY_MATCHER)
    colours = hues(table.group, colours)
    for ax, part in panels:
        dots = part.sample(min(len(part), MOST_DOTS), random_state=0)
        tint = [colours[group] for group in dots.group]
        ax.scatter(dots.quality, dots.score, c=tint, s=9, alpha=0.7, linewidth=0, rasterized=True)
        ax.axhline(part.threshold.iloc[0], color="0.3", linestyle="--", linewidth=1)
        ax.set(xlabel="quality of the pair's poorer sample", ylabel="genuine score")
    share_limits([ax for ax, _ in panels], "x")
    share_by_matcher(panels, "y")
    legend(figure, colours, threshold="--")
    return figure


def average_masks(table: pd.DataFrame, colours: Colours) -> Figure:
    figure, panels = facets(table, ["dataset", "label"], height=2.1)
    for ax, part in panels:
        row = part.iloc[0]
        image = ax.imshow(row.average, cmap="Greys", vmin=0, vmax=1, interpolation="none")
        ax.set(xticks=[], yticks=[], xlabel=f"{row.images:,} images")
        ax.spines[:].set_visible(True)
    axes = [ax for ax, _ in panels]
    figure.colorbar(image, ax=axes, shrink=0.6, format=PercentFormatter(1), label="images with hair at the pixel")
    return figure
