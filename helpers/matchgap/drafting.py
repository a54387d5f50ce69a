"""`matchgap init`: look at a table or a folder of images, and draft a commented study file for it."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pandas as pd
from PIL import Image

from matchgap import readers
from matchgap.errors import InputError, concerning
from matchgap.readers.cells import as_numbers
from matchgap.readers.names import IMAGE_SUFFIXES, files_in, from_pattern
from matchgap.readers.samples import KNOWN, read_listing
from matchgap.readers.scores import read_pairs
from matchgap.readers.tables import read_cells, renaming, under_header
from matchgap.storage import write_atomically

SYNONYMS = {
    "sample": ["sample_id", "image_id", "template", "template_id"],
    "image": ["path", "file", "filename", "file_name", "filepath", "image_path", "img", "photo"],
    "subject": ["subject_id", "person", "person_id", "identity", "participant", "participant_id", "user", "user_id"],
}
DEMOGRAPHICS = ["race", "ethnicity", "gender", "sex"]
TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".parquet"}
TOP = """# Drafted by `matchgap init`. Paths are relative to this file. docs/study-file.md explains every key.

seed = 0
alpha = 0.05  # the level of the tests
margin = 1.25  # a ratio of two groups' error rates that you would call small; choose it before you look
show_samples = false  # true puts pictures and names into the report
"""
THRESHOLD = """fmr = 1e-3  # sets the threshold; this false match rate takes some 100,000 impostor pairs to be steady
# threshold = 0.5  # or fix it, in place of fmr"""


class Draft:
    def __init__(self, target: Path, name: str) -> None:
        self.target, self.lines = target, [TOP, "[[dataset]]"]
        self.set("name", name)

    def set(self, key: str, value: object, comment: str = "", active: bool = True) -> None:
        if isinstance(value, Path):
            value = Path(os.path.relpath(value.resolve(), self.target.parent.resolve())).as_posix()
        if isinstance(value, dict):
            text = "{ " + ", ".join(f"{ours} = {_toml(theirs)}" for ours, theirs in value.items()) + " }"
        else:
            text = _toml(value)
        self.lines.append(f"{'# ' * (not active)}{key} = {text}" + f"  # {comment}" * bool(comment))

    def matcher(self, name: str, key: str, value: object, comment: str = "") -> None:
        self.lines.append("\n[[dataset.matcher]]")
        self.set("name", name)
        self.set(key, value, comment)
        if key == "embeddings":
            metric = "euclidean" if "dlib" in name.lower() else "cosine"
            self.set("metric", metric, "cosine or euclidean: use the one that the matcher was made for")
        if key in ("scores", "candidates"):
            self.set("higher_is_match", True, "false for distances")
        self.lines.append(
            "# threshold = 0.5  # without it, one is set for an FNIR of 10%" if key == "candidates" else THRESHOLD
        )

    def groups(self, table: pd.DataFrame) -> None:
        able = [name for name in table if name not in KNOWN and 2 <= table[name].str.casefold().nunique() <= 20]
        chosen = [name for name in able if name in DEMOGRAPHICS][:2] or able[:1]
        others = [name for name in able if name not in chosen]
        if not chosen:
            raise InputError("No column has 2 to 20 values that could be groups. Add one, such as gender.")
        self.set("groups", chosen, "several are crossed" + f"; you also have {_toml(others)}" * bool(others))
        self.set("most_samples", 8, "of each subject, so that a few do not dominate", active=False)
        self.set(
            "balance", chosen[-1], "make this column's two groups alike in hairstyle, or in balance_on", active=False
        )
        self.set("balance_on", ["quality"], active=False)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def init(path: Path, target: Path, source: str = "measured") -> None:
    if target.exists():
        raise InputError(f"{target} exists already. Choose another --out.")
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    draft = Draft(target, path.resolve().name if path.is_dir() else path.resolve().parent.name or path.stem)
    draft.set("source", source, 'or "simulated"' * (source == "measured"))
    with concerning(path):
        if path.is_dir():
            _from_folder(draft, path)
        elif _kind(path) == "scores":
            _from_scores(draft, path)
        else:
            _from_table(draft, path)
    write_atomically(target, "\n".join([*draft.lines, ""]).encode())


def _kind(path: Path) -> str | None:
    for kind, read in {"scores": read_pairs, "candidates": readers.read_candidates}.items():
        with suppress(InputError):
            read(path)
            return kind
    return None


