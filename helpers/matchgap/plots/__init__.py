"""Draw tidy tables. Every function takes a table and the study's colours, and returns a figure."""

from matchgap.plots.curves import curves, distributions, random_subsets
from matchgap.plots.estimates import group_sizes, intervals, ratios
from matchgap.plots.pictures import average_masks, quality_scatter, samples, tsne

__all__ = [
    "average_masks",
    "curves",
    "distributions",
    "group_sizes",
    "intervals",
    "quality_scatter",
    "random_subsets",
    "ratios",
    "samples",
    "tsne",
]
