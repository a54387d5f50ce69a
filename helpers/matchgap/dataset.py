"""One data set of a study: its samples and groups, and what its files and images say about them."""

import warnings
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from matchgap import readers, sample_table
from matchgap.comparisons import in_order
from matchgap.errors import InputError, MissingExtra, NotApplicable, concerning
from matchgap.export import as_csv
from matchgap.formatting import slug
from matchgap.groups import Groups
from matchgap.hair_rules import fuse
from matchgap.masks import Masks
from matchgap.readers.names import match_samples
from matchgap.readers.scores import ScoreFile
from matchgap.settings import DatasetSettings, MatcherSettings
from matchgap.storage import write_atomically

if TYPE_CHECKING:
    from matchgap.images.extraction import Images, Step
    from matchgap.images.pipeline import ParsedHair
    from matchgap.study import Study

HAIR_LABELS = ["bald", "facial_hair"]


def pipeline() -> ModuleType:
    if not all(map(find_spec, ["cv2", "dlib", "nbis", "onnxruntime", "torch", "wsq"])):
        raise MissingExtra
    return import_module("matchgap.images.pipeline")


class Dataset:
    def __init__(self, study: "Study", settings: DatasetSettings) -> None:
        self.study, self.settings, self.files = study, settings, study.files
        self.name, self.by, self.family = settings.name, settings.groups, settings.family or settings.name
        self.labels = {"dataset": self.name, "source": settings.source}
        self.labels |= {"caveat": settings.caveat} if settings.caveat else {}
        self.show_samples = study.settings.show_samples if settings.show_samples is None else settings.show_samples
        self.shows_pictures = self.show_samples and bool(settings.modality)
        self.listed_from_folder = self.files[settings.listing].is_dir()
        self._score_files: dict[str, ScoreFile] = {}

        self.as_read = sample_table.assemble(settings, self.files, self.score_file)
        with concerning(self.files[settings.listing]):
            self.table, self.order = in_order(self.as_read)  # `order` is each sample's row in the user's files
            if settings.most_samples:
                kept = sample_table.at_most(self.table, settings.most_samples, study.seed)
                self.table, self.order = self.table.iloc[kept].reset_index(drop=True), self.order[kept]
            self.groups, self.capped = Groups(self.table, self.by), len(self.as_read) - len(self.table)
        for name in filter(None, [settings.hair_masks, *(matcher.embeddings for matcher in settings.matcher)]):
            if self.listed_from_folder and not self.files[name].is_dir():
                raise InputError(
                    f"{self.files[name]}: A folder of samples has no order for its rows. List them in a table."
                )

    def __str__(self) -> str:
        return self.name

    def check(self) -> None:
        _ = self.settings.balance and self.balance_groups, self.settings.modality and self.images
        _ = self.settings.hair_masks and self.masks, self.settings.hair_attributes and self.hair_outputs

    def score_file(self, matcher: MatcherSettings) -> ScoreFile:
        if matcher.name not in self._score_files:
            path = self.files[str(matcher.scores)]
            file = readers.read_scores(path, matcher.columns, matcher.name, matcher.matrix)
            with concerning(path):
                names_subjects = self.settings.names_subjects and "subject_a" not in file.pairs
                if not self.settings.samples and (file.from_bob or names_subjects):
                    file = file.named_in_full(matcher.shared_samples)
            self._score_files[matcher.name] = file
        return self._score_files[matcher.name]

    def forget_score_file(self, matcher: MatcherSettings) -> None:
        del self._score_files[matcher.name]

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The table, with the images' quality unless it has scores of its own, which are on another scale."""
        if "quality" not in self.steps:
            return self.table
        return self.table.assign(quality=self.images.matrix(self.steps["quality"])[:, 0].astype(float))

    @property
    def has_quality(self) -> bool:
        return "quality" in self.samples and bool(self.samples["quality"].notna().any())

    @cached_property
    def balance_groups(self) -> Groups:
        """The groups, crossed with the column to balance across if it is not among them."""
        if self.settings.balance is None:
            raise NotApplicable("The study file names no column to balance across.")
        values = self.table[self.settings.balance].nunique()
        if values != 2:
            raise InputError(f"{self}: balance needs a column of two values; '{self.settings.balance}' has {values}.")
        return Groups(self.table, self.settings.balance_by)

    # Images

    @cached_property
    def images(self) -> "Images":
        listing, names = self.files[self.settings.listing], sample_table.file_names(self.table)
        own = listing if self.listed_from_folder else listing.parent
        folder = self.study.locate(self.settings.images) if self.settings.images else own
        paths = [folder / name.replace("\\", "/") for name in names]
        if missing := [row for row, path in enumerate(paths) if not path.is_file()]:
            raise InputError(
                f"{listing}: Data row {self.order[missing[0]] + 1} has the image '{names[missing[0]]}', but there is "
                f"no file {paths[missing[0]]} ({len(missing):,} missing in all)."
            )
        return pipeline().Images(paths, pipeline().reader(self.settings), self.study.cache, self.name)

    @cached_property
    def steps(self) -> dict[str, "Step"]:
        """What is taken from the images: whatever the user has not supplied."""
        settings, table = self.settings, self.table
        if not settings.modality:
            return {}
        steps = {f"matcher {m.name}": pipeline().matcher_step(m, self.files) for m in settings.matcher if m.model}
        if "quality" not in table or table["quality"].isna().all():
            steps["quality"] = pipeline().QUALITY[settings.modality]
        if settings.modality == "fingerprint" and not settings.dpi:
            steps["ridges"] = pipeline().RIDGES
        if settings.modality == "face" and settings.parse_hair:
            labels = self._supplied_hair.reindex(columns=HAIR_LABELS)
            if not settings.hair_masks or labels.isna().any(axis=None):
                steps["hair"] = pipeline().HAIR
        return steps

    @cached_property
    def failures(self) -> pd.Series:
        """For each image, the first reason why a step could not use it."""
        if not self.steps:
            raise NotApplicable("It does not start from images.")
        self.images.run(list(self.steps.values()))
        by_image = zip(*map(self.images.outcomes, self.steps.values()), strict=True)
        return pd.Series(
            [next((x for x in outcomes if isinstance(x, str)), None) for outcomes in by_image], dtype="str"
        )

    def extract(self) -> None:
        if not self.steps:
            return
        failed = self.table.assign(reason=self.failures).dropna(subset="reason")
        _ = self.hair
        if "ridges" in self.steps:
            with concerning(self):
                pipeline().prints.check_resolution(self.images.matrix(self.steps["ridges"])[:, 0])
        if len(failed):
            path = self.study.cache / f"failed-images-{slug(self.name)}.csv"
            write_atomically(path, as_csv(failed[["sample", *self.by, "reason"]]).encode())
            counts = ", ".join(f"{reason}: {count:,}" for reason, count in failed.reason.value_counts().items())
            warnings.warn(f"{self}: Some images failed a step ({counts}). They are listed in {path}", stacklevel=2)

    def pictures(self, exhibits: pd.DataFrame, outline_hair: bool = False) -> pd.DataFrame:
        """A table from `exhibits`, with each row's picture as the matchers saw it."""
        table = exhibits.assign(picture=self.images.pictures(exhibits.row), credit=self.settings.credit)
        return table.assign(hair=list(self.masks[exhibits.row].pixels)) if outline_hair and self.masks else table

    # Hair

    @cached_property
    def _parsed_hair(self) -> "ParsedHair":
        return pipeline().ParsedHair(self.images)

    @cached_property
    def masks(self) -> Masks | None:
        if self.settings.hair_masks:
            path = self.files[self.settings.hair_masks]
            return readers.read_masks(path, self.as_read)[self.order]
        return self._parsed_hair.masks if "hair" in self.steps else None

    @cached_property
    def hair_outputs(self) -> pd.DataFrame:
        """The services' outputs, indexed by row of `samples`, for the samples that have them."""
        if not self.settings.hair_attributes:
            raise NotApplicable("There are no classifier outputs to fuse.")
        outputs = pd.concat(readers.read_hair_attributes(self.files[name]) for name in self.settings.hair_attributes)
        if outputs.index.has_duplicates:
            raise InputError(
                f"{self}: The hair attributes list '{outputs.index[outputs.index.duplicated()][0]}' twice."
            )
        found = outputs.index.get_indexer(self.table["sample"])
        if np.sum(found >= 0) < min(len(found), len(outputs)):
            with concerning(f"{self}, hair attributes"):
                found = match_samples(self.table, outputs.index, least=min(len(found), len(outputs)) / 2)
        return outputs.iloc[found[found >= 0]].set_index(np.flatnonzero(found >= 0))

    def fused(self, rules: str) -> pd.DataFrame:
        """The sample table with `bald` and `facial_hair` from the services' outputs alone."""
        return self.table.assign(**fuse(self.hair_outputs, rules))

    @cached_property
    def _supplied_hair(self) -> pd.DataFrame:
        table = self.table.drop(columns="hair_ratio", errors="ignore")
        if not self.settings.hair_attributes:
            return table
        filled = _filled(table, self.fused(self.settings.hair_rules))
        return filled.assign(hair_ratio=self.hair_outputs.hair_percent / 100)

    @cached_property
    def hair(self) -> pd.DataFrame:
        """The sample table with `bald`, `facial_hair` and `hair_ratio`: its own, else the services', else ours."""
        table = self._supplied_hair
        if "hair" in self.steps:
            table = _filled(table, self._parsed_hair.labels(self.files.get(str(self.settings.hair_classifier))))
        return table if self.masks is None else table.assign(hair_ratio=self.masks.ratios)

    @property
    def has_hair(self) -> bool:
        return bool({*HAIR_LABELS, "hair_ratio"} & set(self.hair))


def _filled(table: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: table.get(name, others[name]).fillna(others[name]) for name in HAIR_LABELS})
