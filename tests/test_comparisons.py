"""The comparisons interface against brute force, and the forms in which Python callers bring their data."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import matchgap as mg
from made_up import every_pair, world
from matchgap.analysis import counting
from matchgap.analysis.soundness import auc, check_matcher
from matchgap.comparisons import Context, from_scorer, in_order
from matchgap.comparisons.example import example_data
from matchgap.comparisons.fast import tiles


def fingers(seed=0):
    """Each person has three subjects, which may be in different groups."""
    samples, x = world(seed, subjects=60)
    return samples.assign(person=samples.subject.str[1:].astype(int) // 3), x


@pytest.fixture(params=["cosine", "euclidean", "listed"])
def with_matrix(request, monkeypatch):
    """Comparisons of fingers, and all their similarities."""
    monkeypatch.setattr(tiles, "SIDE", 20)
    samples, x = fingers()
    metric = "euclidean" if request.param == "euclidean" else "cosine"
    c = mg.from_embeddings(samples, x, metric)
    matrix = (metric == "cosine") - cdist(c.vectors, c.vectors, metric)
    return (mg.from_scores(samples, every_pair(samples, x)) if request.param == "listed" else c), matrix


@pytest.mark.parametrize("across", [False, True])
def test_false_matches_are_tallied_by_person_within_and_between_sets(with_matrix, across):
    c, matrix = with_matrix
    rows, others = c.groups("group").cells.values()
    floor = np.quantile(matrix, 0.8) + 1e-9
    pairs = pd.DataFrame(
        (*sorted((c.person[a], c.person[b])), matrix[a, b] >= floor)
        for a in rows
        for b in (others if across else rows[rows > a])
        if c.person[a] != c.person[b]
    ).set_axis(["p", "q", "error"], axis=1)
    tally = counting.false_matches(c, rows, c.as_reported(floor), others if across else None)
    by_person = pairs.melt("error").groupby("value").error.agg(["size", "sum"])
    n, e = pairs.groupby(["p", "q"]).error.agg(["size", "sum"]).to_numpy().T
    assert tally.by_person[by_person.index].tolist() == by_person.to_numpy().tolist()
    assert list(tally.by_pair) == [n @ n, n @ e, e @ e]


def test_weighted_impostor_sums_leave_out_a_persons_other_fingers(with_matrix):
    c, matrix = with_matrix
    rows, weights = c.groups("group").cells["x"], np.random.default_rng(0).exponential(size=len(matrix))
    inside = np.isin(np.arange(len(matrix)), rows)
    counts = np.outer(inside, inside) & (c.person[:, None] != c.person)
    expected = np.column_stack([(counts * matrix**power) @ weights for power in range(3)])
    assert c.impostor_sums(rows, weights) == pytest.approx(expected, abs=1e-3)
    assert c.impostor_totals([rows])[0] == pytest.approx([np.sum(counts * matrix**n) / 2 for n in range(3)], rel=1e-5)


def test_another_finger_of_the_same_person_is_no_rival(with_matrix):
    c, matrix = with_matrix
    everyone = np.arange(len(matrix))
    gallery = np.sort(c.one_per_subject(everyone, np.random.default_rng(0)))
    expected = np.where(c.person[:, None] == c.person[gallery], -np.inf, matrix[:, gallery])
    best, nearest = c.rivals(everyone, gallery, 3)
    assert best == pytest.approx(-np.sort(-expected)[:, :3])
    assert nearest.tolist() == c.person[gallery][expected.argmax(axis=1)].tolist()


@pytest.mark.parametrize(("column", "values"), [("finger", ["thumb", "index"]), ("Eye", ["L", "R"]), ("FGP", [2, 7])])
def test_a_subject_with_several_fingers_or_eyes_is_the_person(column, values):
    samples, x = example_data()
    number = samples.subject.str[1:].astype(int)
    person = (number // 4).astype(str) + samples.group
    right = mg.from_embeddings(samples.assign(person=person), x)
    found = mg.from_embeddings(samples.assign(subject=person, **{column: np.array(values)[number // 2 % 2]}), x)
    pd.testing.assert_frame_equal(*(mg.error_rates(c, "group", fmr=0.01) for c in (found, right)))


def test_open_and_shut_eyes_are_one_subject():
    samples, x = example_data()
    assert len(mg.from_embeddings(samples.assign(eye=["open", "shut", "open"] * 160), x).genuine) == 480


def test_a_subject_cannot_belong_to_two_people():
    with pytest.raises(mg.InputError, match="row 2 gives the subject 'left' a second person"):
        mg.from_embeddings({"subject": ["left", "left"], "person": ["a", "b"]}, np.eye(2))


@pytest.mark.parametrize("kind", ["embeddings", "scores"])
def test_a_subset_goes_by_name_and_equals_those_rows_alone(kind):
    def make(samples, x):
        return mg.from_scores(samples, every_pair(samples, x)) if kind == "scores" else mg.from_embeddings(samples, x)

    samples, x = world(subjects=80)
    rows = np.random.default_rng(0).permutation(len(x))[:120]
    subset, alone = make(samples, x).subset(samples["sample"][rows]), make(samples.iloc[rows], x[rows])
    pd.testing.assert_frame_equal(mg.dprime_gaps(subset, "group"), mg.dprime_gaps(alone, "group"))
    for table in samples, samples.iloc[rows]:
        places = subset.roster.places_in(len(table), "masks")
        assert table["sample"].iloc[places].tolist() == subset.samples["sample"].tolist()
    with pytest.raises(mg.InputError, match="no sample '3'"):
        subset.subset([3])


class Tensor:
    """Behaves as a torch tensor that needs a gradient does. torch itself may not share a process with faiss."""

    def __init__(self, values, detached=False):
        self.values, self.detached = np.asarray(values), detached

    def detach(self):
        return Tensor(self.values, True)

    def cpu(self):
        return self

    def is_floating_point(self):
        return False

    def __array__(self, dtype=None, copy=None):
        assert self.detached
        return self.values


FORMS = {
    "columns": lambda t, x, s: mg.from_embeddings({"subject": list(t.subject), "group": t.group.to_numpy()}, x),
    "tensors": lambda t, x, s: mg.from_embeddings(
        {"subject": Tensor(pd.factorize(t.subject)[0]), "group": t.group}, Tensor(x)
    ),
    "matrix": lambda t, x, s: mg.from_scores(t, s),
    "triangle": lambda t, x, s: mg.from_scores(t, np.triu(s, 1)),
    "named matrix": lambda t, x, s: mg.from_scores(t, pd.DataFrame(s, t["sample"], t["sample"])[::-1]),
    "pairs alone": lambda t, x, s: mg.from_scores(
        every_pair(t, x).assign(
            group_a=lambda p: p.sample_a.map(t.set_index("sample").group),
            group_b=lambda p: p.sample_b.map(t.set_index("sample").group),
        )
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_data_gives_the_same_rates(form):
    samples, x = world()
    expected = mg.error_rates(mg.from_embeddings(samples, x), "group", 0.5)
    found = mg.error_rates(FORMS[form](samples, x, 1 - cdist(x, x, "cosine")), "group", 0.5)
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mg.from_embeddings("samples.csv", np.eye(2)), "not a str"),
        (lambda: mg.from_embeddings({"subject": [1, 2], "group": [1]}, np.eye(2)), "differ in length"),
        (lambda: mg.from_embeddings({"subject": ["a", None]}, np.eye(2)), "row 2 has no subject"),
        (lambda: mg.from_embeddings({"subject": [1, 2]}, [[1, 2], [3]]), "same length"),
        (lambda: mg.from_embeddings({"subject": [1, 2]}, np.eye(3)), "2 rows, but there are 3 embeddings"),
        (lambda: mg.from_scores({"subject": [1, 2]}, np.ones((2, 3))), "square matrix"),
        (lambda: mg.from_scores({"score": [1, 2]}), "Without subjects"),
        (lambda: mg.example().subset([True, False]), "not a mask"),
        (lambda: mg.genuine_pairs(mg.example(), None), "name of a column"),
        (lambda: mg.genuine_pairs(pd.DataFrame(), "group"), "not a DataFrame"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(mg.InputError, match=message):
        call()


def test_listed_pairs_are_those_of_brute_force():
    samples, x = world()
    c, pairs = mg.from_embeddings(samples, x, "euclidean"), every_pair(samples, x, "euclidean").dropna()
    assert sorted(mg.genuine_pairs(c, "group").score) == pytest.approx(sorted(pairs[pairs.genuine].score))
    assert sorted(mg.impostor_pairs(c, "group").score) == pytest.approx(sorted(pairs[~pairs.genuine].score))


def test_a_context_sets_the_level_of_its_own_results_alone():
    samples, x = world()
    own, other = mg.from_embeddings(samples, x, context=Context(alpha=0.2)), mg.from_embeddings(samples, x)
    assert (mg.error_rates(own, "group", 0.5).high < mg.error_rates(other, "group", 0.5).high).all()
    assert own.subset(samples["sample"][:20]).alpha == 0.2


def test_sampled_impostors_set_the_threshold_of_all_pairs_when_groups_are_unequal():
    rng, subject = np.random.default_rng(0), np.arange(2000) // 2
    samples = in_order({"subject": subject + 1000, "group": np.where(subject < 900, "large", "small")})[0]
    # The small group's impostors look far more alike, so they must not count for more than their share.
    x = rng.normal(size=(1000, 32))[subject] + 0.8 * rng.normal(size=(2000, 32)) + (subject >= 900)[:, None]
    whole = mg.from_embeddings(samples, x)
    cells = list(whole.groups("group").cells.values())
    sampled = from_scorer(samples, whole.scores, whole.failed, cells, 200_000, 0)
    expected, found = (mg.error_rates(c, "group", fmr=0.01) for c in (whole, sampled))
    assert found.threshold[0] == pytest.approx(expected.threshold[0], abs=0.01)


def test_auc_counts_ties_half():
    assert auc(np.array([1.0, 2.0]), np.array([0.0, 1.0])) == 0.875


@pytest.mark.filterwarnings("ignore:One embedding")
def test_a_sound_matcher_passes_and_damaged_ones_are_stopped():
    samples, x = example_data()
    check_matcher(mg.from_embeddings(samples, x), "group", 0.5)
    shuffled = np.random.default_rng(0).permutation(x)
    number = samples.subject.str[1:].astype(int)
    by_person = samples.assign(subject=(number // 4).astype(str) + samples.group, which=number // 2 % 2)
    for table, embeddings, threshold, message in [
        (samples, shuffled, 0.5, "The matcher does no better than chance"),
        (samples, np.where((samples.group == "B").to_numpy()[:, None], shuffled, x), 0.5, "In the group 'B'"),
        (samples, x, 48, "rejects 100% of the genuine"),
        (samples, x, -0.9, "accepts 100% of the impostor"),
        (samples, x, {"A": 0.5, "B": 48}, "group 'B': The threshold rejects 100%"),
        (samples, x, {"A": -0.9, "B": 0.5}, "group 'A': The threshold accepts 100%"),
        (samples.assign(subject=samples.subject.mask(number < 8, "ask Jo")), x, 0.5, "'ask Jo' hardly match"),
        (samples, np.roll(x, 1, axis=0), 0.5, "moved by one row"),
        (samples[::-1], np.roll(x[::-1], -1, axis=0), 0.5, "moved by one row"),
        (by_person, x, 0.5, 'subjects_within = "which"'),
    ]:
        with pytest.raises(mg.InputError, match=message):
            check_matcher(mg.from_embeddings(table, embeddings), "group", threshold)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_searches_give_the_same_without_faiss_once_torch_is_loaded(metric, monkeypatch):
    samples, x = example_data()
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    expected = mg.identification_rates(mg.from_embeddings(samples, x, metric), "group")
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=type("Tensor", (), {})))
    monkeypatch.setitem(sys.modules, "faiss", None)  # so that importing it fails
    pd.testing.assert_frame_equal(mg.identification_rates(mg.from_embeddings(samples, x, metric), "group"), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: mg.impostor_pairs(c, "group", most=1e5),
        lambda c: mg.impostor_pairs(c, "group", seed=-1),
        lambda c: mg.balance_columns(c, "group", ["quality"], seed="0"),
        mg.Study,
    ],
)
def test_a_wrong_argument_is_an_input_error(call):
    with pytest.raises(mg.InputError):
        call(mg.example())


def test_spellings_of_one_group_are_one_group_from_python_too():
    samples, x = world()
    damaged = samples.assign(group=samples.group.mask(samples.index < 6, samples.group.str.upper() + " "))
    damaged.loc[7, "group"], samples.loc[7, "group"] = "#N/A", None
    found, expected = (mg.error_rates(mg.from_embeddings(table, x), "group", 0.5) for table in (damaged, samples))
    pd.testing.assert_frame_equal(found, expected)
