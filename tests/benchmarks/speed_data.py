"""The inputs of the speed benchmarks."""

import numpy as np
import pandas as pd

import matchgap as mg
from matchgap.study.simulation import hair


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


def drawn_masks(rng, size):
    return [hair.draw_masks(rng.normal(mean, 0.1, size).clip(0, 1), rng).pixels > 0 for mean in (0.4, 0.25)]


def real_masks(rng, size):
    lfw = mg.Study("bundled")["LFW"]
    return [lfw.masks.pixels[lfw.samples.gender == gender] > 0 for gender in ("male", "female")]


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


def write_sparse_scores(folder, rng, scale=1):
    """Half a million scores among 140,000 named samples, in samples.csv and scores.csv."""
    size, count = int(35_000 * scale) * 4, int(500_000 * scale)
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
        pd.DataFrame(columns).to_csv(folder / name, index=False)
