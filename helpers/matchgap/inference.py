"""Intervals and tests in which the subject, not the comparison, is the unit of uncertainty.

A rate's tally holds comparisons and errors. docs/methods.md gives the reasoning.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import special, stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from matchgap.tally import Tally

ALPHA = 0.05
FEW_ERRING_SUBJECTS = 10  # fewer cannot show how errors cluster
FEW_EXPECTED_ERRORS = 5  # fewer spoil the normal approximation


def mean_of(totals: np.ndarray) -> np.ndarray:
    return totals[..., 1] / totals[..., 0]


def jackknife_variance(statistic: Callable[..., np.ndarray], *tallies: Tally) -> float:
    """Variance of statistic(*totals), leaving each subject out of all the tallies at once."""
    present = np.any([tally.present for tally in tallies], axis=0)
    if min(tally.present.sum() - tally.sides for tally in tallies) < 1:
        return np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        replicates = statistic(*(tally.total - tally.by_subject[present] for tally in tallies))
        return float((len(replicates) - 1) * replicates.var())


def jackknife_interval(statistic: Callable[..., np.ndarray], *tallies: Tally) -> tuple[float, float, float]:
    """A smooth statistic with its Student interval."""
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = float(statistic(*(tally.total for tally in tallies)))
    freedom = min(tally.present.sum() for tally in tallies) - 1
    reach = stats.t.isf(ALPHA / 2, freedom) * np.sqrt(jackknife_variance(statistic, *tallies))
    return estimate, estimate - reach, estimate + reach


def concentration(tally: Tally) -> float:
    """w = Σnᵢ²/N²: how much of the evidence rests on few subjects."""
    return float(np.sum(tally.by_subject[:, 0] ** 2) / tally.count**2)


def pooled_clustering(tallies: Iterable[Tally]) -> float:
    """ρ: how strongly errors cluster in subjects, over all groups. NaN when too few subjects err to tell."""
    excess = scale = erring = 0.0
    for tally in tallies:
        variance, n, p = jackknife_variance(mean_of, tally), tally.count, tally.mean
        if np.isnan(variance):
            continue
        excess += n**2 * max(variance - p * (1 - p) / n, 0)
        scale += n**2 * concentration(tally) * p * (1 - p)
        comparisons, errors = tally.by_subject.T
        # Near a rate of 1 it is the successes that are scarce.
        erring += min(np.count_nonzero(errors), np.count_nonzero(comparisons - errors)) / tally.sides
    return excess / scale if erring >= FEW_ERRING_SUBJECTS else np.nan


def effective_size(tally: Tally, clustering: float) -> float:
    """The number of independent comparisons that would say as much as these do."""
    if tally.count == 0:
        return np.nan
    n, p, w = tally.count, tally.mean, concentration(tally)
    variance = jackknife_variance(mean_of, tally)
    own = p * (1 - p) / variance if variance > 0 else n
    if np.isnan(clustering) or np.isnan(variance):
        # Assume the worst: each subject, or each pair of subjects, counts once.
        subjects = tally.sides**2 / w
        pooled = subjects if tally.sides == 1 else subjects * (subjects - 1) / 2
    else:
        pooled = 1 / (1 / n + clustering * w)
    return min(n, own, pooled)


def rate_interval(rate: float, size: float) -> tuple[float, float]:
    """Clopper-Pearson at an effective size."""
    if np.isnan(size):
        return np.nan, np.nan
    low, high = proportion_confint(rate * size, size, ALPHA, method="beta")
    return float(low), float(high)


def paired_sizes(a: Tally, b: Tally, clustering: float) -> tuple[float, float]:
    """Effective sizes for comparing two groups, corrected for the subjects who are in both."""
    gain = 1.0
    if np.any(a.present & b.present) and not np.isnan(clustering):
        apart = jackknife_variance(mean_of, a) + jackknife_variance(mean_of, b)
        together = jackknife_variance(lambda x, y: mean_of(x) - mean_of(y), a, b)
        gain = apart / together if together > 0 else 1.0
    size_a, size_b = (min(gain * effective_size(tally, clustering), tally.count) for tally in (a, b))
    return size_a, size_b


def two_proportion_z(p_a: float, n_a: float, p_b: float, n_b: float) -> float:
    """Godbole et al., Eq. 2."""
    pooled = (n_a * p_a + n_b * p_b) / (n_a + n_b)
    if p_a == p_b:
        return 0.0
    return (p_a - p_b) / np.sqrt(pooled * (1 - pooled) * (1 / n_a + 1 / n_b))


def equal_rates_p(p_a: float, n_a: float, p_b: float, n_b: float) -> float:
    """Two-sided p-value from Eq. 2, or from the mid-p test when few errors are expected."""
    if n_a * p_a + n_b * p_b > (n_a + n_b) / 2:
        p_a, p_b = 1 - p_a, 1 - p_b  # count the rarer outcome
    errors_a, errors_b, share_a = n_a * p_a, n_b * p_b, n_a / (n_a + n_b)
    if (errors_a + errors_b) * min(share_a, 1 - share_a) >= FEW_EXPECTED_ERRORS or p_a == p_b:
        return float(2 * stats.norm.sf(abs(two_proportion_z(p_a, n_a, p_b, n_b))))
    # Given their sum, a's errors are binomial. The beta function extends its tails to fractional counts.
    at_least = special.betainc(errors_a, errors_b + 1, share_a) if errors_a else 1.0
    more_than = special.betainc(errors_a + 1, errors_b, share_a) if errors_b else 0.0
    upper_tail = (at_least + more_than) / 2
    return float(2 * min(upper_tail, 1 - upper_tail))


def compare_rates(a: Tally, b: Tally, clustering: float) -> dict[str, float]:
    """a's rate minus b's, with Newcombe's interval and a test, at the effective sizes."""
    if a.count == 0 or b.count == 0:
        return dict.fromkeys(["difference", "low", "high", "p"], np.nan)
    n_a, n_b = paired_sizes(a, b, clustering)
    low, high = confint_proportions_2indep(a.mean * n_a, n_a, b.mean * n_b, n_b, "newcomb", alpha=ALPHA)
    p = equal_rates_p(a.mean, n_a, b.mean, n_b)
    return {"difference": a.mean - b.mean, "low": low, "high": high, "p": p}


def holm(p_values: Iterable[float]) -> np.ndarray:
    """Holm's adjustment over the tests that could be made."""
    adjusted = np.array(list(p_values), dtype=float)
    made = ~np.isnan(adjusted)
    if made.sum() > 1:
        adjusted[made] = multipletests(adjusted[made], method="holm")[1]
    return adjusted
