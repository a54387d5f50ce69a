"""Each heavy job beside the best alternative: whole calls from raw arrays, with the answers compared.

    python tests/benchmarks/speed.py [JOB ...] [--scale 0.1] [--avx2]

Jobs that end in -real use the bundled LFW data as it is, and those that end in -shaped use simulated embeddings with
the spectrum of those real ones. The others use random embeddings of full rank, which is the hardest case.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import matchgap as mg
from matchgap.analysis import balancing, random_subsets, thresholds
from matchgap.analysis.galleries import draw_cohort, gallery_for
from speed_data import drawn_masks, faces, listed_scores, real_faces, real_masks, shaped_faces, write_sparse_scores
from timing import best_time, command_line, in_fresh_process, run_python

REPLICATES, TIMED_REPLICATES = 1000, 2  # the bootstraps are extrapolated from a few


def unit_groups(samples, x):
    for rows in samples.groupby("group").indices.values():
        yield x[rows] / np.linalg.norm(x[rows], axis=1, keepdims=True), samples.subject.to_numpy()[rows]


def dense_gaps(sides):
    moments = []
    for x, subject in sides:
        scores, same, upper = x @ x.T, subject[:, None] == subject, ~np.tri(len(x), dtype=bool)
        moments.append([(s.mean(), s.var()) for s in (scores[same & upper], scores[~same & upper])])
    (mean_a, variance_a), (mean_b, variance_b) = np.transpose(moments, (0, 2, 1))
    return (mean_a - mean_b) / np.sqrt((variance_a + variance_b) / 2)


def dprime(rng, scale, make=faces):
    samples, x = make(rng, int(24_000 * scale))
    return (
        lambda: mg.dprime_gaps(mg.from_embeddings(samples, x), "group").dprime,
        {"dense matrix": lambda: dense_gaps(unit_groups(samples, x))},
        1e-4,
    )


def range_search(samples, x, threshold):
    import faiss

    rejected, accepted = [], []
    for unit, subject in unit_groups(samples, x):
        index = faiss.IndexFlatIP(unit.shape[1])
        index.add(unit)
        limits, _, b = index.range_search(unit, threshold)
        a = np.repeat(np.arange(len(unit)), np.diff(limits).astype(int))
        same, each = (subject[a] == subject[b])[a < b], np.bincount(subject)
        rejected.append(each @ (each - 1) // 2 - same.sum())
        accepted.append((~same).sum())
    return rejected + accepted


def error_rates(rng, scale, make=faces, at_target=False):
    samples, x = make(rng, int(24_000 * scale))
    threshold = thresholds.threshold_at_fmr(mg.from_embeddings(samples, x), "group", 1e-4)
    where = {"fmr": 1e-4} if at_target else {"threshold": threshold}
    return (
        lambda: mg.error_rates(mg.from_embeddings(samples, x), "group", **where).errors,
        {"faiss range search": lambda: range_search(samples, x, threshold)},
        2,  # float32 may move a pair across the threshold
    )


def hair_pairing(rng, scale, make=drawn_masks):
    a, b = make(rng, int(4000 * scale))

    def product():
        x, y = (masks.reshape(len(masks), -1).astype(np.float32) for masks in (a, b))
        both = x @ y.T
        iou = both / np.maximum(x.sum(1)[:, None] + y.sum(1) - both, 1)
        best = pd.DataFrame({"b": iou.argmax(1), "iou": iou.max(1)}).query("iou > 0.8000001")
        return np.sort(best.groupby("b").iou.max())

    return lambda: np.sort(mg.match_hair(a, b).iou), {"float32 product": product}, 1e-6


def subsets(rng, scale, images=2127):
    """The paper's balanced subsets hold 344, 684 and 2,127 images a side."""
    samples, x = faces(rng, int(24_000 * scale))
    c = mg.from_embeddings(samples, x)
    groups, subject = c.groups("group"), c.subject
    sides = [np.sort(rng.choice(rows, int(images * scale), replace=False)) for rows in groups.cells.values()]
    whole = balancing.Subset("all", "0", "1", *groups.cells.values())
    subset, timed = whole.after("balanced", *sides), 100
    balanced = balancing.Balancing(c.samples, "group", groups, [whole, subset])

    def ours():
        gaps = random_subsets.random_gaps(mg.from_embeddings(samples, x), balanced)
        return gaps.groupby("scores").head(timed).random

    pools = [random_subsets.Pool(subject, groups.cells[name], rows) for name, rows in subset.sides.items()]
    draws = [[pool.draw(each) for pool in pools] for each in np.random.default_rng(0).spawn(timed)]

    def rescoring():
        unit = c.vectors / np.linalg.norm(c.vectors, axis=1, keepdims=True)
        return np.ravel([dense_gaps((unit[rows], subject[rows]) for rows in draw) for draw in draws], "F")

    rescoring.extrapolate = random_subsets.SUBSETS / timed
    return ours, {"rescoring each (100 timed)": rescoring}, 1e-3


