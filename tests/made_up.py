"""Small inputs, and slow but plain answers to compare with."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from onnx import TensorProto, helper
from scipy.spatial.distance import cdist

import matchgap as mg

ROOT = Path(__file__).parents[1]


def world(seed=0, subjects=30, dimensions=8, groups=("x", "y"), noise=0.7):
    """Subjects with one to four samples, in shuffled order."""
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(subjects), rng.integers(1, 5, subjects)))
    samples = pd.DataFrame(
        {
            "sample": [f"s{number}" for number in range(len(subject))],
            "subject": [f"p{number}" for number in subject],
            "group": np.array(groups)[subject % len(groups)],
        }
    )
    centres = rng.normal(0.2, 1, (subjects, dimensions))
    return samples, (centres[subject] + rng.normal(0, noise, (len(subject), dimensions))).astype(np.float32)


def every_pair(samples, embeddings, metric="cosine"):
    """One row per unordered pair; `group` is set when both samples share it."""
    a, b = np.array(list(combinations(range(len(samples)), 2))).T
    distance = cdist(embeddings, embeddings, metric)[a, b]
    left, right = (samples.iloc[side].reset_index(drop=True) for side in (a, b))
    return pd.DataFrame(
        {
            "sample_a": left["sample"],
            "sample_b": right["sample"],
            "score": 1 - distance if metric == "cosine" else distance,
            "subject_a": left.subject,
            "subject_b": right.subject,
            "genuine": left.subject == right.subject,
            "group": left.group.where(left.group == right.group),
        }
    )


def listed(genuine=(), impostor=(), **options):
    """Comparisons in one group, in which no two pairs share a subject."""
    scores = [*genuine, *impostor]
    subjects = [f"{n}" if n < len(genuine) else f"{n}{side}" for n in range(len(scores)) for side in "ab"]
    names = [f"{n}{side}" for n in range(len(scores)) for side in "ab"]
    samples = pd.DataFrame({"sample": names, "subject": subjects, "group": "x"})
    pairs = pd.DataFrame({"sample_a": names[::2], "sample_b": names[1::2], "score": scores})
    return mg.from_scores(samples, pairs, **options)


STUDY = """
[[dataset]]
name = "toy"
samples = "samples.csv"
groups = ["group"]

[[dataset.matcher]]
name = "net"
embeddings = "net.npy"
threshold = 0.5
"""


def write_study(folder, text=STUDY, samples=None, embeddings=None):
    made = world()
    (made[0] if samples is None else samples).to_csv(folder / "samples.csv", index=False)
    np.save(folder / "net.npy", made[1] if embeddings is None else embeddings)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def onnx_file(folder, shape):
    """A model whose embedding is its input."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, size) for name, size in [("x", shape), ("y", None)])
    graph = helper.make_graph([helper.make_node("Flatten", ["x"], ["y"])], "flatten", [x], [y])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    (folder / "flat.onnx").write_bytes(model.SerializeToString())
    return folder / "flat.onnx"
