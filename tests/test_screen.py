"""The screen and what is built on it lose no pair, and a cluster changes no result."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import matchgap as mg
from made_up import every_pair, world
from matchgap._plumbing.cluster import Cluster
from matchgap._plumbing.parallel import parallel_map
from matchgap.analysis.dprime import mean_and_variance
from matchgap.comparisons import Context, Pairs, metrics
from matchgap.comparisons.fast import scanner, screen, search, tiles
from matchgap.comparisons.fast.cosine_sums import sums_by_sample
from matchgap.comparisons.fast.integers import Bytes, Triples
from matchgap.comparisons.fast.subset_sums import SubsetSums
from matchgap.study.images.extraction import Images
from matchgap.study.images.steps import Step

SHAPES = {
    "plain": lambda x: x,
    "off centre": lambda x: x + 3,
    "one wild dimension": lambda x: x * np.r_[300, np.ones(x.shape[1] - 1)],
    "uneven lengths": lambda x: x * np.geomspace(1e-3, 30, len(x))[:, None],
    "low rank": lambda x: x[:, :12] @ np.cos(np.outer(np.arange(12), np.arange(x.shape[1]))),
    "whole numbers": np.round,
    "just short of rounding up": lambda x: np.c_[np.full(len(x), 127), np.round(abs(x[:, 1:])) + 0.499],
}


WAYS = {
    "bytes": (Bytes, False),
    "triples": (Triples, False),
    "triples in a subspace": (Triples, True),
}


def forced_screen(way, x):
    """Whatever the processor and the embeddings suggest. The bounds must hold even if the subspace fits badly."""
    if way is None:
        return None
    integers, has_axes = WAYS[way]
    return screen.Screen(integers, np.linalg.svd(x, full_matrices=False).Vh[:20].T if has_axes else None)


@given(st.integers(0, 999), st.integers(1, 8), st.sampled_from([1, 3, 700]), st.sampled_from([0, 50, 10**5, 10**7]))
def test_triples_find_every_product_that_reaches_its_least(seed, count, dimensions, spread):
    """With few dimensions, the products reach both ends of their fields."""
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((30 + count, dimensions))
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    a, b = np.split(np.rint(z * Triples.largest_scale(z, 1)), [30])
    products, for_column = a @ b.T, rng.integers(0, spread + 1, count).astype(float)
    lead_of_each = (products - for_column).T
    for for_row in [*lead_of_each, *(lead_of_each + 2), rng.integers(-(10**6), 10**6, 30).astype(float)]:
        found = np.zeros(products.shape, bool)
        found[Triples(a).reaching(Triples(b), for_row, for_column)] = True
        lead = products - for_column - for_row[:, None]
        assert found[lead >= 0].all()
        stays_in_its_field = (for_row[:, None] > 0) & (lead > -Triples.HALF + 2) & (for_row[:, None] < Triples.HALF - 2)
        assert not found[stays_in_its_field & (lead < -1) & (for_column < Triples.HALF)].any()


@given(st.sampled_from(list(SHAPES)), st.sampled_from(list(WAYS)), st.integers(0, 99))
def test_no_pair_within_the_limit_is_screened_out(shape, way, seed):
    x = SHAPES[shape](np.random.default_rng(seed).standard_normal((40, 64))).astype(np.float32) / 50
    a, b = (forced_screen(way, x).codes(half) for half in (x[::2], x[1::2]))
    squared = cdist(x[::2], x[1::2], "sqeuclidean")
    for limit in squared.T:  # each pair in turn lies exactly at its row's limit
        passing = np.zeros(squared.shape, bool)
        passing[screen.may_lie_within(a, b, limit)] = True
        assert passing[squared <= limit[:, None]].all()


@pytest.mark.parametrize("quick_bytes", [False, True])
@pytest.mark.parametrize(("rank", "kept"), [(40, range(30, 41)), (150, range(130, 151)), (256, None)])
def test_the_screen_suits_the_rank_and_the_processor(monkeypatch, quick_bytes, rank, kept):
    monkeypatch.setattr(screen, "has_quick_bytes", lambda: quick_bytes)
    rng = np.random.default_rng(0)
    x = rng.standard_normal((4096, rank)) @ np.linalg.qr(rng.standard_normal((256, rank))).Q.T
    metric, rows = metrics.Cosine(x, None), np.arange(len(x))
    chosen = screen.choose_screen(metric, x, rows)
    assert chosen.axes is None if kept is None or quick_bytes else chosen.axes.shape[1] in kept
    assert chosen.integers is (Bytes if quick_bytes else Triples)

    a, b = metric.prepare(x[:500]), metric.prepare(x[500:1000])
    limit = metric.squared_distance(np.quantile(a @ b.T, [0.9999]))
    passing, _ = screen.may_lie_within(chosen.codes(a), chosen.codes(b), limit)
    assert len(passing) < 0.003 * 500**2


@given(st.sampled_from(list(SHAPES)), st.sampled_from(["cosine", "euclidean"]), st.sampled_from([2, 64, 512]))
def test_quick_scores_lie_within_the_margin_of_exact_ones(shape, name, dimensions):
    x = SHAPES[shape](np.random.default_rng(0).standard_normal((60, 512)))[:, :dimensions].astype(np.float32)
    x = np.vstack([x, x * np.float32(1.0001)])  # distances near zero have the widest margin
    x = x[x.any(axis=1)]
    metric = metrics.METRICS[name](x, np.arange(len(x)))
    i, j = np.indices((len(x), len(x))).reshape(2, -1)
    prepared, exact = metric.prepare(x), metric.exact(x[i], x[j])
    for quick in metric.tile(prepared, prepared.copy()).ravel(), metric.paired(prepared[i], prepared[j]):
        assert np.all(abs(quick - exact) <= np.minimum(metric.margin(quick), metric.margin(exact)))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_what_is_remembered_of_a_set_serves_its_parts(monkeypatch, metric):
    samples, x = world(subjects=150)
    c = mg.from_embeddings(samples, x, metric)
    listed = mg.from_scores(samples, every_pair(samples, x, metric), metric == "cosine")
    everyone = np.arange(len(x))
    floor = listed.nth_highest_impostor([everyone], 500) - 1e-9
    list(c.impostors_from(everyone, floor - 0.01))
    monkeypatch.setattr(tiles.Tiles, "map", None)  # no further pass is needed
    for rows, others in (everyone, None), (everyone[::2], None), (everyone[::3], everyone[1::3]):
        found, expected = (Pairs.joined(each.impostors_from(rows, floor, others)) for each in (c, listed))
        assert sorted(zip(found.a, found.b, strict=True)) == sorted(zip(expected.a, expected.b, strict=True))
    halves = [everyone[::2], everyone[1::2]]
    assert c.nth_highest_impostor(halves, 50) == pytest.approx(listed.nth_highest_impostor(halves, 50), rel=1e-12)


@pytest.mark.parametrize("way", [None, *WAYS])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("shape", SHAPES)
def test_screened_thresholds_counts_and_searches_equal_brute_force(monkeypatch, metric, shape, way):
    for module, values in {
        tiles: {"SIDE": 50},
        screen: {"MOST_PASSING": 2, "FEWEST_IN_A_BLOCK": 1},
        search: {"FIRST": 20, "SIDE": 64},
        scanner: {"MOST_SORTED": 3, "choose_screen": lambda metric, x, rows: forced_screen(way, metric.prepare(x))},
    }.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    samples, x = world(subjects=100, dimensions=64)
    x = SHAPES[shape](x).astype(np.float32)
    listed = mg.from_scores(samples, every_pair(samples, x, metric), metric == "cosine")
    expected = mg.error_rates(listed, "group", fmr=0.003)
    for where in ({"fmr": 0.003}, {"threshold": expected.threshold[0] + listed.sign * 1e-12}):
        found = mg.error_rates(mg.from_embeddings(samples, x, metric), "group", **where)
        assert found.errors.tolist() == expected.errors.tolist()
    c, everyone = mg.from_embeddings(samples, x, metric), np.arange(len(x))
    gallery = c.one_per_subject(everyone, np.random.default_rng(0))
    assert np.allclose(c.rivals(everyone, gallery, 3)[0], listed.rivals(everyone, gallery, 3)[0], rtol=1e-9)


@pytest.mark.parametrize("quick_bytes", [False, True])
@pytest.mark.parametrize("matcher", ["edgeface", "dlib"])
def test_the_chosen_screen_changes_no_result_on_real_embeddings(monkeypatch, matcher, quick_bytes):
    real = mg.Study("bundled")["LFW"][matcher].comparisons
    x = np.pad(real.vectors, [(0, 0), (0, 64)])  # the bundle leaves out the dimensions that the model does not use
    metric = "cosine" if real.sign > 0 else "euclidean"

    def results():
        c = mg.from_embeddings(real.samples, x, metric)
        rivals = c.rivals(np.arange(500), np.arange(len(x)), 5)[0]
        return c, mg.error_rates(c, "gender", fmr=1e-4), rivals

    monkeypatch.setattr(screen, "has_quick_bytes", lambda: quick_bytes)
    monkeypatch.setattr(screen, "FEWEST_ROWS_PER_DIMENSION", 8)
    c, rates, rivals = results()
    assert (c._scanner.screen.axes is None) == quick_bytes
    monkeypatch.setattr(scanner, "choose_screen", lambda *_: None)
    _, plain_rates, plain_rivals = results()
    assert rates.equals(plain_rates)
    assert np.array_equal(rivals, plain_rivals, equal_nan=True)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("shape", ["plain", "off centre", "low rank"])
def test_the_totals_of_subsets_equal_brute_force_by_either_route(monkeypatch, shape, metric, together):
    monkeypatch.setattr(tiles, "SIDE", 32)
    monkeypatch.setattr(SubsetSums, "is_quicker_together", lambda *_: together)
    samples, x = world(subjects=60, dimensions=256)
    x = SHAPES[shape](x).astype(np.float32)
    x[::17] = np.nan
    c, listed = (
        mg.from_embeddings(samples, x, metric),
        mg.from_scores(samples, every_pair(samples, x, metric), metric == "cosine"),
    )
    rng = np.random.default_rng(0)
    subsets = [np.sort(rng.choice(len(x), size, replace=False)) for size in (0, 1, 20, 70, 70, len(x))]
    found, expected = c.impostor_totals(subsets), listed.impostor_totals(subsets)
    assert found[:, 0].tolist() == expected[:, 0].tolist()
    assert found[:2] == pytest.approx(np.zeros((2, 3)), abs=1e-6)
    (mean, variance), (true_mean, true_variance) = mean_and_variance(found[2:]), mean_and_variance(expected[2:])
    assert np.all(abs(mean - true_mean) < 1e-5 * np.sqrt(true_variance))
    assert variance == pytest.approx(true_variance, rel=1e-5)


@pytest.mark.parametrize(("metric", "size"), [("cosine", 5000), ("euclidean", 1500)])
def test_only_large_subsets_share_one_pass(metric, size):
    rng = np.random.default_rng(0)
    c = mg.from_embeddings({"subject": np.arange(10_000) // 2}, rng.standard_normal((10_000, 512), np.float32), metric)
    small, large = ([rng.choice(10_000, each, replace=False) for _ in range(200)] for each in (300, size))
    sums = SubsetSums(c._scanner, c._lengths, c.same_person)
    assert not sums.is_quicker_together(small)
    assert sums.is_quicker_together(large)


def test_copies_of_listed_scores_drop_their_selections_together(monkeypatch):
    """An audit works on a copy. Selections that only the original held would never be freed."""
    monkeypatch.setattr("matchgap.comparisons.listed.CHUNK", 10)
    samples, x = world()
    original = mg.from_scores(samples, every_pair(samples, x))
    other = copy(original)
    for size in range(len(x) - 5, len(x)):
        other.impostor_counts(np.arange(size))
    assert len(original._selections) == 1
    assert original._selections is other._selections


def test_sums_in_float32_keep_the_variance_of_scores_with_a_large_mean():
    x = (np.random.default_rng(0).standard_normal((5000, 300)) + 4).astype(np.float32)
    scores = 1 - cdist(x[:50], x, "cosine")
    total, squares = sums_by_sample(x, np.linalg.norm(x.astype(float), axis=1), np.arange(5000))[:50].T / 5000
    assert total == pytest.approx(scores.mean(axis=1), abs=1e-6)
    assert squares - total**2 == pytest.approx(scores.var(axis=1), rel=1e-3)


@pytest.mark.parametrize("name", ["cosine", "euclidean"])
def test_a_block_scores_the_same_against_itself_and_against_its_copy(name):
    x = world(dimensions=64)[1][:37].astype(np.float32)
    metric = metrics.METRICS[name](x, np.arange(len(x)))
    assert np.array_equal(metric.tile(x, x), metric.tile(x, x.copy()))


def test_a_cluster_on_loopback_gives_the_same_results(monkeypatch, tmp_path):
    monkeypatch.setattr(tiles, "SIDE", 16)
    samples, x = world(subjects=150, dimensions=64)
    paths = [tmp_path / f"{number}.npy" for number in range(9)]
    for path, row in zip(paths, x, strict=False):
        np.save(path, row)

    def results(cache, remote=None):
        c = mg.from_embeddings(samples, x, "euclidean", context=Context(cluster=remote))
        extracted = Images(paths, Step(np.load), tmp_path / cache, cluster=remote).matrix(Step(np.negative))
        histogram = c.impostor_histogram(np.arange(len(x)))
        return [mg.error_rates(c, "group", fmr=0.01), mg.dprime_gaps(c, "group"), extracted, histogram]

    here = results("here")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        remote = Cluster(cluster.scheduler_address)
        try:
            there = results("there", remote)
            assert cluster.scheduler.n_tasks > 50
            blocks = remote.share([1, 2, 3])
            with Client(cluster, set_as_default=False) as client:
                client.restart_workers(list(client.nthreads()))
            assert list(parallel_map(abs, blocks, remote)) == [1, 2, 3]
        finally:
            remote.client.close()
    for local, remote_result in zip(here, there, strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(local), pd.DataFrame(remote_result), check_exact=True)


def test_a_metric_is_added_by_its_transform_alone(monkeypatch):
    class Correlation(metrics.Cosine):
        transform = staticmethod(lambda x: x - x.mean(axis=1, keepdims=True))

    monkeypatch.setitem(metrics.METRICS, "correlation", Correlation)
    samples, x = world()
    pairs = every_pair(samples, x, "correlation")
    both = mg.from_embeddings(samples, x, "correlation"), mg.from_scores(samples, pairs.assign(score=1 - pairs.score))
    assert np.allclose(
        *(np.r_[mg.dprime_gaps(c, "group").dprime, mg.error_rates(c, "group", 0.5).errors] for c in both)
    )


@pytest.mark.parametrize(
    ("metric", "factor", "message"), [("euclidean", 1e5, "as far out"), ("cosine", 1e20, "spoilt")]
)
def test_a_wild_embedding_is_refused_before_it_spoils_the_others(metric, factor, message):
    samples, x = world()
    x[0] *= factor
    with pytest.raises(mg.InputError, match=message):
        mg.from_embeddings(samples, x, metric)
