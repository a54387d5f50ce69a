"""From traits, such as quality or hair, to the terms that weighting makes equal between two groups.

Equal means alone would leave a gap wherever a trait's effect is not linear, or the groups differ in its spread.
So a number becomes a flexible curve. A genuine pair has terms of its own, which also say how its two samples differ.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from matchgap._plumbing.errors import InputError, NotApplicable, require_columns
from matchgap._plumbing.memory import remembered
from matchgap._plumbing.parallel import in_chunks
from matchgap.comparisons import Comparisons, Pairs, number_people
from matchgap.comparisons.groups import FLAGS, as_labels, column_names
from matchgap.comparisons.masks import Masks

Terms = dict[str, np.ndarray]  # each term's name, and its value for each sample or pair

HAIR = "hair"
NOTHING, ALL = "nothing", "all"
MOST_CATEGORIES = 50
SHAPES = 10  # principal components of the hair masks
GRID = 14  # regions along each side of a mask, over which its pixels are averaged first
AT_ONCE = 256  # masks, which are few enough to stay in the processor's cache


class Feature(ABC):
    """One measured thing. Most traits have one, and hair has several."""

    name: str
    known: np.ndarray  # for each sample

    @abstractmethod
    def of_samples(self, rows: np.ndarray) -> Terms: ...

    @abstractmethod
    def of_pairs(self, pairs: Pairs) -> Terms: ...

    def curves(self, terms: Terms) -> list[np.ndarray]:
        """Further columns for the model, which would mean nothing to a reader."""
        return []


class Number(Feature):
    def __init__(self, name: str, values: np.ndarray) -> None:
        self.name, self.values, self.known = name, values, ~np.isnan(values)

    def of_samples(self, rows: np.ndarray) -> Terms:
        return {self.name: self.values[rows]}

    def of_pairs(self, pairs: Pairs) -> Terms:
        a, b = self.values[pairs.a], self.values[pairs.b]
        return {f"{self.name}, lower": np.minimum(a, b), f"{self.name}, higher": np.maximum(a, b)}

    def curves(self, terms: Terms) -> list[np.ndarray]:
        """With the term itself, a quadratic spline whose knots divide the values into thirds."""
        columns = []
        for values in terms.values():
            knots = np.quantile(values, [1 / 3, 2 / 3])
            columns += [(values - values.mean()) ** 2, *(np.maximum(values - knot, 0) ** 2 for knot in knots)]
        if len(terms) == 2:
            lower, higher = terms.values()
            columns.append((higher - lower) ** 2)
        return columns


class Category(Feature):
    def __init__(self, name: str, labels: pd.Series) -> None:
        self.name = name
        self.codes, values = pd.factorize(labels, sort=True)
        self.known = self.codes >= 0
        if len(values) > MOST_CATEGORIES:
            raise InputError(
                f"The column '{name}' has {len(values):,} different labels, and at most {MOST_CATEGORIES} can be held "
                "equal. Merge some of them or, if they are meant as numbers, mend the cells that are not."
            )
        self.shown = {f"{name}: {value}": code for code, value in enumerate(values)}
        if list(values) == ["False", "True"]:
            self.shown = {name: 1}

    def of_samples(self, rows: np.ndarray) -> Terms:
        return {term: self.codes[rows] == code for term, code in self.shown.items()}

    def of_pairs(self, pairs: Pairs) -> Terms:
        terms: Terms = {}
        for term, code in self.shown.items():
            a, b = self.codes[pairs.a] == code, self.codes[pairs.b] == code
            terms |= {f"{term}, one of the two": a != b, f"{term}, both": a & b}
        return terms


class HairShape(Feature):
    """Where the hair lies, and for a pair how far its two masks agree."""

    name = "hair shape"

    def __init__(self, masks: Masks) -> None:
        self.masks, self.known = masks, ~np.isnan(masks.ratios)
        self.shapes = {f"{self.name} {number}": values for number, values in enumerate(_main_shapes(masks), 1)}

    def of_samples(self, rows: np.ndarray) -> Terms:
        return {term: values[rows] for term, values in self.shapes.items()}

    def of_pairs(self, pairs: Pairs) -> Terms:
        means = {term: (values[pairs.a] + values[pairs.b]) / 2 for term, values in self.shapes.items()}
        return means | {"hair IoU": _iou(self.masks, pairs)}

    def curves(self, terms: Terms) -> list[np.ndarray]:
        return [terms["hair IoU"] ** 2] if "hair IoU" in terms else []


@remembered
def _main_shapes(masks: Masks) -> list[np.ndarray]:
    """The principal components of the masks. Each has a value for every mask."""
    cover, known = _coverage(masks), ~np.isnan(masks.ratios)
    cover -= cover.mean(axis=0, where=known[:, None])
    cover[~known] = 0  # so that they count for nothing
    variances, directions = np.linalg.eigh(cover.T @ cover)
    main = directions[:, variances > 1e-9 * variances[-1]][:, ::-1][:, :SHAPES]
    return [cover @ direction for direction in main.T]


def _coverage(masks: Masks) -> np.ndarray:
    """For each mask, the share of each region that is hair."""
    down, across = (_region_means(size) for size in masks.shape)

    def of_some(part: slice) -> np.ndarray:
        return down.T @ (masks[part].pixels.astype(np.float32) @ across)

    return np.concatenate(in_chunks(of_some, len(masks), AT_ONCE), dtype=float).reshape(len(masks), -1)


def _region_means(size: int) -> np.ndarray:
    """The matrix that averages a line of pixels over each of its regions."""
    regions = min(GRID, size)
    in_region = np.eye(regions, dtype=np.float32)[np.arange(size) * regions // size]
    return in_region / in_region.sum(axis=0)


def _iou(masks: Masks, pairs: Pairs) -> np.ndarray:
    """The pixels that both masks cover, over those that either does. Two empty masks agree fully."""

    def shared_areas(part: slice) -> np.ndarray:
        return Masks(masks.bits[pairs.a[part]] & masks.bits[pairs.b[part]], masks.shape).areas

    both = np.concatenate(in_chunks(shared_areas, len(pairs), AT_ONCE))
    either = masks.areas[pairs.a] + masks.areas[pairs.b] - both
    return np.where(either > 0, both / np.maximum(either, 1), 1.0)


def masks_in_order(c: Comparisons, hair_masks: Any) -> Masks:
    """From masks in the order of the user's table, one for each row of `c.samples`."""
    masks = Masks.of(hair_masks)
    places = c.roster.places_in(len(masks), "hair masks")
    return masks if np.array_equal(places, np.arange(len(masks))) else masks[places]


