"""Chapter 02: the groups' scores, and the thresholds that are set on them."""

from contextlib import suppress

import pandas as pd

from matchgap import plots
from matchgap._plumbing.errors import NotApplicable
from matchgap.analysis import curves, distributions, dprime, projection, verification
from matchgap.audit.cases import DataCase, MatcherCase
from matchgap.audit.chapters.entries import Chapter, Drawing, Printed, Table

MOST_PROJECTED, MOST_PROJECTED_QUICK = 800, 120  # subjects of all groups together


def whole_gaps(m: MatcherCase) -> pd.DataFrame:
    return dprime.dprime_gaps(m.comparisons, m.by, against=m.against).assign(subset="all")


def thresholds(m: MatcherCase) -> pd.DataFrame:
    return pd.concat(verification.operating_point(m.comparisons, m.by, point) for point in m.operating_points)


def score_distributions(m: MatcherCase) -> pd.DataFrame:
    table = distributions.score_distributions(m.for_histograms, m.by)
    return table.assign(threshold=table.group.map(m.threshold) if isinstance(m.threshold, dict) else m.threshold)


def tsne(d: DataCase) -> pd.DataFrame:
    """Of one matcher alone, the last that gives embeddings, since the projection is slow."""
    most = MOST_PROJECTED_QUICK if d.quick else MOST_PROJECTED
    per_group = max(most // max(len(d.data.groups.cells), 4), 1)
    for m in reversed(d.matchers):
        with suppress(NotApplicable):
            return projection.tsne(m.comparisons, d.by, per_group, d.seed).assign(matcher=m.name)
    raise NotApplicable("t-SNE needs the embeddings of at least ten subjects.")


CHAPTER = Chapter(
    "02_matching",
    tables={
        "dprime_gaps_of_whole_groups": Table(whole_gaps, saved_as="dprime_gaps"),
        "thresholds": Table(thresholds),
        "roc": Table(lambda m: curves.roc(m.for_histograms, m.by)),
        "det": Table(lambda m: curves.det_curves(m.for_histograms, m.by)),
        "equal_error_rates": Table(lambda m: curves.equal_error_rates(m.for_histograms, m.by)),
        "score_distributions": Table(score_distributions, is_saved=False),
        "tsne": Table(tsne, per_dataset=True, is_saved=False),
    },
    figures={
        "02_score_distributions": Drawing(
            "score_distributions",
            plots.score_distributions,
            "Each group's scores (as Bhatta et al., Fig. 3)",
        ),
        "02_roc": Drawing("det", plots.roc, "True matches against false matches (as Godbole et al., Fig. 2)"),
        "02_det": Drawing("det", plots.det, "False rejections against false matches", is_saved=False),
        "02_tsne": Drawing("tsne", plots.tsne, "The embeddings in three dimensions (as Godbole et al., Fig. 3)"),
    },
    printed={"02_dprime_gaps": Printed("dprime_gaps_of_whole_groups", "Gaps between the groups' scores, as d′")},
)
