"""An audit's tables and figures by name, each computed when it is first asked for."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from filelock import FileLock
from matplotlib.figure import Figure

from matchgap import plots
from matchgap._plumbing import export
from matchgap._plumbing.errors import InputError, NotApplicable, did_you_mean
from matchgap._plumbing.formatting import slug
from matchgap.audit.cases import DataCase
from matchgap.audit.chapters import CHAPTERS
from matchgap.audit.chapters.entries import Chapter, Drawing, Printed, Table
from matchgap.audit.outputs import Files
from matchgap.audit.provenance import provenance_of, results_key
from matchgap.audit.store import TableStore
from matchgap.stats import level
from matchgap.study import Study

Entry = TypeVar("Entry", Drawing, Printed)

TABLES = {name: table for chapter in CHAPTERS for name, table in chapter.tables.items()}
DRAWINGS = {name: drawing for chapter in CHAPTERS for name, drawing in chapter.figures.items()}
PRINTED = {name: printed for chapter in CHAPTERS for name, printed in chapter.printed.items()}
SOURCES = {"simulated": "Simulated data: no real person or matcher", "measured": "Measured on real data"}


class Catalogue:
    def __init__(self, study: Study, name: str, quick: bool = False, cache: Path | None = None) -> None:
        self.study, self.settings, self.name, self.quick = study, study.settings, name, quick
        self.alpha = level.resolved(study.context.alpha)  # a later `set_alpha` must not reach half of the tables
        self._store = TableStore(cache, lambda: self.key, study.check_unchanged)
        self.datasets = [DataCase(data, study.settings, self.alpha, quick, self._store) for data in study.datasets]
        self.searchers = [case for data in self.datasets for case in data.searchers]

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return provenance_of(self.study, self.name, self.quick, self.alpha)

    @cached_property
    def key(self) -> str:
        return results_key(self.provenance)

    def __iter__(self) -> Iterator[str]:
        """The names of all tables, including those that this study cannot give."""
        return iter(TABLES)

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A tidy table over all data sets and matchers. If the study cannot give it, the error says why."""
        table = self.get(name)
        if table.columns.empty:
            reasons = " ".join(dict.fromkeys(self.not_done(name).values()))
            raise NotApplicable(f"This study has no table '{name}'. {reasons}".strip())
        return table

    def get(self, name: str) -> pd.DataFrame:
        """As `results[name]`, but empty if the study cannot give the table."""
        table = self._with_notes(name).copy()
        table.attrs = {}
        return table

    def not_done(self, name: str) -> dict[str, str]:
        """The data sets or matchers that a table leaves out, each with the reason."""
        return dict(self._with_notes(name).attrs["not_done"])

    def _with_notes(self, name: str) -> pd.DataFrame:
        if name not in TABLES:
            raise InputError(f"There is no table '{name}'. {did_you_mean(str(name), TABLES)}")
        return self._store.get(name, lambda: self._computed(TABLES[name]), self._is_cached(TABLES[name]))

    def _is_cached(self, entry: Table) -> bool:
        """Pictures and the names of samples never reach the cache."""
        has_names = entry.may_name_samples and any(data.show_samples for data in self.study.datasets)
        return not (entry.holds_pictures or has_names)

    def _computed(self, entry: Table) -> pd.DataFrame:
        """The one loop over data sets and matchers."""
        parts, not_done = [], {}
        for case in self.datasets if entry.per_dataset else self.searchers:
            try:
                part = entry.compute(case)
            except NotApplicable as reason:
                not_done[str(case)] = str(reason)
                continue
            parts.append(part.assign(**case.labels)[list(dict.fromkeys([*case.labels, *part]))])
        parts = [part for part in parts if len(part)] or parts
        table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
        table.attrs = {"not_done": not_done}
        return table

    @cached_property
    def _families(self) -> dict[str, list[str]]:
        """The data sets that share figures, by the ending of those figures' file names."""
        members: dict[str, list[str]] = {}
        for data in self.study.datasets:
            members.setdefault(data.family, []).append(data.name)
        slugs = [slug(family) for family in members]
        endings = [name if slugs.count(name) == 1 else f"{name}_{number}" for number, name in enumerate(slugs, 1)]
        return dict(zip(endings, members.values(), strict=True))

    def _look_up(self, name: str, entries: Mapping[str, Entry]) -> tuple[Entry, pd.DataFrame]:
        """The entry of a figure or printed table, and the rows that it shows."""
        choices = {stem: (entry, [data.name for data in self.datasets]) for stem, entry in entries.items()}
        for ending, members in self._families.items():
            choices |= {f"{stem}_{ending}": (entry, members) for stem, entry in entries.items()}
        if name not in choices:
            raise InputError(f"There is nothing called '{name}'. {did_you_mean(str(name), choices)}")
        entry, members = choices[name]
        table = self[entry.table]
        if not table.dataset.isin(members).any():
            raise NotApplicable(f"This study has nothing to show for '{name}'.")
        return entry, table[table.dataset.isin(members)]

    @cached_property
    def colours(self) -> dict[str, str]:
        """Each group's colour, which is the same in every figure."""
        return plots.colours_for(group for data in self.study.datasets for group in data.groups.cells)

    def source_note(self, table: pd.DataFrame) -> str:
        """Where a table's numbers come from, with whatever the study says must stand beside them."""
        notes = [SOURCES[source] for source in table.source.unique()]
        for column in table.columns.intersection(["caveat", "credit"]):
            notes += [text.rstrip(".") for text in table[column].dropna().unique()]
        if self.quick:
            notes.append("Quick run")
        return ". ".join(notes) + "."

    def figure(self, name: str, **options: Any) -> Figure:
        """A figure by the name of its file, such as "03_error_rates_faces", labelled with its source.

        Without the family's name at the end, it shows all data sets. The options are those of `matchgap.plots`.
        """
        drawing, table = self._look_up(name, DRAWINGS)
        defaults = {"title": drawing.title, "source": self.source_note(table), "colours": self.colours}
        return drawing.draw(table, **(defaults | options))

    def formatted(self, name: str) -> pd.DataFrame:
        """A table as it is printed, by the name of its LaTeX file, such as "03_tests_faces"."""
        return plots.formatted(self._look_up(name, PRINTED)[1])

    def chapter_lock(self, name: str) -> AbstractContextManager:
        """The command holds it until `compute_chapter` is done, so that a notebook does not do the same work."""
        folder = self._store.folder
        return FileLock(folder / f"{name}.lock", thread_local=False) if folder else nullcontext()

    def compute_chapter(self, name: str) -> None:
        """Put the tables that a chapter's files need into the cache, where another process can find them."""
        for chapter in (chapter for chapter in CHAPTERS if chapter.name == name):
            shown = [drawing.table for drawing in chapter.figures.values() if drawing.is_saved]
            shown += [printed.table for printed in chapter.printed.values()]
            for table_name, entry in chapter.tables.items():
                if self._is_cached(entry) and (entry.is_saved or table_name in shown):
                    self.get(table_name)

    def files(self, chapter: Chapter) -> Files:
        """The contents of all the files that a chapter has for this study."""
        files = {}
        for name, entry in chapter.tables.items():
            if entry.is_saved and len(self.get(name).columns):
                files[f"tables/{entry.saved_as or name}.csv"] = export.as_csv(self.get(name)).encode()
        saved_figures = [stem for stem, drawing in chapter.figures.items() if drawing.is_saved]
        for family in self._families:
            for name in (f"{stem}_{family}" for stem in chapter.printed):
                with suppress(NotApplicable):
                    printed, table = self._look_up(name, PRINTED)
                    comment = " ".join(f"{printed.caption}. {self.source_note(table)}".split())
                    files[f"tables/{name}.tex"] = f"% {comment}\n{plots.to_latex(table)}".encode()
            for name in (f"{stem}_{family}" for stem in saved_figures):
                with suppress(NotApplicable):
                    files |= {f"{name}.{kind}": content for kind, content in plots.render(self.figure(name)).items()}
        return files
