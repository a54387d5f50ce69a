"""The time and peak memory of everyday audits, and of very large inputs. It needs about 10 GB of memory.

python tests/benchmarks/scale.py [CASE ...] [--avx2]
"""

import resource
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import matchgap as mg
from speed_data import faces, listed_scores, write_sparse_scores
from timing import command_line, in_fresh_process, run_python

STUDY = '[[dataset]]\nname = "d"\nsamples = "samples.csv"\ngroups = "group"\n[[dataset.matcher]]\nname = "m"\n'
IMPORTS = "import pandas, scipy.stats, statsmodels.api, matplotlib.pyplot"


def example(folder):
    run_python(folder, "-m", "matchgap", "example", "embeddings", ".")


def embeddings(folder, scale, size=24_000, dimensions=512, one_subject=0, distractors=0, **options):
    rng = np.random.default_rng(0)
    samples, x = faces(rng, int(size * scale), dimensions, **options)
    samples.loc[: one_subject - 1, ["subject", "group"]] = 2, "0"
    samples.to_csv(folder / "samples.csv", index=False)
    np.save(folder / "x.npy", x)
    np.save(folder / "others.npy", rng.standard_normal((int(distractors * scale), dimensions), np.float32))
    (folder / "study.toml").write_text(f'{STUDY}embeddings = "x.npy"')


def groups(folder, scale, count):
    """Each has 60 people."""
    embeddings(folder, scale, size=180 * count, dimensions=128, each=3, groups=count)


def sparse_scores(folder, scale):
    write_sparse_scores(folder, np.random.default_rng(0), scale)
    (folder / "study.toml").write_text(f'{STUDY}scores = "scores.csv"')


def scores(folder, scale, count):
    samples, pairs, *_ = listed_scores(np.random.default_rng(0), int(count * scale))
    samples.to_csv(folder / "samples.csv", index=False)
    csv.write_csv(pa.table(pairs.round(6)), folder / "scores.csv")
    (folder / "study.toml").write_text(f'{STUDY}scores = "scores.csv"')


def function(folder, analysis, **options):
    x, others = np.load(folder / "x.npy"), np.load(folder / "others.npy")
    analysis(mg.from_embeddings(pd.read_csv(folder / "samples.csv"), x, distractors=others), "group", **options)


def command(folder):
    run_python(folder, "-m", "matchgap", "run", "study.toml")


def imports(folder):
    run_python(folder, "-c", IMPORTS)


# For each case, what writes its files and what is timed.
CASES = {
    "imports": (lambda folder, scale: None, imports),
    "example": (lambda folder, scale: example(folder), command),
    "half-million-scores": (sparse_scores, command),
    "12-groups": (partial(groups, count=12), command),
    "100-groups": (partial(groups, count=100), command),
    "5-million-scores": (partial(scores, count=5 * 10**6), command),
    "50-million-scores": (partial(scores, count=5 * 10**7), command),
    "million-embeddings": (partial(embeddings, size=10**6), partial(function, analysis=mg.dprime_gaps)),
    "million-distractors": (
        partial(embeddings, size=3048, dimensions=192, each=2, distractors=10**6),
        partial(function, analysis=mg.identification_rates),
    ),
    "half-of-pairs-match": (embeddings, partial(function, analysis=mg.error_rates, fmr=0.5)),
    "5000-of-one-subject": (partial(embeddings, one_subject=5000), partial(function, analysis=mg.error_rates)),
}


def write(case, folder, scale):
    CASES[case][0](folder, scale)


def measure(case, folder):
    started = time.perf_counter()
    CASES[case][1](folder)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return time.perf_counter() - started, peak / 1e6


if __name__ == "__main__":
    cases, scale = command_line(CASES)
    for case in cases:
        with TemporaryDirectory() as folder:
            in_fresh_process(write, case, Path(folder), scale)
            seconds, peak = in_fresh_process(measure, case, Path(folder))
        print(f"{case}: {seconds:.1f} s, {peak:.1f} GB", flush=True)