def with_hair_ratio(samples: pd.DataFrame, masks: Masks | None) -> pd.DataFrame:
    if masks is None or "hair_ratio" in samples:
        return samples
    return samples.assign(hair_ratio=masks.ratios)


def as_numbers(column: pd.Series) -> pd.Series | None:
    """The column as floats, even if it is stored as text. None if it holds categories."""
    if pd.api.types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if not pd.api.types.is_numeric_dtype(column):
        labels = as_labels(column)
        column = pd.to_numeric(labels, errors="coerce")
        if column.count() < labels.count():
            return None
    if np.isinf(column).any():
        raise InputError(f"The column '{column.name}' has an infinite value. Leave a cell blank where it is unknown.")
    return column.astype(float)


def numbers_in(samples: pd.DataFrame, name: str, absent: str) -> np.ndarray:
    """A column that must hold numbers. `absent` is the message if there are none."""
    if name not in samples or samples[name].isna().all():
        raise NotApplicable(absent)
    numbers = as_numbers(samples[name])
    if numbers is None:
        raise InputError(f"The column '{name}' must hold numbers. Leave a cell blank where it is unknown.")
    return numbers.to_numpy()


def people_in(samples: pd.DataFrame) -> np.ndarray:
    """Each row's person, for a table that comes straight from the user."""
    require_columns(samples.columns, ["subject"])
    person = number_people(samples)
    if np.any(person < 0):
        raise InputError(f"Data row {person.argmin() + 1} does not say whose sample it is.")
    return person


def flags(column: pd.Series) -> np.ndarray:
    """1 for yes, 0 for no, and NaN where the answer is unknown."""
    words = as_labels(column).str.casefold()
    values = words.map(FLAGS).astype(float)
    unread = words[values.isna()].dropna()
    if len(unread):
        raise InputError(f"The column '{column.name}' must hold true or false, not '{unread.iloc[0]}'.")
    return values.to_numpy(dtype=float, na_value=np.nan)


def as_feature(column: pd.Series) -> Feature:
    numbers = as_numbers(column)
    if numbers is None:
        return Category(str(column.name), as_labels(column))
    return Number(str(column.name), numbers.to_numpy())


def read_traits(c: Comparisons, traits: str | Sequence[str], hair_masks: Any = None) -> dict[str, list[Feature]]:
    """The features of each trait."""
    masks = None if hair_masks is None else masks_in_order(c, hair_masks)
    samples = with_hair_ratio(c.samples, masks)
    features: dict[str, list[Feature]] = {}
    for name in column_names(traits, "traits"):
        if name in (NOTHING, ALL):
            raise InputError(f"A trait cannot be called '{name}', which has its own meaning. Rename the column.")
        if name == HAIR and (masks is not None or HAIR not in samples):
            features[name] = _hair_features(samples, masks)
        else:
            require_columns(samples.columns, [name])
            features[name] = [as_feature(samples[name])]
        if not features[name][0].known.any():
            raise NotApplicable(f"The column '{name}' is blank for every sample.")
    return features


def _hair_features(samples: pd.DataFrame, masks: Masks | None) -> list[Feature]:
    columns = [name for name in ("hair_ratio", "bald", "facial_hair") if name in samples]
    features: list[Feature] = [as_feature(samples[name]) for name in columns if samples[name].notna().any()]
    if masks is not None and np.isfinite(masks.ratios).any():
        features.append(HairShape(masks))
    if not features:
        raise NotApplicable(f'The trait "{HAIR}" needs hair_masks, or a column hair_ratio, bald or facial_hair.')
    return features
