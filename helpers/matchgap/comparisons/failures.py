"""Failures in disguise: codes that stand among the scores, and samples for which the matcher wrote no line."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from matchgap._plumbing.errors import InputError
from matchgap.comparisons.groups import as_labels
from matchgap.comparisons.pairs import Pairs, pair_count, spans
from matchgap.comparisons.roster import Roster

FEWEST_VALUES = 10  # with fewer distinct scores, none can be said to stand apart
FEWEST_PAIRS = 10  # that a sample must have for it to mean something that all have one score
MOST_MISSING = 0.25  # if more of the subjects' samples have no line, the list was probably made for a part of them


def without_failure_codes(
    pairs: Pairs, subject: np.ndarray, failure_scores: Sequence[float] | None, sign: int
) -> Pairs:
    """With NaN for each of the `failure_scores`. If those are None, the scores are searched for such codes."""
    if failure_scores is None:
        is_genuine = subject[pairs.a] == subject[pairs.b] if _may_hold_codes(pairs.score) else None
        codes = [] if is_genuine is None else _find_codes(pairs, is_genuine, sign)
    else:
        codes = checked_codes(failure_scores)
    return Pairs(pairs.a, pairs.b, blanked(pairs.score, codes))


def checked_codes(failure_scores: Sequence[float]) -> list[float]:
    codes = np.atleast_1d(failure_scores)
    if codes.ndim != 1 or codes.dtype.kind not in "fiu":
        raise InputError(f"failure_scores must be a list of numbers, not {failure_scores!r}.")
    return codes.tolist()


def blanked(score: np.ndarray, codes: list[float]) -> np.ndarray:
    """A code also counts in the form that a float32 column gives it."""
    return np.where(np.isin(score, [*codes, *np.array(codes, np.float32)]), np.nan, score) if codes else score


def _may_hold_codes(score: np.ndarray) -> bool:
    """A code is a whole number below or above all the real scores, or a 0 among cosines."""
    if len(score) == 0:
        return False
    has_whole_end = any(float(end.reduce(score)).is_integer() for end in (np.fmin, np.fmax))
    return has_whole_end or int(np.count_nonzero(score == 0)) >= FEWEST_PAIRS


def _find_codes(pairs: Pairs, is_genuine: np.ndarray, sign: int) -> list[float]:
    counted = (pairs.a != pairs.b) & ~np.isnan(pairs.score)  # a sample with itself may have any score
    codes = find_codes(pairs.score, counted & is_genuine, counted & ~is_genuine, sign)
    if not codes and counted.any():
        worst = (np.fmin if sign > 0 else np.fmax).reduce(pairs.score, where=counted, initial=np.nan)
        for code in sorted({worst, 0.0}):  # an embedding of zeros has a cosine of 0 with every other
            if code.is_integer() and _fills_whole_samples(pairs, counted, counted & (pairs.score == code)):
                raise _ambiguous([code], "Some samples score it in all their pairs, and the others hardly ever")
    return codes


def find_codes(score: np.ndarray, is_genuine: np.ndarray, is_impostor: np.ndarray, sign: int) -> list[float]:
    """The scores that surely stand for a failure. Raises InputError if one only may."""
    values = _distinct(score[is_genuine | is_impostor])
    if len(values) <= FEWEST_VALUES:
        return []
    first_positive = np.searchsorted(values, 0)
    negative, others = values[:first_positive], values[first_positive:]
    if 0 < len(negative) <= 3 and _are_whole(negative):
        if not _are_whole(others[:: len(others) // 1000 + 1]):
            return negative.tolist()
        # Real scores may thin out just below 0, but then they are rarer than those above, and of one kind of pair.
        is_negative, is_other_kind = score < 0, is_genuine if sign > 0 else is_impostor
        is_a_tail = negative[0] >= -3 and is_negative.sum() <= np.sum((score >= 0) & (score <= 2))
        if not is_a_tail or np.any(is_negative & is_other_kind):
            raise _ambiguous(negative.tolist(), "No other score is negative")

    for inwards, is_worst in ((values, sign > 0), (values[::-1], sign < 0)):
        end, rest = float(inwards[0]), inwards[1:]
        gap, usual_step = abs(rest[0] - end), np.median(np.abs(np.diff(rest[:FEWEST_VALUES])))
        if not end.is_integer() or gap <= 10 * usual_step:
            continue
        is_end = score == end
        of_genuine, of_impostors = (np.sum(is_end & kind) / max(kind.sum(), 1) for kind in (is_genuine, is_impostor))
        # A real worst score is mostly the impostors', and a real best one mostly the genuine pairs'.
        rightly, wrongly = (of_impostors, of_genuine) if is_worst else (of_genuine, of_impostors)
        if is_end.sum() >= 3 and wrongly > rightly / 4 > 0:
            raise _ambiguous([end], "It stands apart from the other scores, in genuine and impostor pairs alike")
        if gap > abs(rest[-1] - rest[0]) and (rightly < 0.5 if is_worst else wrongly > 0):
            raise _ambiguous([end], "It lies far from all the other scores")
    return []


def _distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique, but it sorts in place, which halves the memory."""
    values.sort()
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def _are_whole(values: np.ndarray) -> bool:
    return bool(np.all(values == np.round(values)))