def _from_folder(draft: Draft, folder: Path) -> None:
    names = read_listing(folder)["sample"]
    depth = min(names.str.count("/").min(), 2)
    pattern = ["{subject}_*", "{subject}/*", "{group}/{subject}/*"][depth]
    table = from_pattern(names, pattern)
    draft.set("samples", folder)
    draft.set("pattern", pattern, "how the paths give each image's columns")
    if depth < 2:
        _blank_subjects(draft, table["subject"])
    else:
        draft.groups(table)
    if names[0].endswith(".npy"):
        draft.matcher(folder.resolve().name, "embeddings", folder)
    else:
        _from_images(draft, folder / names[0])


def _blank_subjects(draft: Draft, subjects: pd.Series) -> None:
    """Nothing says who is in which group, so the user gets a table to fill in."""
    path = draft.target.with_name("subjects.csv")
    if not path.exists():
        write_atomically(
            path, pd.DataFrame({"subject": sorted(set(subjects)), "group": ""}).to_csv(index=False).encode()
        )
    draft.set("subjects", path, "fill in each subject's group there")
    draft.set("groups", ["group"])


def _from_images(draft: Draft, example: Path) -> None:
    is_grey = example.suffix.lower() == ".wsq"
    with suppress(OSError), Image.open(example) as image:
        is_grey = image.mode != "RGB" and image.format != "JPEG"
    if is_grey:
        draft.set("modality", "fingerprint", 'a guess; or "face", with the model "arcface"')
        draft.set("dpi", 500, "if the files do not state their resolution and it is not 500", active=False)
        draft.matcher("nbis", "model", "nbis", 'or "printnet", or an .onnx file')
    else:
        draft.set("modality", "face", 'a guess; or "fingerprint", with the model "nbis"')
        draft.set("aligned", True, "if these are crops already aligned for ArcFace", active=False)
        draft.matcher("arcface", "model", "arcface", 'or "dlib", or an .onnx file')


def _from_scores(draft: Draft, path: Path) -> None:
    file = read_pairs(path)
    if "subject_a" not in file.pairs:
        raise InputError("These scores do not say whose each sample is. Start from the table of samples instead.")
    table = (file.apart() if file.two_sided else file).samples(file.attributes)
    if set(table) <= set(KNOWN):
        _blank_subjects(draft, table["subject"])
    else:
        draft.groups(table)
    columns = ["score"] if "score" in file.pairs else [name for name in file.pairs if _is_score(file.pairs[name])]
    for column in columns:
        draft.matcher(path.stem if column == "score" else column, "scores", path)


def _is_score(column: pd.Series) -> bool:
    with suppress(InputError):
        return not str(column.name).endswith(("_a", "_b")) and bool((as_numbers(column) % 1).any())
    return False


def _from_table(draft: Draft, path: Path) -> None:
    table = under_header(read_cells(path), [*KNOWN, *DEMOGRAPHICS], {})
    found = {ours: next((name for name in names if name in table), "") for ours, names in SYNONYMS.items()}
    renamed = {ours: theirs for ours, theirs in found.items() if theirs and ours not in table}
    for ours in ("subject", "sample"):
        if ours not in {*table, *renamed} and not (ours == "sample" and "image" in {*table, *renamed}):
            # A subject's column has the most values that still repeat, and a sample's has none that do.
            counts = table.nunique().drop(list(renamed.values()))
            fitting = counts[counts < len(table)] if ours == "subject" else counts[counts == len(table)]
            if fitting.empty:
                raise InputError(f"No column looks like the {ours}. Add one called '{ours}'.")
            renamed[ours] = str(fitting.idxmax())
    table = renaming(table, renamed)
    draft.set("samples", path)
    if renamed:
        draft.set("columns", renamed, "our names for yours: a guess, so check it")
    draft.groups(table.drop(columns=list(renamed.values())))
    matchers = _matchers_beside(path, len(table))
    if not matchers and "image" in table and Path(table["image"].iloc[0]).suffix.lower() in IMAGE_SUFFIXES:
        _from_images(draft, path.parent / table["image"].iloc[0])
        return
    for file, kind in matchers.items():
        draft.matcher(file.name if [other.stem for other in matchers].count(file.stem) > 1 else file.stem, kind, file)
    if not matchers:
        draft.matcher("mine", "embeddings", "embeddings.npy", "none was found; or give scores or candidates")


def _matchers_beside(table: Path, rows: int) -> dict[Path, str]:
    found = {}
    for path in sorted(set(table.parent.glob("[!.]*")) - {table}):
        with suppress(InputError):
            if path.suffix in (".npy", ".npz"):
                array = readers.read_array(path).squeeze()
                if array.ndim == 2 and len(array) == rows:
                    found[path] = "embeddings"
            elif path.suffix in TABLES and (kind := _kind(path)):
                found[path] = kind
            elif path.is_dir() and rows / 2 <= len(files_in(path, [".npy"])) <= rows:
                found[path] = "embeddings"
    return found