def resample(samples, rng):
    """The rows of as many people as there are, drawn with replacement."""
    people = list(samples.groupby("subject").indices.values())
    return np.concatenate([people[drawn] for drawn in rng.integers(len(people), size=len(people))])


def genuine_and_highest(unit, subject, count):
    """The genuine scores and the highest impostor scores. Keeping no others saves time and memory."""
    genuine, highest, floor = [], np.empty(0, np.float32), -np.inf
    for start in range(0, len(unit), 1024):
        block = unit[start : start + 1024] @ unit[start:].T
        same, later = subject[start : start + 1024, None] == subject[start:], ~np.tri(*block.shape, dtype=bool)
        genuine.append(block[same & later])
        highest = np.r_[highest, block[(block > floor) & later & ~same]]
        if len(highest) > count:
            highest = np.partition(highest, -count)[-count:]
            floor = highest.min()
    return np.concatenate(genuine), highest


def matcher_comparison(rng, scale, fmr=1e-4):
    """The plain bootstrap scores every resample again, and sets both matchers' thresholds again."""
    samples, old = faces(rng, int(24_000 * scale))
    matchers = {"new": old + 0.3 * rng.standard_normal(old.shape, np.float32), "old": old}

    def ours():
        comparisons = {name: mg.from_embeddings(samples, x) for name, x in matchers.items()}
        table = mg.compare_matchers(comparisons, "group", fmr=fmr)
        return table.query("what == 'rate' and metric == 'FNMR' and group_a != 'all'")[["value_a", "value_b"]].T

    def fnmrs(table, x):
        sides = list(unit_groups(table, x))
        allowed = int(fmr * sum(len(unit) ** 2 - np.sum(np.bincount(subject) ** 2) for unit, subject in sides) / 2)
        genuine, impostor = zip(*(genuine_and_highest(*side, allowed + 1) for side in sides), strict=True)
        threshold = np.sort(np.concatenate(impostor))[-allowed - 1]
        return [np.mean(scores <= threshold) for scores in genuine]

    def of_rows(rows):
        return [fnmrs(samples.iloc[rows], x[rows]) for x in matchers.values()]

    return ours, {"bootstrap by person": bootstrap_of(of_rows, samples, rng)}, 1e-3


def bootstrap_of(statistic, samples, rng):
    """Its last replicate is the whole data, which gives the answer to compare."""

    def bootstrap():
        for _ in range(TIMED_REPLICATES - 1):
            statistic(resample(samples, rng))
        return statistic(np.arange(len(samples)))

    bootstrap.extrapolate = REPLICATES / TIMED_REPLICATES
    return bootstrap


def explanation(rng, scale):
    """At the size of LFW's features. The plain bootstrap fits the weights again and rescores, for one measure alone."""
    import statsmodels.formula.api as smf

    samples, x = faces(rng, int(10_000 * scale))
    samples = samples.assign(quality=rng.normal(samples.subject % 2, 1), in_a=1 - samples.subject % 2)

    def ours():
        gaps = mg.explain_gap(mg.from_embeddings(samples, x), "group", ["quality"], threshold=0.15)
        return gaps.query("measure == 'impostor' and held_equal == 'quality'").gap

    def weighted_gap(rows):
        table, moments = samples.iloc[rows], []
        weight = abs(table.in_a - smf.logit("in_a ~ bs(quality, df=4, degree=2)", table).fit(disp=False).predict())
        for (unit, subject), (_, w) in zip(unit_groups(table, x[rows]), weight.groupby(table.group), strict=True):
            w, is_impostor = w.to_numpy(np.float32), subject[:, None] != subject
            scores = (unit @ unit.T) * is_impostor
            count, total, squares = (w @ values @ w for values in (is_impostor, scores, scores**2))
            moments.append((total / count, squares / count - (total / count) ** 2))
        (mean_a, variance_a), (mean_b, variance_b) = moments
        return (mean_a - mean_b) / np.sqrt((variance_a + variance_b) / 2)

    return ours, {"bootstrap by person": bootstrap_of(weighted_gap, samples, rng)}, 1e-4