def _fills_whole_samples(pairs: Pairs, counted: np.ndarray, has_score: np.ndarray) -> bool:
    """Whether nearly all the pairs with some score belong to samples that have no other."""
    if not FEWEST_PAIRS <= has_score.sum() < counted.sum() / 2:
        return False
    size = max(pairs.a.max(), pairs.b.max()) + 1
    has_no_other = ~_appear(pairs, counted & ~has_score, size)
    a, b = pairs.a[has_score], pairs.b[has_score]
    failed = has_no_other & (np.bincount(a, minlength=size) + np.bincount(b, minlength=size) >= FEWEST_PAIRS)
    return bool(np.mean(failed[a] | failed[b]) > 0.9)


def _appear(pairs: Pairs, among: np.ndarray, size: int) -> np.ndarray:
    """For each sample, whether it is in one of the pairs that `among` marks."""
    appears = np.zeros(size, bool)
    appears[pairs.a[among]] = appears[pairs.b[among]] = True
    return appears


def _ambiguous(codes: list[float], reason: str) -> InputError:
    listed = ", ".join(f"{code:g}" for code in codes)
    return InputError(
        f"The score {listed} may stand for a failed comparison. {reason}. "
        f"Set failure_scores = [{listed}] if it does, or failure_scores = [] if it is a real score."
    )


def failed_throughout(pairs: Pairs, size: int) -> np.ndarray:
    """The samples that have several pairs and no score. With one or two pairs, the other sample may be the cause."""
    has_failed = np.isnan(pairs.score)
    if not has_failed.any():
        return np.zeros(size, bool)
    failures = np.bincount(pairs.a[has_failed], minlength=size) + np.bincount(pairs.b[has_failed], minlength=size)
    return (failures >= 3) & ~_appear(pairs, ~has_failed, size)


