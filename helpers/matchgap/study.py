"""A study: the data sets and matchers that a study file names, read when first needed."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from matchgap import readers, simulation
from matchgap.comparisons import Comparisons, from_embeddings, from_scores, in_order
from matchgap.errors import InputError, NotApplicable, concerning
from matchgap.groups import Groups
from matchgap.hair_rules import fuse
from matchgap.masks import Masks
from matchgap.settings import DatasetSettings, MatcherSettings, read_settings
from matchgap.storage import Cache, code_key, file_checksum, key_of
from matchgap.verification import DEFAULT_FMR, choose_threshold

DEFAULT_STUDY = "papers"


class Study:
    def __init__(self, name: str | Path, cache: Path, quick: bool = False) -> None:
        """`name` is a study file, or "papers" for the simulation, which is written into `cache`."""
        self.path = simulation.papers(cache, quick) if name == DEFAULT_STUDY else Path(name)
        if not self.path.is_file():
            raise InputError(f"There is no study file {name}. Give a .toml file or '{DEFAULT_STUDY}'.")
        self.settings, self.cache = read_settings(self.path), cache
        self.seed = self.settings.seed
        self.files = {name: self.path.parent / name for data in self.settings.dataset for name in data.files}
        for path in self.files.values():
            if not path.is_file():
                raise InputError(f"{self.path}: There is no file {path}.")
        self.datasets = [Dataset(self, settings) for settings in self.settings.dataset]
        self.matchers = [Matcher(data, settings) for data in self.datasets for settings in data.settings.matcher]

    @cached_property
    def checksums(self) -> dict[str, str]:
        return {name: file_checksum(path) for name, path in self.files.items()}

    def check(self) -> None:
        """Read every file now, so that bad input stops a run before any notebook starts."""
        for data in self.datasets:
            _ = data.groups, data.hair, data.settings.balance and data.balance_groups
        for matcher in self.matchers:
            c = matcher.comparisons
            if matcher.settings.threshold is None and not any(
                c.impostor_counts(rows)[0].count for rows in matcher.groups.cells.values()
            ):
                raise InputError(f"{matcher}: No group has impostor pairs to set an FMR on. Give a threshold.")


class Dataset:
    def __init__(self, study: Study, settings: DatasetSettings) -> None:
        self.study, self.settings = study, settings
        self.name, self.by, self.family = settings.name, settings.groups, settings.family or settings.name
        self.labels = {"dataset": self.name, "source": settings.source}
        self.balance_by = list(dict.fromkeys([*self.by, *filter(None, [settings.balance])]))

        path = study.files[settings.samples]
        self.as_read = readers.read_samples(path, self.balance_by)
        with concerning(path):
            self.samples, self.order = in_order(self.as_read)
            self.groups = Groups(self.samples, self.by)

    def __str__(self) -> str:
        return self.name

    @cached_property
    def balance_groups(self) -> Groups:
        """The groups, crossed with the column to balance across if it is not among them."""
        if self.settings.balance is None:
            raise NotApplicable("The study file names no column to balance across.")
        values = self.samples[self.settings.balance].nunique()
        if values != 2:
            raise InputError(f"{self}: balance needs a column of two values; '{self.settings.balance}' has {values}.")
        return Groups(self.samples, self.balance_by)

    @cached_property
    def masks(self) -> Masks | None:
        if not self.settings.hair_masks:
            return None
        path = self.study.files[self.settings.hair_masks]
        masks = readers.read_masks(path)
        if len(masks) != len(self.samples):
            raise InputError(
                f"{path}: The sample table has {len(self.samples):,} rows, but there are {len(masks):,} masks."
            )
        return masks[self.order]

    @cached_property
    def hair_outputs(self) -> pd.DataFrame:
        """Classifier outputs, indexed by row of `samples`, for the samples that have them."""
        if not self.settings.hair_attributes:
            raise NotApplicable("There are no classifier outputs to fuse.")
        outputs = pd.concat(readers.read_hair_attributes(self.study.files[n]) for n in self.settings.hair_attributes)
        if outputs.index.has_duplicates:
            raise InputError(
                f"{self}: The hair attributes list '{outputs.index[outputs.index.duplicated()][0]}' twice."
            )
        rows = pd.Index(self.samples["sample"]).get_indexer(outputs.index)
        if np.all(rows < 0):
            raise InputError(f"{self}: No name in the hair attributes is in the sample column.")
        return outputs.set_index(rows)[rows >= 0]

    def fused(self, rules: str) -> pd.DataFrame:
        """The sample table with `bald` and `facial_hair` from the classifier outputs alone."""
        flags = fuse(self.hair_outputs, rules)
        return self.samples.assign(bald=flags.bald, facial_hair=flags.facial_hair)

    @cached_property
    def hair(self) -> pd.DataFrame:
        """The sample table with what is known of `bald`, `facial_hair` and `hair_ratio`. Its own labels win."""
        table = self.samples.drop(columns="hair_ratio", errors="ignore")
        if self.settings.hair_attributes:
            fused = self.fused(self.settings.hair_rules)
            flags = {name: table.get(name, fused[name]).fillna(fused[name]) for name in ("bald", "facial_hair")}
            table = table.assign(**flags, hair_ratio=self.hair_outputs.hair_percent / 100)
        return table if self.masks is None else table.assign(hair_ratio=self.masks.ratios)

    @property
    def has_hair(self) -> bool:
        return bool({"bald", "facial_hair", "hair_ratio"} & set(self.hair))

    @property
    def has_quality(self) -> bool:
        return "quality" in self.samples and bool(self.samples["quality"].notna().any())


class Matcher:
    """One matcher on one data set."""

    def __init__(self, data: Dataset, settings: MatcherSettings) -> None:
        self.data, self.settings = data, settings
        self.name, self.by, self.groups = settings.name, data.by, data.groups
        self.labels = {"dataset": data.name, "matcher": self.name, "source": data.settings.source}

    def __str__(self) -> str:
        return f"{self.data}, {self.name}"

    @cached_property
    def comparisons(self) -> Comparisons:
        study, settings = self.data.study, self.settings
        path, *others = (study.files[name] for name in settings.files)
        if settings.scores:
            pairs = readers.read_scores(path)
            with concerning(path):
                return from_scores(self.data.as_read, pairs, settings.higher_is_match)
        embeddings, *distractors = map(readers.read_array, (path, *others))
        with concerning(path):
            c = from_embeddings(self.data.as_read, embeddings, settings.metric, *distractors)
        inputs = [study.checksums[name] for name in (self.data.settings.samples, settings.files[0])]
        c.cache = Cache(study.cache / "scans" / key_of(inputs, settings.metric, code_key(), np.__version__))
        return c

    @cached_property
    def threshold(self) -> float:
        """The one threshold that serves all groups in verification."""
        return choose_threshold(self.comparisons, self.by, self.settings.threshold, self.settings.fmr)

    @property
    def target_fmr(self) -> float | None:
        return (self.settings.fmr or DEFAULT_FMR) if self.settings.threshold is None else None

    @property
    def identification_threshold(self) -> float | None:
        """None leaves it to be set for a target FNIR, as the paper does where no vendor fixes one."""
        own = self.settings.identification_threshold
        return self.settings.threshold if own is None else own
