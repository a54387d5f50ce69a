"""Who is in a data set, and what could not be used."""

import numpy as np
import pandas as pd

from matchgap.comparisons import Comparisons
from matchgap.groups import By, Groups


def group_sizes(samples: pd.DataFrame, by: By) -> pd.DataFrame:
    """Godbole et al.'s Table 1, with samples per subject."""
    rows = []
    for name, members in Groups(samples, by).cells.items():
        each = samples["subject"].iloc[members].value_counts()
        rows.append((name, len(each), len(members), (each == 1).sum(), each.median(), each.max()))
    columns = ["group", "subjects", "samples", "subjects_with_one_sample", "median_samples", "most_samples"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(share=table.subjects / table.subjects.sum())


def pair_counts(c: Comparisons, by: By) -> pd.DataFrame:
    """Each cell's comparisons and failures."""
    table = []
    for name, rows in Groups(c.samples, by).cells.items():
        genuine, (impostor, impostor_failed) = c.genuine.within(rows), c.impostor_counts(rows)
        failures = c.failed[rows].sum(), np.isnan(genuine.score).sum(), impostor_failed
        table.append((name, len(genuine), impostor.count, *failures))
    columns = ["group", "genuine", "impostor", "failed_to_enrol", "failed_genuine", "failed_impostor"]
    return pd.DataFrame(table, columns=columns)


def left_out(c: Comparisons, by: By) -> pd.DataFrame:
    """Everything that enters no group's rates, counted by reason."""
    groups = Groups(c.samples, by)
    cell_a, cell_b = groups.cell_of[c.genuine.a], groups.cell_of[c.genuine.b]
    counts = {
        "samples with a blank group label": np.sum(groups.cell_of < 0),
        "same-visit pairs": len(c.same_subject) - len(c.genuine),
        "genuine pairs across two groups": np.sum((cell_a != cell_b) & (cell_a >= 0) & (cell_b >= 0)),
        "impostor pairs that failed": sum(c.impostor_counts(rows)[1] for rows in groups.cells.values()),
    }
    return pd.DataFrame(counts.items(), columns=["reason", "count"])
