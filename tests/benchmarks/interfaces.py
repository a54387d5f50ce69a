"""Each feature through each interface: the function, the audit's table and the command's chapter.

    python tests/benchmarks/interfaces.py [FORM ...] [--scale 0.1] [--avx2]

At a scale of 1 the study is the size of LFW, or has half a million listed scores. It has two matchers and a quality
score. Every time is from a fresh process, and includes reading the files.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import matchgap as mg
from matchgap.analysis.random_subsets import random_gaps
from speed_data import shaped_faces
from timing import command_line, in_fresh_process, run_python

SAMPLES, SCORES, MATCHERS = 13_000, 500_000, ("new", "old")
STUDY = """
[[dataset]]
name = "faces"
samples = "samples.csv"
groups = "group"
balance = "group"
balance_on = "setting"
"""


class Feature(NamedTuple):
    function: Callable  # of a dict of comparisons
    table: str
    chapter: str


def of_one(function, *arguments):
    return lambda matchers: [function(c, "group", *arguments) for c in matchers.values()]


def balanced_against_random(matchers):
    balanced = mg.balance_columns(matchers["new"], "group", ["setting"])
    return [random_gaps(c, balanced) for c in matchers.values()]


FEATURES = {
    "det_curves": Feature(of_one(mg.det_curves), "det", "02"),
    "compare_groups": Feature(of_one(mg.compare_groups), "verification_tests", "03"),
    "cross_group_fmr": Feature(of_one(mg.cross_group_fmr), "cross_group_fmr", "03"),
    "compare_matchers": Feature(partial(mg.compare_matchers, by="group"), "matcher_comparison", "03"),
    "identification_rates": Feature(of_one(mg.identification_rates), "identification_rates", "04"),
    "explain_gap": Feature(of_one(mg.explain_gap, ["quality"]), "explained_gaps", "05"),
    "random_gaps": Feature(balanced_against_random, "hair_random_subsets", "06"),
}


def write_study(folder, form, scale):
    rng = np.random.default_rng(0)
    samples, old = shaped_faces(rng, int(SAMPLES * scale))
    samples["quality"] = rng.normal(50 + 5 * (samples.subject % 2), 10).round()
    # The groups share a setting in a quarter of their samples, and balancing keeps those.
    samples["setting"] = samples.group.where(rng.random(len(samples)) > 0.25, "shared")
    samples.to_csv(folder / "samples.csv", index=False)

    study, pairs = STUDY, listed_pairs(samples, int(SCORES * scale), rng)
    for name, x in zip(MATCHERS, (old + rng.normal(0, 0.2 * old.std(), old.shape), old), strict=True):
        unit = (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32)
        study += f'[[dataset.matcher]]\nname = "{name}"\n'
        if form == "scores":
            pairs.assign(score=scores_of(pairs, unit)).to_csv(folder / f"{name}.csv", index=False)
            study += f'scores = "{name}.csv"\n'
        else:
            np.save(folder / f"{name}.npy", unit)
            study += f'embeddings = "{name}.npy"\nmetric = "{form}"\n'
    (folder / "study.toml").write_text(study)


def listed_pairs(samples, count, rng):
    """Every genuine pair, and random impostor pairs."""
    genuine = samples.merge(samples, on="subject", suffixes=("_a", "_b"))[["sample_a", "sample_b"]]
    drawn = pd.DataFrame(rng.integers(len(samples), size=(2 * count, 2)), columns=genuine.columns)
    return pd.concat([genuine, drawn]).query("sample_a < sample_b").drop_duplicates().head(count)


def scores_of(pairs, unit):
    parts = np.array_split(pairs.to_numpy(), len(pairs) // 10_000 + 1)
    return np.concatenate([np.vecdot(unit[part[:, 0]], unit[part[:, 1]]) for part in parts]).round(6)


def through_function(folder, form, feature):
    samples = pd.read_csv(folder / "samples.csv")
    if form == "scores":
        matchers = {name: mg.from_scores(samples, pd.read_csv(folder / f"{name}.csv")) for name in MATCHERS}
    else:
        matchers = {name: mg.from_embeddings(samples, np.load(folder / f"{name}.npy"), form) for name in MATCHERS}
    FEATURES[feature].function(matchers)


def through_audit(folder, feature):
    mg.audit(folder / "study.toml")[FEATURES[feature].table]


def through_command(folder, *options):
    with TemporaryDirectory() as out:
        run_python(folder, "-m", "matchgap", "run", "study.toml", "--out", out, *options)


def seconds(call, *arguments):
    _ = mg.audit  # its imports are not part of the time
    started = time.perf_counter()
    call(*arguments)
    return round(time.perf_counter() - started, 2)


def measure(form, scale):
    rows, by_chapter = {}, {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        in_fresh_process(write_study, folder, form, scale)
        for name, feature in FEATURES.items():
            if form == "scores" and name == "identification_rates":  # a search needs every pair
                continue
            if feature.chapter not in by_chapter:
                by_chapter[feature.chapter] = seconds(through_command, folder, "--only", feature.chapter)
            rows[name] = {
                "function": in_fresh_process(seconds, through_function, folder, form, name),
                "audit": in_fresh_process(seconds, through_audit, folder, name),
                "command": by_chapter[feature.chapter],
            }
        rows["everything"] = {"command": seconds(through_command, folder)}
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    forms, scale = command_line(["cosine", "euclidean", "scores"])
    for form in forms:
        print(f"{form}, scale {scale:g}\n{measure(form, scale).to_string(na_rep='')}", flush=True)
