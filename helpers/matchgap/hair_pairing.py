"""Pair images of two groups whose hair covers nearly the same pixels."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from matchgap.errors import InputError, did_you_mean
from matchgap.masks import Masks

MIN_IOU = 0.8
METHODS = ("paper", "optimal")
BLOCK = 128  # masks of nearly one area, which share a search radius


def match_hair(
    masks_a: ArrayLike | Masks, masks_b: ArrayLike | Masks, min_iou: float = MIN_IOU, method: str = "paper"
) -> pd.DataFrame:
    """Row numbers `a` and `b` of the pairs with `iou` above `min_iou`, no image twice, best first."""
    masks_a, masks_b = Masks.of(masks_a), Masks.of(masks_b)
    return choose_pairs(overlaps(masks_a, masks_b, min_iou), method, len(masks_a) >= len(masks_b))


def choose_pairs(candidates: pd.DataFrame, method: str, a_is_larger: bool) -> pd.DataFrame:
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. {did_you_mean(method, METHODS)}")
    ranked = candidates.sort_values(["iou", "a", "b"], ascending=[False, True, True], ignore_index=True)
    if method == "optimal":
        return ranked[_in_best_assignment(ranked)].reset_index(drop=True)
    # Each image of the larger side proposes to its best partner, who accepts the best proposal.
    proposer, partner = "ab" if a_is_larger else "ba"
    return ranked.drop_duplicates(proposer).drop_duplicates(partner, ignore_index=True)


def overlaps(masks_a: Masks, masks_b: Masks, min_iou: float) -> pd.DataFrame:
    """All pairs with IoU above `min_iou`. With areas A, B and Hamming distance H, IoU = (A+B−H)/(A+B+H)."""
    import faiss  # only when needed: beside torch it crashes on macOS

    if masks_a.shape != masks_b.shape:
        raise InputError(f"The masks differ in size: {masks_a.shape} and {masks_b.shape}.")
    if not 0 <= min_iou < 1:
        raise InputError(f"min_iou must be at least 0 and below 1, not {min_iou}.")
    area_a, area_b = masks_a.areas, masks_b.areas
    found = [pd.DataFrame({"a": np.empty(0, int), "b": np.empty(0, int), "iou": np.empty(0)})]
    by_area = np.argsort(area_a)[np.sum(area_a == 0) :]
    for start in range(0, len(by_area), BLOCK):
        rows = by_area[start : start + BLOCK]
        # IoU cannot exceed the ratio of the areas, which rules most pairs out unseen.
        near = np.flatnonzero((area_b >= min_iou * area_a[rows[0]]) & (min_iou * area_b <= area_a[rows[-1]]))
        if len(near) == 0:
            continue
        index = faiss.IndexBinaryFlat(8 * masks_b.bits.shape[1])
        index.add(masks_b.bits[near])
        radius = (area_a[rows[-1]] + area_b[near].max()) * (1 - min_iou) / (1 + min_iou)
        limits, distance, columns = index.range_search(masks_a.bits[rows], int(radius) + 2)
        a, b = np.repeat(rows, np.diff(limits).astype(int)), near[columns]
        total = area_a[a] + area_b[b]
        iou = (total - distance) / (total + distance)
        found.append(pd.DataFrame({"a": a, "b": b, "iou": iou})[iou > min_iou])
    return pd.concat(found, ignore_index=True)


def _in_best_assignment(candidates: pd.DataFrame) -> np.ndarray:
    """As many pairs as possible and, among those, the highest total IoU; solved one cluster at a time."""
    chosen = np.zeros(len(candidates), bool)
    if candidates.empty:
        return chosen
    a, b = candidates.a.to_numpy(), candidates.b.to_numpy() + candidates.a.max() + 1
    graph = coo_array((candidates.iou, (a, b)), shape=(b.max() + 1,) * 2)
    for _, cluster in candidates.groupby(connected_components(graph, directed=False)[1][a]):
        i, j = (pd.factorize(cluster[side])[0] for side in "ab")
        gain = np.zeros((i.max() + 1, j.max() + 1))
        gain[i, j] = min(gain.shape) + cluster.iou  # one more pair outweighs any sum of IoU
        partner = np.full(len(gain), -1)
        rows, columns = linear_sum_assignment(gain, maximize=True)
        partner[rows] = columns
        chosen[cluster.index] = partner[i] == j
    return chosen
