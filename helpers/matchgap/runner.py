"""Run a study's notebooks into a folder."""

import gc
import platform
import shutil
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from matchgap import execution, report
from matchgap.errors import InputError
from matchgap.outputs import REPORT, OutputFolder
from matchgap.storage import HOME, code_key, file_checksum, key_of, write_atomically
from matchgap.study import DEFAULT_STUDY, Study

NOTEBOOKS = HOME / "notebooks"
LIBRARIES = ["matchgap", "numpy", "scipy", "pandas", "statsmodels", "scikit-learn", "faiss-cpu", "matplotlib"]


def select(notebooks: list[Path], only: str | None) -> list[Path]:
    """Each notebook computes what it needs, or finds it in the cache, so any can run alone."""
    numbers = {path.name[:2]: path for path in notebooks}
    wanted = numbers if only is None else {word.strip().zfill(2) for word in only.split(",")}
    for number in sorted(set(wanted) - set(numbers)):
        raise InputError(f"There is no notebook '{number}'. --only takes numbers among {','.join(numbers)}.")
    return [path for number, path in numbers.items() if number in wanted]


def checked_provenance(name: str, cache: Path, quick: bool) -> dict[str, Any]:
    study = Study(name, cache, quick)
    study.check()
    return {
        "study": Path(name).name,
        "seed": study.seed,
        "quick": quick,
        "versions": {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES},
        "settings": study.settings.model_dump(exclude_none=True),
        "inputs": study.checksums,
    }


def run(name: str, out: Path, only: str | None = None, quick: bool = False, refresh: bool = False) -> None:
    """Check the inputs, then run whichever notebooks have no current results in `out`."""
    notebooks = sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
    selected, cache = select(notebooks, only), out.resolve() / ".cache"
    if out.resolve() == HOME.resolve():
        raise InputError("This would overwrite the notebooks themselves. Choose another --out.")
    if refresh and (name != DEFAULT_STUDY or quick):
        raise InputError("--refresh-notebooks goes with the full default study alone.")
    provenance = checked_provenance(name, cache, quick)
    gc.collect()  # the study's arrays, which the notebooks will read again
    published = [file_checksum(path) for path in sorted(HOME.glob("data/published/*.csv"))]
    keys = {path.stem: key_of(provenance, code_key(), published, execution.sources(path)) for path in notebooks}
    study = name if name == DEFAULT_STUDY else str(Path(name).absolute())
    write_atomically(cache / ".gitignore", b"*\n")
    try:
        with FileLock(cache / "run.lock", blocking=False):
            folder = OutputFolder(out, provenance)
            folder.set_aside_stale(keys)
            try:
                for path in selected:
                    _bring_up_to_date(path, keys[path.stem], folder, study, cache)
                    if refresh:
                        _refresh(path, out / "notebooks" / path.name)
            finally:
                executed = {path.stem: out / "notebooks" / path.name for path in notebooks}
                current = {name: path if folder.is_complete(name) else None for name, path in executed.items()}
                write_atomically(out / REPORT, report.build(current, provenance).encode())
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    print(f"Done: {out / REPORT}", file=sys.stderr)


def _bring_up_to_date(path: Path, key: str, folder: OutputFolder, study: str, cache: Path) -> None:
    if folder.is_complete(path.stem):
        print(f"{path.stem}: up to date", file=sys.stderr)
        return
    print(f"{path.stem}: ", end="", file=sys.stderr, flush=True)
    started, staging, quick = time.monotonic(), cache / "staging", folder.provenance["quick"]
    shutil.rmtree(staging, ignore_errors=True)
    parameters = {"study": study, "out": str(staging), "cache": str(cache), "quick": quick}
    try:
        executed = execution.execute(
            path, cache / "latest.ipynb", parameters, {"study": Path(study).name, "quick": quick}
        )
    finally:
        print(f"{time.monotonic() - started:.0f} s", file=sys.stderr)
    write_atomically(staging / "notebooks" / path.name, executed)
    folder.publish(path.stem, key, staging)


def _refresh(source: Path, executed: Path) -> None:
    """Give the source notebook today's outputs, unless that would undo an edit."""
    if execution.sources(source) == execution.sources(executed):
        write_atomically(source, executed.read_bytes())
