"""Put listed pairs in one order, each once, so that the order of a file never matters."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from matchgap._plumbing.errors import InputError
from matchgap._plumbing.parallel import in_chunks, parallel_map
from matchgap.comparisons.pairs import Pairs

CHUNK = 2**17


def pair_key(person: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Orders impostor pairs before those of one person, and each kind by its rows."""
    return ((person[a] == person[b]) * len(person) + np.minimum(a, b)) * len(person) + np.maximum(a, b)


def each_once(pairs: Pairs, person: np.ndarray, sign: int) -> Pairs:
    """Each unordered pair once, in order, and no sample with itself. The two directions are averaged."""
    order = _pair_order(pairs, person)

    def next_pair_from(place: int) -> int:
        """Chunks start there, so that all the lines of one pair are in one chunk."""
        while 0 < place < len(order):
            before, here = order[place - 1], order[place]
            if {pairs.a[before], pairs.b[before]} != {pairs.a[here], pairs.b[here]}:
                break
            place += 1
        return place

    starts = sorted({*map(next_pair_from, range(0, len(order), CHUNK)), len(order)})
    chunks = [order[start:stop] for start, stop in pairwise(starts)]
    return gathered(parallel_map(lambda lines: _merged(pairs[lines], lines, sign), chunks), len(pairs))


def gathered(parts: Iterable[Pairs], most: int) -> Pairs:
    """The parts end to end. Unlike `Pairs.joined`, this holds one part at a time, and keeps the rows in 32 bits."""
    columns, size = [np.empty(most, kind) for kind in (np.int32, np.int32, float)], 0
    for part in parts:
        for column, values in zip(columns, (part.a, part.b, part.score), strict=True):
            column[size : size + len(part)] = values
        size += len(part)
    for column in columns:
        column.resize(size, refcheck=False)  # gives back the room that was not needed
    return Pairs(*columns)


def _merged(pairs: Pairs, lines: np.ndarray, sign: int) -> Pairs:
    """One score for each pair, from neighbouring `lines` of the list."""
    is_forward = pairs.a < pairs.b
    a, b, score = np.minimum(pairs.a, pairs.b), np.maximum(pairs.a, pairs.b), pairs.score
    is_first = np.append(True, (a[1:] != a[:-1]) | (b[1:] != b[:-1]))
    if not is_first.all():
        pair = np.cumsum(is_first) - 1
        by_direction = np.full((2, pair[-1] + 1), np.nan)
        is_given = np.zeros(by_direction.shape, bool)
        place = is_forward.astype(int), pair
        is_earliest = ~pd.Series(2 * pair + is_forward).duplicated().to_numpy()
        by_direction[place[0][is_earliest], pair[is_earliest]] = score[is_earliest]
        is_given[place] = True
        earliest = by_direction[place]
        differs = (earliest != score) & ~(np.isnan(earliest) & np.isnan(score)) & (a != b)
        if differs.any():
            raise InputError(f"Data row {lines[differs].min() + 1} repeats an earlier pair with another score.")
        a, b, score = a[is_first], b[is_first], by_direction.mean(axis=0, where=is_given)
    return Pairs(a, b, sign * score)[a != b]


def _pair_order(pairs: Pairs, person: np.ndarray) -> np.ndarray:
    """Sorting keys that carry their position in their low bits is several times as fast as argsort."""
    key, shift = np.empty(len(pairs), np.int64), len(pairs).bit_length()
    fits = 2 * len(person) ** 2 << shift < 2**63

    def fill(part: slice) -> None:
        pair = pair_key(person, pairs.a[part], pairs.b[part])
        key[part] = pair << shift | np.arange(part.start, part.stop) if fits else pair

    in_chunks(fill, len(pairs))
    if not fits:
        return np.argsort(key, kind="stable")
    key.sort()
    return np.bitwise_and(key, 2**shift - 1, out=key)
