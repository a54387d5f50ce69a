"""Read users' files. Each reader checks its file and names the row at fault."""

import csv
import re
from collections.abc import Callable
from contextlib import suppress
from io import StringIO
from pathlib import Path
from zipfile import BadZipFile

import duckdb
import numpy as np
import pandas as pd

from matchgap.errors import InputError, concerning, require_columns
from matchgap.masks import Masks

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none"]  # in columns of numbers or flags; never in labels
FLAGS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], True) | dict.fromkeys(["false", "no", "n", "0", "0.0"], False)
NUMBER = r"\s*([-+.\de]+)\s*"
HAIR_LINE = (
    rf"^(.+?)\s*\|\s*\{{'bald':{NUMBER},[^|]*\|{NUMBER}\|"
    rf"\s*\{{'\w+':{NUMBER},\s*'\w+':{NUMBER},\s*'\w+':{NUMBER}\}}\s*\|\s*\[(True|False),{NUMBER}\]$"
)


def column_name(header: str) -> str:
    return "_".join(header.lower().split())


def read_table(path: Path, needed: list[str]) -> pd.DataFrame:
    """Every cell as text without stray spaces, missing where blank; empty rows dropped."""
    try:
        text = path.read_text("utf-8-sig")
        lines = StringIO(re.sub(r"(?m)^\s*\n", "", text))
        with duckdb.connect() as database:
            cells = database.read_csv(lines, header=False, all_varchar=True, quotechar='"', comment="").df()
    except UnicodeDecodeError:
        raise InputError("This is not text in UTF-8. In a spreadsheet, save it as CSV UTF-8.") from None
    except duckdb.Error:
        raise InputError(_ragged_line(text) or "This is empty, or not a table of delimited text.") from None
    cells = cells.astype("str").apply(lambda column: column.str.strip().replace("", None)).astype("str")
    cells = cells.dropna(how="all").reset_index(drop=True)
    if cells.empty:
        raise InputError("The table is empty.")
    # The header is the row that names the columns we need, so a title may stand above it.
    top = cells.head(20).fillna("").map(column_name)
    header = top.isin(needed).sum(axis=1).idxmax()
    table = cells[header + 1 :].set_axis(top.loc[header], axis=1).drop(columns="", errors="ignore")
    if not set(needed) <= set(table) and (ragged := _ragged_line(text)):
        raise InputError(ragged)
    require_columns(table.columns, needed)
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are called '{table.columns[table.columns.duplicated()][0]}'.")
    return table.rename_axis(columns=None).reset_index(drop=True)


def _ragged_line(text: str) -> str:
    """Names the line that spoilt a table, which DuckDB does not."""
    reader = csv.reader(StringIO(text), delimiter=max(",;\t", key=text.count))
    with suppress(csv.Error):
        (_, expected), *rows = [(reader.line_num, len(row)) for row in reader if "".join(row).strip()] or [(0, 0)]
        for line, fields in rows:
            if fields != expected:
                return f"Line {line} has {fields} fields, but the first has {expected}."
    return ""


def _refuse(text: pd.Series, bad: pd.Series, expected: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(f"Data row {row + 1} has {text.name} '{text.iloc[row]}', which is not {expected}.")


def as_numbers(text: pd.Series) -> pd.Series:
    given = text.where(~text.str.lower().isin(MISSING))
    commas = given.str.contains(",", regex=False)
    if commas.any():
        _refuse(
            text,
            commas & given.str.contains(".", regex=False).any(),
            "written like the column's other numbers",
        )
        thousands = given.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
        _refuse(text, commas & thousands[commas].all(), "clearly a decimal or thousands; write it without a comma")
        given = given.str.replace(",", ".")
    _refuse(text, given.notna() & ~np.isfinite(pd.to_numeric(given, errors="coerce")), "a finite number")
    return given.astype(float)  # unlike to_numeric, exact to the last digit


def as_flags(text: pd.Series) -> pd.Series:
    words = text.fillna("").str.lower()
    _refuse(text, ~words.isin([*FLAGS, *MISSING]), "true or false")
    return words.map(FLAGS).astype("boolean")


def one_spelling(labels: pd.Series) -> pd.Series:
    """`Female` and `female` are one group, under the commoner spelling."""
    spellings = labels.value_counts().sort_index().sort_values(kind="stable").index
    return labels.str.casefold().map({label.casefold(): label for label in spellings}).astype("str")


def read_samples(path: Path, groups: list[str]) -> pd.DataFrame:
    with concerning(path):
        table = read_table(path, ["sample", "subject", *groups])
        converters: dict[str, Callable[[pd.Series], pd.Series]] = dict.fromkeys(groups, one_spelling)
        converters |= {"quality": as_numbers, "bald": as_flags, "facial_hair": as_flags}
        return table.assign(**{name: convert(table[name]) for name, convert in converters.items() if name in table})


def read_scores(path: Path) -> pd.DataFrame:
    with concerning(path):
        table = read_table(path, ["sample_a", "sample_b", "score"])
        return table.assign(score=as_numbers(table["score"]))


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        loaded = np.load(path, allow_pickle=False)
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, BadZipFile):
        raise InputError(
            "This is not a whole .npy or .npz file of numbers. Pickles are refused because they can run code: "
            "save a plain array with numpy.save."
        ) from None


def _only(arrays: dict[str, np.ndarray]) -> np.ndarray:
    if len(arrays) != 1:
        raise InputError(f"One array is expected, but this holds {len(arrays)}: {', '.join(list(arrays)[:5])}.")
    return next(iter(arrays.values()))


def read_array(path: Path) -> np.ndarray:
    with concerning(path):
        return _only(_arrays(path))


def read_masks(path: Path) -> Masks:
    """One boolean array, or the arrays `bits` and `shape` of masks already packed."""
    with concerning(path):
        arrays = _arrays(path)
        if set(arrays) != {"bits", "shape"}:
            return Masks.of(_only(arrays))
        bits, shape = arrays["bits"], arrays["shape"]
        if shape.shape != (2,) or bits.dtype != np.uint8 or bits.shape[1:] != (-(-shape.prod() // 8),):
            raise InputError(f"Packed masks of shape {shape} do not fit {bits.dtype} bits of shape {bits.shape}.")
        return Masks(bits, tuple(shape.tolist()))


def read_hair_attributes(path: Path) -> pd.DataFrame:
    """The classifier outputs in the format that Bhatta et al. released, indexed by sample."""
    lines = pd.Series(path.read_text("utf-8-sig", errors="replace").splitlines(), dtype="str").str.strip()
    fields = lines[(lines != "") & ~lines.str.startswith("#")].str.extract(HAIR_LINE)
    numbers = fields.drop(columns=[0, 6]).apply(pd.to_numeric, errors="coerce")
    if (bad := numbers.isna().any(axis=1)).any():
        raise InputError(
            f"{path}: Line {bad.idxmax() + 1} is not of the form "
            "name | {'bald': 0.1, ...} | 22.3 | {'moustache': 0.1, 'beard': 0.1, 'sideburns': 0.1} | [False, 98.4]"
        )
    columns = {
        "microsoft_bald": numbers[1],
        "hair_percent": numbers[2],
        "microsoft_facial_hair": numbers[[3, 4, 5]].max(axis=1),
        "amazon_facial_hair": fields[6] == "True",
        "amazon_confidence": numbers[7],
    }
    return pd.DataFrame(columns).set_index(fields[0].rename("sample"))
