"""Each heavy job beside the best alternative: whole calls from raw arrays, with the answers compared.

    python tests/benchmarks/speed.py [JOB ...] [--scale 0.1] [--avx2] [--cpu-time]

Jobs that end in -real use the bundled LFW data as it is, and those that end in -shaped use simulated embeddings with
the spectrum of those real ones. The others use random embeddings of full rank, which is the hardest case.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import matchgap as mg
from matchgap.analysis import balancing, random_subsets, thresholds
from matchgap.analysis.galleries import draw_cohort, gallery_for
from matchgap.study.simulation import hair

REPLICATES, TIMED_REPLICATES = 1000, 2  # the bootstraps are extrapolated from a few


def faces(rng, size=24_000, dimensions=512, each=6, groups=2):
    """Shuffled, as users' files are."""
    subject = rng.permutation(size) // each
    samples = pd.DataFrame({"sample": range(size), "subject": subject, "group": (subject % groups).astype(str)})
    x = rng.standard_normal((size // each + 1, dimensions), np.float32)[subject]
    for rows in np.array_split(np.arange(size), size // 10_000 + 1):
        noise = rng.uniform(0.6, 2.2, (len(rows), 1)).astype(np.float32)
        x[rows] += noise * rng.standard_normal((len(rows), dimensions), np.float32) + 0.15 * (subject[rows, None] % 2)
    return samples, x


def real_faces(rng, size=None):
    """EdgeFace on LFW. The bundle keeps 192 numbers for each face, which a rotation spreads over 512 again."""
    c = mg.Study("bundled")["LFW"]["edgeface"].comparisons
    samples = pd.DataFrame({"subject": c.subject, "group": c.samples.gender})[~c.failed].reset_index(drop=True)
    return samples, c.vectors[~c.failed].astype(np.float32) @ rotation(rng, c.vectors.shape[1], 512)


def shaped_faces(rng, size, dimensions=512, **options):
    """Any number of simulated faces that vary as much along each axis as the real ones do."""
    spread = np.linalg.svd(real_faces(rng)[1], compute_uv=False)[:192]
    samples, x = faces(rng, size, len(spread), **options)
    return samples, x * spread @ rotation(rng, len(spread), dimensions)


def rotation(rng, dimensions, into):
    return np.linalg.qr(rng.standard_normal((into, dimensions), np.float32)).Q.T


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


def drawn_masks(rng, size):
    return [hair.draw_masks(rng.normal(mean, 0.1, size).clip(0, 1), rng).pixels > 0 for mean in (0.4, 0.25)]


def real_masks(rng, size):
    lfw = mg.Study("bundled")["LFW"]
    return [lfw.masks.pixels[lfw.samples.gender == gender] > 0 for gender in ("male", "female")]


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

    def bootstrap():
        people = list(samples.groupby("subject").indices.values())
        for _ in range(TIMED_REPLICATES - 1):
            weighted_gap(np.concatenate([people[drawn] for drawn in rng.integers(len(people), size=len(people))]))
        return [weighted_gap(np.arange(len(samples)))]

    bootstrap.extrapolate = REPLICATES / TIMED_REPLICATES
    return ours, {"bootstrap by person": bootstrap}, 1e-4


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


def listed_scores(rng, count):
    """Every genuine pair, and impostor pairs within two groups, in random order."""
    size = int(20 * np.sqrt(count)) // 8 * 8
    samples = pd.DataFrame(
        {"sample": range(size), "subject": np.arange(size) // 4, "group": np.arange(size) * 2 // size}
    )
    steps = count // size
    a = np.repeat(np.arange(size), steps)
    b = (a + np.tile(np.arange(steps) + 1, size)) % (size // 2) + a // (size // 2) * (size // 2)
    a, b = np.array([a, b])[:, rng.permutation(len(a))]
    genuine = a // 4 == b // 4
    pairs = pd.DataFrame({"sample_a": a, "sample_b": b, "score": rng.normal(4.5 * genuine, 1 + 0.1 * (a < size // 2))})
    return samples, pairs, genuine, a * 2 // size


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
    """Half a million scores among 140,000 named samples. Each side is a whole process, with its imports."""
    size, count, folder = int(35_000 * scale) * 4, int(500_000 * scale), TemporaryDirectory()
    names, subject = np.array([f"images/{number:07}.jpg" for number in range(size)]), np.arange(size) // 4
    a = rng.integers(size, size=count)
    b = np.where(rng.random(count) < 0.1, a ^ 1, (a + 8 * rng.integers(1, size // 8, count)) % size)
    pairs = pd.DataFrame({"a": np.minimum(a, b), "b": np.maximum(a, b)}).drop_duplicates()
    score = rng.normal(4.5 * (subject[pairs.a] == subject[pairs.b])).round(6)
    tables = {
        "samples.csv": {"sample": names, "subject": subject, "group": subject % 2},
        "scores.csv": {"sample_a": names[pairs.a], "sample_b": names[pairs.b], "score": score},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(Path(folder.name, name), index=False)

    def run(program):
        return subprocess.check_output([sys.executable, "-c", program], cwd=folder.name, text=True).split()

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
    "explain": explanation,
    "file": score_file,
}


def cpu_time():
    return sum(os.times()[2:4]) + time.process_time()


def measure(job, is_ours, options):
    """The answer, the best of a few times after imports, and the process's peak in GB."""
    ours, alternative, tolerance = JOBS[job](np.random.default_rng(options.seed), options.scale)
    [(name, theirs)] = alternative.items()
    call, clock = ours if is_ours else theirs, cpu_time if options.cpu_time else time.perf_counter
    seconds = []
    while len(seconds) < 3 or (len(seconds) < 5 and sum(seconds) < 3):  # the first may compile, or meet new memory
        started = clock()
        answer = np.asarray(call(), float)
        seconds.append(clock() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return name, answer, tolerance, min(seconds) * getattr(call, "extrapolate", 1), peak


def restrict_to_avx2():
    """For the processes that start from now on."""
    os.environ["PYTHONPATH"] = str(Path(__file__).absolute().with_name("avx2"))


def in_fresh_process(*arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(*arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--avx2", action="store_true", help="use no instructions beyond AVX2")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1")
    options = parser.parse_args()
    if options.avx2:
        restrict_to_avx2()
    for job in options.jobs:
        _, ours, tolerance, seconds, peak = in_fresh_process(measure, job, True, options)
        name, theirs, _, their_seconds, their_peak = in_fresh_process(measure, job, False, options)
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0)
        print(
            f"{job}: {seconds:.3f} s, {peak:.1f} GB; {name}: {their_seconds:.3f} s, {their_peak:.1f} GB; "
            f"{their_seconds / seconds:.1f} times as fast",
            flush=True,
        )
