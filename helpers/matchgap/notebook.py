"""What every notebook uses: loop over the study, then show and save tables, figures and sentences."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import pandas as pd
from IPython.display import DisplayHandle, Image, display
from matplotlib.figure import Figure

from matchgap import export
from matchgap.errors import NotApplicable
from matchgap.formatting import listed, slug
from matchgap.plots import style
from matchgap.storage import write_atomically
from matchgap.study import Dataset, Matcher, Study

Item = TypeVar("Item", Dataset, Matcher)
Result = TypeVar("Result")
Finding = Callable[[pd.DataFrame], str]
SOURCES = {"simulated": "Simulated data: no real person or matcher", "measured": "Measured on real data"}


def _html(markup: str, text: str) -> dict[str, str]:
    # The classes keep Jupyter from reading a label's dollar signs as mathematics.
    return {"text/html": f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>', "text/plain": text}


def _labelled(table: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    return table.assign(**labels)[[*labels, *table]]


class Run:
    """One notebook's run on a study. Given an empty table, its methods do nothing."""

    def __init__(self, number: str, study: str, out: str, cache: str, quick: bool) -> None:
        warnings.filterwarnings("ignore", "One embedding is under|An FMR of")  # the notebooks say so themselves
        style.use_style()
        self.number, self.out, self.quick = number, Path(out), quick
        self.study = Study(study, Path(cache), quick)
        self.datasets, self.matchers, self.seed = self.study.datasets, self.study.matchers, self.study.seed
        self.colours = style.colours_for(name for data in self.datasets for name in data.groups.cells)
        self._answer = DisplayHandle()
        self._answer.display(_html("<p>The answer appears here once the notebook has run.</p>", ""), raw=True)

    def where_possible(self, items: Iterable[Item], compute: Callable[[Item], Result]) -> dict[Item, Result]:
        """Results for the data sets or matchers that have what it takes, and a sentence on the others."""
        results, lacking = {}, defaultdict(list)
        for item in items:
            try:
                results[item] = compute(item)
            except NotApplicable as reason:
                lacking[str(reason)].append(item)
        for why, skipped in lacking.items():
            self.note(f"Not done for {listed(skipped, '; ')}. {why}")
        return results

    def each(self, items: Iterable[Item], compute: Callable[[Item], pd.DataFrame]) -> pd.DataFrame:
        """The tables of several data sets or matchers as one, labelled with their names and source."""
        results = self.where_possible(items, compute)
        tables = [_labelled(table, item.labels) for item, table in results.items()]
        filled = [table for table in tables if len(table)] or tables
        return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()

    def save(self, name: str, table: pd.DataFrame) -> None:
        if len(table.columns):
            write_atomically(self.out / "tables" / f"{name}.csv", export.as_csv(table).encode())

    def _families(self, name: str, table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
        """Data sets of one family are shown together. Gives a file name, the source and the rows of each."""
        families = list(dict.fromkeys(data.family for data in self.datasets))
        slugs = [slug(family) for family in families]
        for number, family in enumerate(families if len(table) else []):
            part = table[table.dataset.isin([data.name for data in self.datasets if data.family == family])]
            suffix = slugs[number] if slugs.count(slugs[number]) == 1 else f"{slugs[number]}_{number + 1}"
            source = ". ".join(SOURCES[source] for source in part.source.unique()) + ". Quick run" * self.quick
            if len(part):
                yield f"{self.number}_{name}_{suffix}", source, part

    def show(self, name: str, caption: str, shape: Callable[..., pd.DataFrame], table: pd.DataFrame) -> None:
        """Display a table in the given shape, and save a LaTeX copy."""
        for stem, source, part in self._families(name, table):
            shaped, text = shape(part), f"{caption}. {source}."
            write_atomically(self.out / "tables" / f"{stem}.tex", export.as_latex(shaped, text).encode())
            markup = f"<p><b>{escape(caption)}.</b> {source}.</p>{shaped.to_html(border=0)}"
            display(_html(markup, text), raw=True)

    def figure(self, name: str, title: str, draw: Callable[..., Figure], table: pd.DataFrame, **options: Any) -> None:
        """Display a figure, and save it as PNG and PDF."""
        for stem, source, part in self._families(name, table):
            files = style.render(draw(part, self.colours, **options), title, source)
            for kind, content in files.items():
                write_atomically(self.out / f"{stem}.{kind}", content)
            display(Image(files["png"], alt=f"{title}. {source}."))

    def note(self, sentence: str) -> None:
        display(_html(f"<p>{escape(sentence)}</p>", sentence), raw=True)

    def _findings(self, finding: Finding, table: pd.DataFrame, heading: str = "") -> dict[str, str] | None:
        keys = list(table.columns.intersection(["dataset", "matcher"]))
        parts = table.groupby(keys, sort=False) if len(table) else []
        lines = {f"{', '.join(key)} ({part.source.iloc[0]})": finding(part) for key, part in parts}
        lines = {name: sentence for name, sentence in lines.items() if sentence}
        if len(lines) > 2 and len(lines) == len(parts) and len(set(lines.values())) == 1:
            lines = {f"All {len(lines)} ({listed(table.source.unique())})": next(iter(lines.values()))}
        items = "".join(f"<li><b>{escape(name)}.</b> {escape(sentence)}</li>" for name, sentence in lines.items())
        text = "\n".join(f"{name}. {sentence}" for name, sentence in lines.items())
        return _html(f"{heading}<ul>{items}</ul>", text) if lines else None

    def say(self, finding: Finding, table: pd.DataFrame) -> None:
        """A sentence for each data set or matcher."""
        if sentences := self._findings(finding, table):
            display(sentences, raw=True)

    def answer(self, finding: Finding, table: pd.DataFrame) -> None:
        """As `say`, but at the top of the notebook."""
        nothing = "This study has too little data to answer the question."
        sentences = self._findings(finding, table, "<p><b>In this study</b></p>")
        self._answer.update(sentences or _html(f"<p>{nothing}</p>", nothing), raw=True)

    def stop(self, sentence: str) -> NoReturn:
        """End a notebook that has nothing to say about this study. papermill takes it as success."""
        self._answer.update(_html(f"<p>{escape(sentence)}</p>", sentence), raw=True)
        raise SystemExit(0)
