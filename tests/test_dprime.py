import numpy as np
import pytest
from scipy import stats

import matchgap as mg
from made_up import every_pair, world
from matchgap.analysis import counting
from matchgap.analysis.random_subsets import random_gaps
from matchgap.comparisons.fast import tiles


def plain_gap(pairs):
    x, y = (pairs.score[pairs.group == group].to_numpy() for group in "xy")
    return (x.mean() - y.mean()) / np.sqrt((x.var() + y.var()) / 2)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("source", ["embeddings", "scores"])
@pytest.mark.parametrize("shared_subjects", [False, True])
def test_gaps_and_intervals_equal_a_brute_force_jackknife(monkeypatch, metric, source, shared_subjects):
    monkeypatch.setattr(tiles, "SIDE", 9)
    samples, embeddings = world()
    if shared_subjects:
        samples["group"] = np.random.default_rng(1).choice(["x", "y"], len(samples))
    pairs, sign = every_pair(samples, embeddings, metric), 1 if metric == "cosine" else -1
    c = mg.from_embeddings(samples, embeddings, metric)
    for row in mg.dprime_gaps(
        c if source == "embeddings" else mg.from_scores(samples, pairs, sign > 0), "group"
    ).itertuples():
        part = pairs[pairs.genuine == (row.scores == "genuine")].dropna(subset="group")
        people = {*part.subject_a, *part.subject_b}
        without = [plain_gap(part[(part.subject_a != p) & (part.subject_b != p)]) for p in people]
        fewest = min(len({*side.subject_a, *side.subject_b}) for _, side in part.groupby("group"))
        squares = (without - np.mean(without)) ** 2
        freedom = min(fewest - 1, 2 * len(people) * squares.mean() ** 2 / squares.var())
        reach = stats.t.isf(0.025, freedom) * np.sqrt((len(people) - 1) * np.var(without))
        assert (row.dprime, row.high - row.dprime) == pytest.approx((sign * plain_gap(part), reach), abs=1e-5)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_the_shortcut_for_totals_agrees_and_passes_over_failures(metric):
    samples, embeddings = world()
    embeddings[3] = np.nan
    c = mg.from_embeddings(samples, embeddings, metric)
    score = c.sign * every_pair(samples, embeddings, metric).query("not genuine").score.dropna()
    rows, expected = np.arange(len(samples)), [len(score), score.sum(), (score**2).sum()]
    assert c.impostor_totals([rows])[0] == pytest.approx(expected, rel=1e-5)
    assert counting.impostor_moments(c, rows).total == pytest.approx(expected, rel=1e-5)


def test_a_group_without_genuine_pairs_has_no_genuine_gap():
    samples, embeddings = world()
    samples["subject"] = samples.subject.where(samples.group == "x", samples["sample"])
    gaps = mg.dprime_gaps(mg.from_embeddings(samples, embeddings), "group").set_index("scores")
    assert gaps.dprime.isna().to_dict() == {"genuine": True, "impostor": False}


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("seed", range(10))
def test_two_single_scores_have_no_dprime_whatever_the_rounding(seed, metric):
    """Balancing can leave two images a side, as it does in the London Set."""
    site = ["shared"] * 4 + ["of a", "of b"] * 18
    samples = {"subject": np.r_[0:4, 4 + np.arange(36) % 18], "group": ["a", "b"] * 20, "site": site}
    c = mg.from_embeddings(samples, np.random.default_rng(seed).standard_normal((40, 512), np.float32), metric)
    balanced = mg.balance_columns(c, "group", "site")
    after = balanced.before_and_after(c).query("scores == 'impostor'")
    assert after[["pairs_a", "pairs_b"]].to_numpy().tolist() == [[1, 1]]
    assert after.dprime.isna().all()
    assert random_gaps(c, balanced, 20)[["random", "dprime"]].isna().all(axis=None)
