"""What `mg.audit` returns: the catalogue, with its summary, its gate and its files."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from matchgap._plumbing.errors import InputError
from matchgap._plumbing.storage import user_cache, write_atomically
from matchgap.audit import answer, layout, report, verdicts
from matchgap.audit.catalogue import Catalogue
from matchgap.audit.chapters import CHAPTERS
from matchgap.audit.given import GivenStudy
from matchgap.audit.outputs import REPORT, Files, OutputFolder, locked
from matchgap.study import Study, bundled

Only = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class Step:
    """A chapter or a notebook. `key` changes whenever the files that it makes would."""

    key: str
    make: Callable[[], Files]


def chosen(names: Iterable[str], only: Only) -> list[str]:
    """The chapters or notebooks whose names start with one of the numbers in `only`."""
    names = list(names)
    if only is None:
        return names
    words = str(only).split(",") if isinstance(only, str | int) else only
    wanted, numbers = {str(word).strip().zfill(2) for word in words}, sorted({name[:2] for name in names})
    unknown = sorted(wanted - set(numbers))
    if unknown:
        raise InputError(f"There is no chapter '{unknown[0]}'. --only takes numbers among {','.join(numbers)}.")
    return [name for name in names if name[:2] in wanted]


class Audit(Catalogue):
    """The results of `mg.audit`. `list(results)` names its tables."""

    def __init__(self, study: Study, name: str, quick: bool = False, cache: Path | None = None) -> None:
        if cache is None and study.is_built_in:
            cache = user_cache() / "audits" / (f"{name}-quick" if quick else name)
        super().__init__(study, name, quick, cache)

    def __repr__(self) -> str:
        return f"<Audit of {self.name}: {', '.join(map(str, self.searchers))}>"

    def _repr_html_(self) -> str:
        return layout.render("summary", answer=answer.answer(self, with_picture=False))

    def summary(self) -> str:
        """The answer that the report opens with, as plain text."""
        found = answer.answer(self, with_picture=False)
        return "\n".join([found.verdict, *(f"{error}. {text}" for error, text in found.findings.items()), found.basis])

    def failures(self, rule: str = "differs") -> pd.DataFrame:
        """The comparisons that fail a rule of `--fail-on`: "differs", "beyond-margin" or "not-within-margin".

        The rows are those of `verification_tests`, or of `identification_tests` for candidate lists. A matcher
        whose groups cannot be compared at all fails every rule, in a row with the verdict "not compared".
        """
        tests, parts = answer.deciding(self, "tests"), []
        for case in self.searchers:
            own = verdicts.of_case(tests, case.data.name, case.name)
            parts.append(verdicts.failing(own, rule))
            if verdicts.compared(own).empty:
                parts[-1] = pd.DataFrame([case.labels | {"verdict": verdicts.NOT_COMPARED}])
        return pd.concat(parts, ignore_index=True).reindex(columns=tests.columns)

    def save(self, out: str | Path = "results", only: Only = None, report: bool = True) -> None:
        """Write the tables, the figures, report.html and manifest.json into a folder.

        Parameters
        ----------
        out : str or Path
            The folder. Results that are current there are left as they are, and another study's are refused.
        only : str, optional
            The numbers of the chapters to write, as in "03" or "03,06". The default is all of them.
        report : bool
            Whether to write the report, which covers the chapters that the folder then holds.
        """
        steps = self.steps()
        for name in chosen(steps, only):
            with self.chapter_lock(name):
                pass  # wait for another process that is computing these tables
        self.write(Path(out), steps, only, with_report=report)

    def steps(self) -> dict[str, Step]:
        steps = {chapter.name: Step(self.key, partial(self.files, chapter)) for chapter in CHAPTERS}
        if self.study.is_built_in and self.name == "open" and not self.quick:
            steps["08_bundled"] = Step(self.key, self._bundled_files)
        return steps

    def _bundled_files(self) -> Files:
        """The study `bundled`, as the open study regenerates it."""
        return {f"bundled/{name}": content for name, content in bundled.files(self.study).items()}

    def write(
        self,
        out: Path,
        steps: Mapping[str, Step],
        only: Only = None,
        with_report: bool = True,
        say: Callable[[str], object] = str,
    ) -> None:
        """Take the steps that have no current results in `out`. The report goes first and comes back last."""
        selected = chosen(steps, only)
        for case in self.searchers:
            case.will_need_histograms = any(name.startswith("02") for name in selected)
        if not out.exists():
            self.check()  # so that bad input leaves no folder behind
        with locked(out):
            folder = OutputFolder(out, self.provenance, self._origin)
            folder.set_aside_stale({name: step.key for name, step in steps.items()})
            if not all(map(folder.is_complete, selected)):
                folder.remove_report()
                self.check()
            for name in selected:
                if folder.is_complete(name):
                    say(f"{name}: up to date")
                    continue
                say(f"{name} ...")
                files = steps[name].make()
                self.study.check_unchanged()
                folder.publish(name, steps[name].key, files)
            if with_report:
                page = report.build(self, done={name[:2] for name in steps if folder.is_complete(name)})
                self.study.check_unchanged()
                write_atomically(out / REPORT, page.encode())

    def check(self) -> None:
        """Read all inputs and try every matcher, so that bad input stops a run before it writes a result."""
        if self.study.is_simulation:
            return
        self.study.check()
        self.study.extract()
        for case in self.searchers:
            case.check()

    @property
    def _origin(self) -> Path | str | None:
        if isinstance(self.study, GivenStudy):
            return self.study.samples_key
        return None if self.study.is_built_in else self.study.path


def open_audit(
    subject: Any, settings: dict[str, Any], quick: bool, show_samples: bool, cache: str | Path | None
) -> Audit:
    if not isinstance(subject, str | Path | Study):
        return Audit(GivenStudy(subject, settings, show_samples), GivenStudy.NAME, quick)
    if settings:
        raise InputError(f"`{next(iter(settings))}` goes with comparisons. A study takes its settings from its file.")
    folder = None if cache is None else Path(cache)
    if isinstance(subject, Study):
        return Audit(subject, subject.path.name, quick, folder)
    return Audit(Study(subject, quick=quick, show_samples=show_samples), Path(subject).name, quick, folder)
