"""From the text of a column to numbers, flags and labels."""

import numpy as np
import pandas as pd

from matchgap.errors import InputError

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none"]  # in columns of numbers or flags; never in labels
FLAGS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], True) | dict.fromkeys(["false", "no", "n", "0", "0.0"], False)


def refuse(text: pd.Series, bad: pd.Series, expected: str) -> None:
    if bad.any():
        row = bad.idxmax()
        value = "" if pd.isna(text[row]) else text[row]
        raise InputError(f"Data row {row + 1} has {text.name} '{value}', which is not {expected}.")


def as_numbers(text: pd.Series) -> pd.Series:
    given = text.where(~text.str.lower().isin(MISSING))
    commas = given.str.contains(",", regex=False)
    if commas.any():
        refuse(
            text,
            commas & given.str.contains(".", regex=False).any(),
            "written like the column's other numbers",
        )
        thousands = given.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
        refuse(text, commas & thousands[commas].all(), "clearly a decimal or thousands; write it without a comma")
        given = given.str.replace(",", ".")
    refuse(text, given.notna() & ~np.isfinite(pd.to_numeric(given, errors="coerce")), "a finite number")
    return given.astype(float)  # unlike to_numeric, exact to the last digit


def as_flags(text: pd.Series) -> pd.Series:
    words = text.fillna("").str.lower()
    refuse(text, ~words.isin([*FLAGS, *MISSING]), "true or false")
    return words.map(FLAGS).astype("boolean")


def one_spelling(labels: pd.Series) -> pd.Series:
    """`Female` and `female` are one group, under the commoner spelling."""
    spellings = labels.value_counts().sort_index().sort_values(kind="stable").index
    return labels.str.casefold().map({label.casefold(): label for label in spellings}).astype("str")


def numbers_or_labels(text: pd.Series) -> pd.Series:
    """Labels if most cells are not numbers, or there are few values. Among numbers, a word is an error."""
    numeric = pd.to_numeric(text.dropna().str.replace(",", "."), errors="coerce").notna().mean() > 0.5
    return as_numbers(text) if numeric and text.nunique() > 10 else one_spelling(text)
