"""Scatter plots and images."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from matchgap.plots.style import BY_MATCHER, WIDTH, Colours, facets, hues, legend, share_by_matcher, share_limits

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
        ax.set(xlabel="quality of the pair's poorer sample", ylabel=f"genuine {part.unit.iloc[0]}")
    share_limits([ax for ax, _ in panels], "x")
    share_by_matcher(panels, "y")
    legend(figure, colours, threshold="--")
    return figure


def average_masks(table: pd.DataFrame, colours: Colours) -> Figure:
    figure, panels = facets(table, ["dataset", "label"], height=2.4)
    for ax, part in panels:
        row = part.iloc[0]
        image = ax.imshow(row.average, cmap="Greys", vmin=0, vmax=1, interpolation="none")
        ax.set(xticks=[], yticks=[], xlabel=f"{row.images:,} images")
        ax.spines[:].set_visible(True)
    axes = [ax for ax, _ in panels]
    figure.colorbar(image, ax=axes, shrink=0.6, format=PercentFormatter(1), label="images with hair at the pixel")
    return figure


def samples(table: pd.DataFrame, colours: Colours) -> Figure:
    """A row of pictures for each `line`, with the outline of their hair masks if the table has them."""
    keys = [
        key for key in ("dataset", "matcher", "line") if key == "line" or table.get(key, table.line[:0]).nunique() > 1
    ]
    lines = list(table.groupby(keys, sort=False))
    across = max(3, *(len(line) for _, line in lines))
    height, width = np.max([picture.shape[:2] for picture in table.picture], axis=0)
    side = (WIDTH - 0.5) / max(across, 5)
    figure = Figure((max(0.5 + side * across, 7), 1 + len(lines) * (side * height / width + 0.3)), layout="constrained")
    for (key, line), axes in zip(lines, figure.subplots(len(lines), across, squeeze=False), strict=True):
        for ax in axes[len(line) :]:
            ax.set_axis_off()
        for ax, item in zip(axes, line.itertuples(), strict=False):
            ax.imshow(item.picture, cmap="grey", vmin=0, vmax=255)
            middle = np.array(item.picture.shape[:2]) / 2 - 0.5  # all at one scale
            ax.set(xlim=middle[1] + [-width / 2, width / 2], ylim=middle[0] + [height / 2, -height / 2])
            if "hair" in line and item.hair.any():
                ax.contour(item.hair, [0.5], colors="yellow", linewidths=0.8, extent=(0, width - 1, 0, height - 1))
            ax.set(xticks=[], yticks=[], xlabel=item.caption)
            ax.spines[:].set_visible(False)
        axes[0].set_ylabel("\n".join(key))
    return figure
