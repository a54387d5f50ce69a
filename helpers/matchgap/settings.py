"""The study file: its keys, their defaults, and one clear message for whatever is wrong."""

import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from matchgap.errors import InputError, did_you_mean
from matchgap.inference import MARGIN
from matchgap.readers import column_name

Name = Annotated[str, Field(min_length=1)]
Column = Annotated[str, AfterValidator(column_name)]
Threshold = Annotated[FiniteFloat, Field(strict=True)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def _check_distinct(names: list[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"The {what} '{name}' stands {count} times.")


class Section(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else []:
            if key not in cls.model_fields:
                raise ValueError(f"Unknown key '{key}'. {did_you_mean(key, cls.model_fields)}")
            if key in ("dataset", "matcher") and isinstance(given[key], dict):
                raise ValueError(f"The heading of a {key} takes double brackets, as in [[dataset]].")
        return given


class MatcherSettings(Section):
    name: Name
    embeddings: str | None = None
    metric: Literal["cosine", "euclidean"] = "cosine"
    distractors: str | None = None
    scores: str | None = None
    higher_is_match: bool = True
    threshold: Threshold | None = None
    fmr: Annotated[float, Field(gt=0, lt=1)] | None = None
    identification_threshold: Threshold | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.embeddings) == bool(self.scores):
            raise ValueError("Give either embeddings or scores.")
        if self.threshold is not None and self.fmr is not None:
            raise ValueError("Give a threshold or an fmr, not both.")
        lowest, highest = (-1, 1) if self.metric == "cosine" else (0, float("inf"))
        for value in filter(None, (self.threshold, self.identification_threshold) if self.embeddings else ()):
            if not lowest <= value <= highest:
                raise ValueError(
                    f"A {self.metric} threshold lies between {lowest} and {highest}, and {value:g} does not."
                )
        kind, foreign = ("scores", {"metric", "distractors"}) if self.scores else ("embeddings", {"higher_is_match"})
        for key in sorted(foreign & self.model_fields_set):
            raise ValueError(f"'{key}' does not go with {kind}.")
        return self

    @property
    def files(self) -> list[str]:
        return [name for name in (self.embeddings, self.scores, self.distractors) if name]


class DatasetSettings(Section):
    name: Name
    samples: Name
    groups: Annotated[list[Column], OneOrMore, Field(min_length=1)]
    source: Literal["measured", "simulated"] = "measured"
    family: Name | None = None
    hair_masks: str | None = None
    hair_attributes: Annotated[list[str], OneOrMore] = []
    hair_rules: Literal["code", "text"] = "code"
    balance: Column | None = None
    matcher: Annotated[list[MatcherSettings], Field(min_length=1)]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _check_distinct([matcher.name for matcher in self.matcher], "matcher")
        _check_distinct(self.groups, "group column")
        return self

    @property
    def files(self) -> list[str]:
        own = [name for name in (self.samples, self.hair_masks, *self.hair_attributes) if name]
        return own + [name for matcher in self.matcher for name in matcher.files]


class StudySettings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    show_samples: bool = False
    margin: Annotated[FiniteFloat, Field(gt=1)] = MARGIN
    dataset: Annotated[list[DatasetSettings], Field(min_length=1)]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _check_distinct([dataset.name for dataset in self.dataset], "dataset")
        return self


def read_settings(path: Path) -> StudySettings:
    try:
        return StudySettings.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: This is not valid TOML in UTF-8. {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        cause = first["msg"].removeprefix("Value error, ").replace("Field required", "This key is missing.")
        raise InputError(": ".join(filter(None, [str(path), place, cause]))) from None
