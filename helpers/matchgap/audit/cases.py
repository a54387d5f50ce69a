"""The data sets and matchers that an audit loops over, with the work that several of their tables share."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from matchgap._plumbing.errors import InputError, NotApplicable, concerning
from matchgap._plumbing.storage import key_of
from matchgap.analysis import balancing, identification, random_subsets, soundness, thresholds, verification
from matchgap.analysis.balancing import Balancing
from matchgap.analysis.contrasts import REST
from matchgap.analysis.group_errors import GroupErrors
from matchgap.analysis.identification import Identification
from matchgap.analysis.thresholds import OperatingPoint
from matchgap.audit.given import GivenDataset
from matchgap.audit.store import TableStore
from matchgap.comparisons import Comparisons
from matchgap.study.dataset import Dataset
from matchgap.study.matcher import Matcher
from matchgap.study.settings import StudySettings

MOST_GROUPS_IN_PAIRS = 6  # with more, the pairs are too many to read, and each group is compared with the rest
QUICK_SUBSETS = 100

Threshold = float | dict[str, float]


class DataCase:
    def __init__(self, data: Dataset, study: StudySettings, alpha: float, quick: bool, store: TableStore) -> None:
        self.data, self.study, self.alpha, self.quick, self.store = data, study, alpha, quick, store
        self.name, self.by, self.labels, self.seed = data.name, data.by, data.labels, study.seed
        self.searchers = [MatcherCase(matcher, self) for matcher in data.searchers]
        self.matchers = [case for case in self.searchers if not case.has_only_lists]

    def __str__(self) -> str:
        return self.name

    @property
    def against(self) -> str | None:
        """The study's choice, unless it names a group of another data set. None compares each two groups."""
        groups = self.data.groups
        if self.study.against in (REST, *groups.members):
            return self.study.against
        return REST if len(groups.cells) > MOST_GROUPS_IN_PAIRS and REST not in groups.members else None

    @property
    def traits(self) -> list[str]:
        """What may explain a gap: the study's choice, or else hair and quality where there are any."""
        if self.data.settings.explain is not None:
            return self.data.settings.explain
        present = {"hair": self.data.has_hair, "quality": self.data.has_quality}
        return [trait for trait, is_present in present.items() if is_present and trait not in self.by]

    @property
    def hair_masks(self) -> Any:
        """In the order of the table that the comparisons were made from."""
        return self.data.masks_as_given if isinstance(self.data, GivenDataset) else self.data.masks

    @property
    def any_comparisons(self) -> Comparisons:
        """For analyses that look at the samples alone, so that any matcher will do."""
        if not self.matchers:
            raise NotApplicable("There is no matcher with one-to-one comparisons.")
        return self.matchers[0].comparisons

    @cached_property
    def balanced(self) -> Balancing:
        data, settings = self.data, self.data.settings
        if not (settings.balance_on or data.has_hair):
            raise NotApplicable("There are no hair masks, hair labels or columns to balance on.")
        if settings.balance is None:
            raise NotApplicable("The study names no column to balance across.")
        c = self.any_comparisons
        if settings.balance_on:
            return balancing.balance_columns(c, self.by, settings.balance_on, across=settings.balance, seed=self.seed)
        return balancing.balance_hair(c, self.by, self.hair_masks, across=settings.balance, min_iou=self.study.min_iou)