@dataclass(frozen=True)
class Design:
    """A list that has every pair within each of some blocks of samples, or every probe with every reference there.

    One block holds all the samples, unless the list keeps to groups, to finger positions or to genuine pairs.
    """

    block: np.ndarray  # of each sample, and -1 for one that is not listed
    is_probe: np.ndarray | None  # None if all samples are compared with each other

    @staticmethod
    def of(pairs: Pairs, subject: np.ndarray, is_probe: np.ndarray | None) -> "Design | None":
        """None if the list, which is as `each_once` orders it, follows no such design."""
        size = len(subject)
        lowest_partner = np.full(size + 1, size, pairs.a.dtype)
        # Among a sample's pairs of either kind, the one with its lowest partner comes first.
        may_be_first = np.append(True, (pairs.a[1:] != pairs.a[:-1]) | (pairs.b[1:] < pairs.b[:-1]))
        np.minimum.at(lowest_partner, pairs.a[may_be_first], pairs.b[may_be_first])
        np.minimum.at(lowest_partner, pairs.b, pairs.a)
        # In such a design, the first sample of a block is either one's lowest partner or that partner's.
        block = np.minimum(lowest_partner, lowest_partner[lowest_partner])[:size]
        is_listed = block < size
        members = np.bincount(block[is_listed], minlength=size)
        if is_probe is None:
            expected = pair_count(members).sum()
        else:
            probes = np.bincount(block[is_listed & is_probe], minlength=size)
            expected = probes @ (members - probes)
        if expected != len(pairs) or np.any(block[pairs.a] != block[pairs.b]):
            return None
        # A list of separate pairs has blocks too, of two samples each, but they say nothing of what was left out.
        splits_a_subject = np.any((np.diff(subject[is_listed]) == 0) & (np.diff(block[is_listed]) != 0))
        return None if splits_a_subject else Design(np.where(is_listed, block, -1), is_probe)

    def with_failed(self, roster: Roster, all_failed: bool) -> "Design":
        """With the unlisted samples that must have failed, or with all that can be placed if `all_failed`.

        If a subject has scores, its other samples were tried too. One without any may just not have been used.
        """
        is_listed, subject = self.block >= 0, roster.subject
        block_of = np.full(subject[-1] + 1, -1)
        if all_failed and len(np.unique(self.block[is_listed])) == 1:
            block_of[:] = self.block.max()
        block_of[subject[is_listed]] = self.block[is_listed]
        block = block_of[subject]
        if not all_failed and np.mean(~is_listed[block >= 0]) > MOST_MISSING:
            return self
        if self.is_probe is None:
            return Design(block, None)
        are_probes, are_references = _sides_of_unlisted(roster, is_listed, self.is_probe)
        return Design(np.where(is_listed | are_probes | are_references, block, -1), self.is_probe | are_probes)

    def pairs_of(self, added: np.ndarray) -> Pairs:
        """The pairs that the design calls for with one of the `added` samples, as failures. Some come twice."""
        by_block = np.argsort(self.block, kind="stable").astype(np.int32)
        rows = np.flatnonzero(added).astype(np.int32)
        starts, stops = (np.searchsorted(self.block[by_block], self.block[rows], side) for side in ("left", "right"))
        a, b = np.repeat(rows, stops - starts), by_block[spans(starts, stops)]
        pairs = Pairs(a, b, np.full(len(a), np.nan))
        return pairs if self.is_probe is None else pairs[self.is_probe[a] != self.is_probe[b]]


def _sides_of_unlisted(roster: Roster, is_listed: np.ndarray, is_probe: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the unlisted samples are probes, and which are references. Some may be neither.

    A column `role` or `visit` tells, if no value of it is on both sides. So does a side on which every subject
    has equally many samples, such as a gallery with one each.
    """
    sides = [is_listed & is_probe, is_listed & ~is_probe]
    for column in roster.table.columns.intersection(["role", "visit"]):
        labels = as_labels(roster.table[column]).str.casefold()
        probes, references = (labels.isin(labels[side].dropna()).to_numpy() for side in sides)
        if not np.any(probes & references):
            return probes & ~is_listed, references & ~is_listed

    counts = pd.DataFrame({"probes": sides[0], "references": sides[1], "unlisted": ~is_listed})
    counts = counts.groupby(roster.subject).transform("sum")
    may_be = {"probes": ~is_listed, "references": ~is_listed}
    has_quota = False
    for side, other in (("probes", "references"), ("references", "probes")):
        of_whole_subjects = counts[side][counts["unlisted"] == 0].unique()
        if len(of_whole_subjects) == 1:
            has_quota, lacking = True, of_whole_subjects[0] - counts[side]
            may_be[side] = may_be[side] & (lacking == counts["unlisted"]).to_numpy()
            may_be[other] = may_be[other] & (lacking == 0).to_numpy()
    return may_be["probes"] & has_quota, may_be["references"] & has_quota
