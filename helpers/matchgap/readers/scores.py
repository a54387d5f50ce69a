"""Score files and candidate lists. Most formats are one table of pairs under other column names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pandas as pd

from matchgap.errors import InputError, concerning
from matchgap.readers.cells import as_numbers, refuse
from matchgap.readers.tables import (
    MOST_BYTES,
    check_file,
    column_name,
    ragged_line,
    read_cells,
    read_table,
    require,
    under_header,
)

PAIR = ["sample_a", "sample_b", "score"]
BFW = {"p": "sample", "id": "subject", "g": "gender", "e": "ethnicity"}
BOB = {"template_id": "sample", "subject_id": "subject"}
BOB_COLUMNS = {
    4: ["subject_b", "subject_a", "sample_a", "score"],
    5: ["subject_b", "sample_b", "subject_a", "sample_a", "score"],
}
NIST = {"veriftempl": "sample_a", "enrolltempl": "sample_b", "simscore": "score"}
CANDIDATES = ["search", "candidate", "score"]
HEADERS = [*PAIR, "p1", "p2", "probe_template_id", "bio_ref_template_id", *NIST]


@dataclass(frozen=True)
class ScoreFile:
    """Pairs with `sample_a`, `sample_b` and `score`, and any attributes of the samples as `<name>_a` and `<name>_b`."""

    pairs: pd.DataFrame
    two_sided: bool  # probes and references are different samples, even where they bear one name

    @property
    def attributes(self) -> list[str]:
        """Those that are given for both sides."""
        return [name[:-2] for name in self.pairs if name.endswith("_a") and f"{name[:-2]}_b" in self.pairs]

    def apart(self) -> "ScoreFile":
        """With names that tell a probe from a reference."""
        names = {}
        for side, role in {"a": "probe/", "b": "reference/"}.items():
            subject = self.pairs[f"subject_{side}"].fillna("") + "/" if f"subject_{side}" in self.pairs else ""
            names[f"sample_{side}"] = role + subject + self.pairs[f"sample_{side}"]
        return ScoreFile(self.pairs.assign(**names), False)

    def samples(self, wanted: list[str]) -> pd.DataFrame:
        """The sample table that the pairs imply, with those of the `wanted` columns that they have."""
        names = [name for name in self.attributes if name in ("sample", *wanted)]
        sides = [self.pairs[[f"{name}_{side}" for name in names]].set_axis(names, axis=1) for side in "ab"]
        table = pd.concat([side.drop_duplicates() for side in sides]).drop_duplicates().sort_index(kind="stable")
        if (clash := table["sample"].duplicated()).any():
            name = table["sample"][clash].iloc[0]
            raise InputError(f"Data row {clash.idxmax() + 1} describes '{name}' otherwise than an earlier row.")
        return table.reset_index(drop=True)


def _our_name(header: str) -> str:
    if bob := re.fullmatch(r"(probe|bio_ref)_(.+)", header):
        return f"{BOB.get(bob[2], bob[2])}_{'a' if bob[1] == 'probe' else 'b'}"
    if bfw := re.fullmatch(r"(p|id|g|e)([12])", header):
        return f"{BFW.get(bfw[1], bfw[1])}_{'a' if bfw[2] == '1' else 'b'}"
    return NIST.get(header, header)


def _first_lines(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return [line.split() for line in islice(file, 50) if line.strip() and not line.startswith("#")] or [[]]


def _is_spaced(path: Path) -> bool:
    """bob's lines end in a score and NIST's start with its header. Neither has commas or semicolons between fields."""
    lines = _first_lines(path)
    fits = len({len(fields) for fields in lines[:2]}) == 1 and len(lines[0]) in BOB_COLUMNS
    score = re.fullmatch(r"-?(inf|nan|[\d.]+(e[-+]?\d+)?)", "".join(lines[0][-1:]), re.IGNORECASE)
    return "enrollTempl" in lines[0] or (fits and bool(score))


def _read_spaced(path: Path) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            path, sep=r"\s+", header=None, dtype="str", na_values=[""], keep_default_na=False, skiprows=_comments(path)
        )
    except (pd.errors.ParserError, UnicodeDecodeError) as error:
        raise InputError(str(error).strip().removeprefix("Error tokenizing data. C error: ")) from None
    if (short := cells.iloc[:, -1].isna()).any():
        raise InputError(f"Data row {short.idxmax() + 1} has fewer than {cells.shape[1]} fields.")
    if "enrollTempl" in cells.iloc[0].tolist():
        return under_header(cells, NIST, {})
    table = cells.set_axis(BOB_COLUMNS[cells.shape[1]], axis=1)
    return table.assign(sample_b=table.get("sample_b", table.subject_b))


def _comments(path: Path) -> list[int]:
    with path.open("rb") as file:
        return [number for number, line in enumerate(file) if line.startswith((b"#", b"\xef\xbb\xbf#"))]


def _from_matrix(cells: pd.DataFrame) -> pd.DataFrame:
    """Probes down the first column, references along the header. An empty cell was not attempted."""
    header = cells.iloc[:, 1:].notna().all(axis=1).idxmax()
    matrix = cells.iloc[header + 1 :, 1:].set_axis(cells.iloc[header, 1:], axis=1).reset_index(drop=True)
    probes, columns = cells.iloc[header + 1 :, 0].reset_index(drop=True), []
    for number, reference in enumerate(matrix.columns):
        text = matrix.iloc[:, number].rename(f"under '{reference}' the score")
        columns.append(
            pd.DataFrame({"sample_a": probes, "sample_b": reference, "score": as_numbers(text)})[text.notna()]
        )
    return pd.concat(columns, ignore_index=True)


def read_pairs(path: Path, renamed: Mapping[str, str] = {}) -> ScoreFile:
    """Any format but the matrix under our column names, with the scores still as text."""
    check_file(path, MOST_BYTES)
    spaced = _is_spaced(path)
    table = _read_spaced(path) if spaced else under_header(read_cells(path), HEADERS, renamed)
    from_bob = "probe_template_id" in table or (spaced and "simscore" not in table)
    require(table, renamed.values(), path)
    table = table.rename(columns={name: _our_name(name) for name in table if _our_name(name) not in table})
    if not {"sample_a", "sample_b"} & set(table) and not ragged_line(path):
        raise InputError(
            "No columns sample_a and sample_b say whose scores these are, and without subjects no interval would "
            "be honest. Name your own columns under `columns`, or set `matrix = true` for a score matrix."
        )
    require(table, ["sample_a", "sample_b"], path)
    for side in ("sample_a", "sample_b"):
        refuse(table[side], table[side].isna(), "a name")
    if {"label", "subject_a", "subject_b"} <= set(table):
        _check_labels(table)
    return ScoreFile(table, two_sided=from_bob)


def read_scores(path: Path, renamed: Mapping[str, str] = {}, matcher: str = "", matrix: bool = False) -> ScoreFile:
    """A table with a score column per matcher, as BFW's, gives the one called `matcher`."""
    with concerning(path):
        if matrix:
            return ScoreFile(_from_matrix(read_cells(path)), two_sided=False)
        file = read_pairs(path, renamed)
        table = file.pairs
        column = column_name(matcher) if "score" not in table and column_name(matcher) in table else "score"
        require(table, [column], path)
        succeeded = as_numbers(table["returncode"]) == 0 if "returncode" in table else table[column].notna()
        return replace(file, pairs=table.assign(score=as_numbers(table[column].where(succeeded))))


def _check_labels(table: pd.DataFrame) -> None:
    """BFW says of each pair whether it is genuine."""
    label = table["label"]
    wrong = label.isin(["0", "1"]) & ((label == "1") != (table.subject_a == table.subject_b))
    refuse(label, wrong, "what the pair's two subjects imply")


def read_candidates(path: Path, renamed: Mapping[str, str] = {}) -> pd.DataFrame:
    """One row per candidate of a search. A row without a candidate is a search that returned nobody."""
    with concerning(path):
        table = read_table(path, [*renamed.values(), *CANDIDATES], renamed)
        refuse(table["search"], table["search"].isna(), "a name")
        numbers = {name: as_numbers(table[name]) for name in ("score", "rank") if name in table}
        refuse(table["score"], numbers["score"].isna() & table["candidate"].notna(), "a number")
        return table.assign(**numbers)
