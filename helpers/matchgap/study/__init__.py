"""A study: the data sets and matchers that a study file names, read when first needed."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from matchgap._plumbing.cluster import Cluster
from matchgap._plumbing.errors import InputError, did_you_mean
from matchgap._plumbing.parallel import parallel_map
from matchgap._plumbing.storage import HOME, key_of, user_cache
from matchgap.analysis.contrasts import REST
from matchgap.comparisons import Context
from matchgap.study.dataset import Dataset
from matchgap.study.input_files import InputFiles, checksum
from matchgap.study.settings import read_settings

DEFAULT_STUDY = "papers"
BUILT_IN = (DEFAULT_STUDY, "open", "bundled")
CLUSTER = "MATCHGAP_CLUSTER"


class Study:
    """The data sets and matchers of a study file. `study["LFW"]` gives the data set of that name.

    Parameters
    ----------
    name : str or Path
        A study file, or a built-in study: "papers", "open" or "bundled".
    cache : str or Path, optional
        Where a built-in study keeps the tables that it generates. The default is the user's cache folder.
        A study of your own writes nothing there.
    quick : bool
        Use a small part of the built-in studies "papers" and "open".
    show_samples : bool
        Let outputs show pictures and names of samples, whatever the study file says.
    cluster : str, optional
        The address of a Dask scheduler. It comes before the variable MATCHGAP_CLUSTER and the study file.

    Attributes
    ----------
    datasets : list of Dataset
    matchers : list of Matcher
        The matchers of all data sets that give comparisons.
    searchers : list of Matcher
        All the matchers, including those that give only candidate lists.

    Examples
    --------
    >>> from matchgap.study import Study
    >>> study = Study("bundled")
    >>> list(study)
    ['LFW', 'London Set', 'MINEX', 'MINEX held-out']
    >>> study["MINEX"]["nbis"].comparisons
    <Listed: 399 samples of 50 people>
    """

    def __init__(
        self,
        name: str | Path,
        cache: str | Path | None = None,
        quick: bool = False,
        show_samples: bool = False,
        cluster: str | None = None,
    ) -> None:
        if not isinstance(name, str | os.PathLike):
            raise InputError(f"Give the path of a study file or the name of a built-in study, not {name!r}.")
        self.is_built_in, self.is_simulation = name in BUILT_IN, name == DEFAULT_STUDY
        self.path = _built_in(str(name), cache, quick) if self.is_built_in else _own_file(Path(name))
        self.settings = read_settings(self.path)
        self.settings.show_samples |= show_samples
        self.seed = self.settings.seed
        address = cluster or os.environ.get(CLUSTER) or self.settings.cluster
        self.cluster = Cluster(address) if address else None

        names = [file for data in self.settings.dataset for file in data.files]
        if name == "open":
            from matchgap.study import open_data

            self.files = InputFiles(self.path, names, elsewhere=open_data.folder)
        else:
            self.files = InputFiles(self.path, names)
        if not self.is_built_in:
            self.files.watch([self.path, *self.files.values()])
        alpha = self.settings.alpha if "alpha" in self.settings.model_fields_set else None  # else set_alpha decides
        self.context = Context(alpha, self.cluster)

        self.datasets = [Dataset(data, self.settings, self.files, self.context) for data in self.settings.dataset]
        self._check_against()
        self.matchers = [matcher for data in self.datasets for matcher in data.matchers]
        self.searchers = [matcher for data in self.datasets for matcher in data.searchers]

    def _check_against(self) -> None:
        against, groups = self.settings.against, [name for data in self.datasets for name in data.groups.members]
        if against not in (None, REST, *groups):
            choices = did_you_mean(str(against), [REST, *dict.fromkeys(groups)])
            raise InputError(f"{self.path}: against: No data set has the group '{against}'. {choices}")

    def __getitem__(self, name: str) -> Dataset:
        by_name = {data.name: data for data in self.datasets}
        if name not in by_name:
            raise InputError(f"The study has no data set '{name}'. {did_you_mean(str(name), by_name)}")
        return by_name[name]

    def __iter__(self) -> Iterator[str]:
        """The names of the data sets."""
        return (data.name for data in self.datasets)

    def __repr__(self) -> str:
        return f"<Study {self.path.name}: {', '.join(data.name for data in self.datasets)}>"

    @cached_property
    def checksums(self) -> dict[str, str]:
        """A checksum of every input. A folder has one for all its files, and so have a data set's images."""
        # A folder that only lists images needs no more than their names here, which spares reading them twice.
        uses = Counter(name for data in self.settings.dataset for name in data.files)
        checksums = {}
        for data in self.datasets:
            if data.from_images and data.listing.from_folder and uses[data.settings.listing] == 1:
                checksums[data.settings.listing] = key_of(data.listing.as_read["sample"].tolist())
        of_files = parallel_map(lambda name: checksums.get(name) or checksum(self.files[name]), list(self.files))
        checksums = dict(zip(self.files, of_files, strict=True))
        for data in self.datasets:
            if data.from_images:
                checksums[f"images of {data}"] = key_of(data.images.checksums)
        self.check_unchanged()  # or these would be the checksums of something other than what was read
        return checksums

    def check_unchanged(self) -> None:
        """Raise InputError if an input has changed since the study was opened. Call it before saving results."""
        self.files.check_unchanged()

    def check(self) -> None:
        """Read every file now, so that bad input stops a run at its start. Images are not yet processed."""
        for data in self.datasets:
            data.check()
        for matcher in self.searchers:
            if not matcher.settings.model:
                matcher.check()

    def extract(self) -> None:
        """Process every image now, where the progress can be seen."""
        for data in self.datasets:
            if data.from_images:
                data.images.extract()
                _ = data.samples
        for matcher in self.searchers:
            if matcher.settings.model:
                matcher.check()


def _built_in(name: str, cache: str | Path | None, quick: bool) -> Path:
    """The study file of a built-in study. Their modules are imported late, since no other study needs them."""
    folder = user_cache() / "studies" if cache is None else Path(cache)
    if name == "papers":
        from matchgap.study import simulation

        folder.mkdir(parents=True, exist_ok=True)
        return simulation.papers(folder, quick)
    if name == "open":
        from matchgap.study import open_data

        return open_data.study(folder, quick)
    return HOME / "data" / "bundled" / "study.toml"


def _own_file(path: Path) -> Path:
    if path.is_dir():
        raise InputError(f"There is no study file {path}. Write one with: matchgap init {path}")
    if not path.is_file():
        raise InputError(f"There is no study file {path}. Give a .toml file, or one of {', '.join(BUILT_IN)}.")
    return path
