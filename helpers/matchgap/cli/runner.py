"""`matchgap run`: audit a study into a folder, or run notebooks on it."""

import os
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from matchgap._plumbing.errors import InputError
from matchgap._plumbing.storage import key_of
from matchgap.audit import sentences
from matchgap.audit.outputs import CACHE, REPORT, Files, withdraw_report
from matchgap.audit.results import Audit, Step, chosen
from matchgap.cli.tables_ahead import TablesAhead
from matchgap.study import BUILT_IN, CLUSTER, DEFAULT_STUDY, Study

GATE_FAILED = 3


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def default_folder(options: Namespace) -> Path:
    """Only a full built-in study that shows nobody may replace the committed figures."""
    if options.study not in (DEFAULT_STUDY, "open") or options.show_samples or options.notebooks:
        return Path("results")
    figures = Path("figures", "quick") if options.quick else Path("figures")
    return figures / "open" if options.study == "open" else figures


def run(options: Namespace) -> int:
    """Bring the output folder up to date, and return the exit status."""
    out = options.out or default_folder(options)
    if options.refresh_notebooks and (options.study != DEFAULT_STUDY or options.quick or options.show_samples):
        raise InputError("--refresh-notebooks goes with the full default study alone.")
    try:
        study = Study(options.study, quick=options.quick, show_samples=options.show_samples, cluster=options.cluster)
        cache = None if study.is_built_in else out.resolve() / CACHE
        results = Audit(study, Path(options.study).name, options.quick, cache)
        _ = results.key  # reads every input
    except (InputError, OSError):
        withdraw_report(out, Path(options.study))
        raise

    if options.notebooks or options.study == DEFAULT_STUDY:
        _run_notebooks(results, out, cache, options)
    else:
        results.write(out, results.steps(), options.only, say=say)
    say(f"Done: {out / REPORT}")
    return _gate(results, options.fail_on) if options.fail_on else 0


def _run_notebooks(results: Audit, out: Path, cache: Path | None, options: Namespace) -> None:
    from matchgap.cli import notebooks  # late, since an audit needs nothing of Jupyter

    source = options.notebooks or notebooks.BUILT_IN_NOTEBOOKS
    if (out / "notebooks").resolve() in (notebooks.BUILT_IN_NOTEBOOKS.resolve(), source.resolve()):
        raise InputError("This would overwrite the notebooks themselves. Choose another --out.")
    paths = {path.stem: path for path in notebooks.notebooks_in(source)}
    for name in chosen(paths, options.only):
        notebooks.declared_parameters(paths[name])
    if options.cluster:
        os.environ[CLUSTER] = options.cluster  # the kernels inherit it
    parameters = {
        "study": options.study if options.study in BUILT_IN else str(Path(options.study).absolute()),
        "cache": str(cache) if cache else None,
        "quick": options.quick,
        "show_samples": options.show_samples,
    }

    lessons = [] if options.notebooks else chosen(paths, options.only)
    with TablesAhead(results, lessons) as tables:

        def make(path: Path) -> Files:
            with tables.needed_by(path.stem):
                return notebooks.run_notebook(path, parameters)

        steps = {
            name: Step(key_of(results.key, notebooks.sources(path)), partial(make, path))
            for name, path in paths.items()
        }
        results.write(out, steps, options.only, with_report=False, say=say)
    results.write(out, steps, options.only)  # only the report is left
    if options.refresh_notebooks:
        for name in chosen(paths, options.only):
            notebooks.refresh(paths[name], out / "notebooks" / paths[name].name)


def _gate(results: Audit, rule: str) -> int:
    failures = results.failures(rule)
    for row in failures.itertuples():
        say(f"Failed --fail-on {rule}: {sentences.failure(row)}")
    if len(failures):
        return GATE_FAILED
    say(f"Passed --fail-on {rule}.")
    return 0