class MatcherCase:
    def __init__(self, matcher: Matcher, parent: DataCase) -> None:
        self.matcher, self.parent, self.data, self.study = matcher, parent, parent.data, parent.study
        self.name, self.by, self.labels, self.seed = matcher.name, parent.by, matcher.labels, parent.seed
        self.has_only_lists = bool(matcher.settings.candidates)
        self.will_need_histograms = False

    def __str__(self) -> str:
        return str(self.matcher)

    @property
    def against(self) -> str | None:
        return self.parent.against

    def check(self) -> None:
        """Raise InputError if the matcher is broken. No table is made of one that is."""
        _ = self.searches if self.has_only_lists else self.threshold

    @cached_property
    def threshold(self) -> Threshold:
        """The threshold of the main operating point, at which the matcher has been found to work."""
        if self.has_only_lists:
            raise NotApplicable("Candidate lists do not give the scores of one-to-one comparisons.")
        stored = self.parent.store.get(f"threshold-{key_of(self.data.name, self.name)}", self._checked_threshold)
        return self.matcher.threshold if stored.empty else float(stored.threshold.iloc[0])

    def _checked_threshold(self) -> pd.DataFrame:
        """A table, so that it can be stored: finding and checking a threshold can take a scan of all pairs."""
        self.matcher.check()
        c = self.matcher.comparisons
        if self.will_need_histograms:  # their scan also keeps the highest scores, which spares the threshold's own
            for rows in c.groups(self.by).cells.values():
                c.impostor_histogram(rows)
        with concerning(self):
            soundness.check_matcher(c, self.by, self.matcher.threshold)
        return pd.DataFrame({"threshold": [self.matcher.threshold] if self.matcher.target_fmrs else []})

    @cached_property
    def searchable(self) -> Any:
        """The matcher's comparisons or candidate lists, with the audit's alpha."""
        output = copy(self.matcher.searchable)
        output.context = replace(output.context, alpha=self.parent.alpha)
        return output

    @property
    def comparisons(self) -> Comparisons:
        _ = self.threshold
        return self.searchable

    @property
    def for_histograms(self) -> Comparisons:
        """The comparisons, for a table that needs every score. One scan then serves it and the threshold."""
        self.will_need_histograms = True
        return self.comparisons

    @cached_property
    def operating_points(self) -> list[OperatingPoint]:
        """One for each target FMR, the main one first, or else the fixed threshold."""
        c, targets, impostors = self.comparisons, self.matcher.target_fmrs, self.matcher.settings.impostors
        if not targets:
            return thresholds.choose_points(c, self.by, self.threshold, None)
        main = OperatingPoint(self.threshold, targets[0], thresholds.SET_ON[impostors])
        return [main, *(thresholds.choose_point(c, self.by, None, target, impostors) for target in targets[1:])]

    @cached_property
    def errors(self) -> list[GroupErrors]:
        """The errors of verification at each operating point."""
        return [verification.errors_at(self.comparisons, self.by, point) for point in self.operating_points]

    @cached_property
    def _searched(self) -> dict[str, Identification] | NotApplicable:
        searchable = self.searchable if self.has_only_lists else self.comparisons
        threshold, galleries = self.matcher.identification_threshold, ("paper", "common")
        try:
            found = identification.identify(searchable, self.by, threshold, self.study.rank, self.seed, galleries)
        except NotApplicable as reason:
            if self.has_only_lists:  # searches are all that such a matcher has
                raise InputError(f"{self}: {reason}") from None
            return reason
        if self.has_only_lists or self.matcher.settings.identification_threshold is not None:
            with concerning(self):
                soundness.check_searches(next(iter(found.values())))
        return found

    def _gallery(self, kind: str) -> Identification:
        if isinstance(self._searched, NotApplicable):
            raise self._searched
        if kind not in self._searched:
            raise NotApplicable("Candidate lists come from the system's own gallery alone.")
        return self._searched[kind]

    @property
    def searches(self) -> Identification:
        """The searches of the paper's protocol, or those that the system ran itself."""
        return self._gallery("given" if self.has_only_lists else "paper")

    @property
    def common_searches(self) -> Identification:
        """The searches of one gallery that all groups share."""
        return self._gallery("common")

    @cached_property
    def random_gaps(self) -> pd.DataFrame:
        """The gaps in random subsets that are shaped like the balanced ones."""
        count = QUICK_SUBSETS if self.parent.quick else random_subsets.SUBSETS
        return random_subsets.random_gaps(self.comparisons, self.parent.balanced, count, self.seed)