def identification(rng, scale, make=faces, dimensions=192):
    """The fingerprint paper's D1: four groups, two prints a subject, 100,000 distractors."""
    sizes = (np.array([762, 5594, 1195, 7917]) * scale).astype(int)
    samples, x = make(rng, 2 * sizes.sum() + int(100_000 * scale), dimensions, each=2)
    is_known = (samples.subject < sizes.sum()).to_numpy()
    samples, x, distractors = samples[is_known].reset_index(drop=True), x[is_known], x[~is_known]
    samples["group"] = np.repeat(list("abcd"), sizes)[samples.subject]
    c = mg.from_embeddings(samples, x)
    seeded, cells = np.random.default_rng(0), c.groups("group").cells
    draws = [{name: draw_cohort(c, rows, sizes.min(), seeded) for name, rows in cells.items()} for _ in range(5)]

    def flat_search():
        import faiss

        unit, strangers = (z / np.linalg.norm(z, axis=1, keepdims=True) for z in (c.vectors, distractors))
        errors = np.zeros((2, 4))
        for cohorts in draws:
            for number, (name, cohort) in enumerate(cohorts.items()):
                gallery, mated = gallery_for(c, name, cohorts, "paper"), len(cohort.mates)
                index = faiss.IndexFlatIP(dimensions)
                index.add(np.vstack([unit[gallery], strangers]))
                score, found = index.search(unit[cohort.probes], 5)
                is_mate = np.r_[gallery, np.full(len(strangers), -1)][found[:mated]] == cohort.mates[:, None]
                errors[:, number] += (score[mated:, 0] >= 0.35).sum(), mated - (is_mate & (score[:mated] >= 0.35)).sum()
        return errors.ravel()

    def ours():
        return mg.identification_rates(mg.from_embeddings(samples, x, distractors=distractors), "group", 0.35).errors

    return ours, {"faiss search per gallery": flat_search}, 1


WITH_MATCHGAP = """
import matchgap as mg, pandas as pd
c = mg.from_scores(pd.read_csv("samples.csv"), pd.read_csv("scores.csv", engine="pyarrow"))
print(*mg.error_rates(c, "group", threshold=3).rate)
"""
WITH_SCIKIT_LEARN = """
import pandas as pd
from sklearn.metrics import roc_curve
samples, pairs = pd.read_csv("samples.csv", index_col="sample"), pd.read_csv("scores.csv")
a, b = (samples.loc[pairs[side]].reset_index() for side in ("sample_a", "sample_b"))
rates = []
for _, own in pairs.assign(genuine=a.subject == b.subject).groupby(a.group):
    fmr, tmr, thresholds = roc_curve(own.genuine, own.score, drop_intermediate=False)
    at = (thresholds >= 3).sum() - 1
    rates.append((1 - tmr[at], fmr[at]))
print(*(rate for metric in zip(*rates) for rate in metric))
"""


def score_file(rng, scale):
    """Each side is a whole process, with its imports."""
    folder = TemporaryDirectory()
    write_sparse_scores(Path(folder.name), rng, scale)

    def run(program):
        return run_python(folder.name, "-c", program).split()

    return partial(run, WITH_MATCHGAP), {"pandas and scikit-learn": partial(run, WITH_SCIKIT_LEARN)}, 1e-3


def threshold_and_eer(rng, scale):
    samples, pairs, genuine, _ = listed_scores(rng, int(1e7 * scale))
    samples, score = samples.assign(group="all"), pairs.score.to_numpy()

    def ours():
        c = mg.from_scores(samples, pairs)
        return thresholds.threshold_at_fmr(c, "group", 1e-4), mg.equal_error_rates(c, "group").rate[0]

    def with_bob():
        import bob.measure

        negatives, positives = score[~genuine], score[genuine]
        return bob.measure.far_threshold(negatives, positives, 1e-4), bob.measure.eer(negatives, positives)

    # The two thresholds lie at either end of the gap between two scores.
    return ours, {"bob.measure": with_bob}, 2e-3 / scale


JOBS = {
    "rates": error_rates,
    "rates-shaped": partial(error_rates, make=shaped_faces),
    "rates-real": partial(error_rates, make=real_faces),
    "rates-at-fmr": partial(error_rates, at_target=True),
    "dprime": dprime,
    "dprime-real": partial(dprime, make=real_faces),
    "hair": hair_pairing,
    "hair-real": partial(hair_pairing, make=real_masks),
    "identification": identification,
    "identification-shaped": partial(identification, make=shaped_faces, dimensions=512),
    "eer": threshold_and_eer,
    "subsets": partial(subsets, images=684),
    "large-subsets": subsets,
    "matchers": matcher_comparison,
    "explain": explanation,
    "file": score_file,
}


def measure(job, is_ours, scale):
    """The alternative's name, the answer, how far the two answers may differ, and the time."""
    ours, alternative, tolerance = JOBS[job](np.random.default_rng(0), scale)
    [(name, theirs)] = alternative.items()
    call = ours if is_ours else theirs
    answer, seconds = best_time(call)
    return name, np.asarray(answer, float), tolerance, seconds * getattr(call, "extrapolate", 1)


if __name__ == "__main__":
    jobs, scale = command_line(JOBS)
    for job in jobs:
        _, ours, tolerance, seconds = in_fresh_process(measure, job, True, scale)
        name, theirs, _, their_seconds = in_fresh_process(measure, job, False, scale)
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0)
        ratio = their_seconds / seconds
        print(f"{job}: {seconds:.3f} s; {name}: {their_seconds:.3f} s; {ratio:.2f} times as fast", flush=True)
