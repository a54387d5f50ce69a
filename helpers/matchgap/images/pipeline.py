"""Which steps a data set's images go through, and what they yield."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from matchgap.images import faces, models, networks, prints
from matchgap.images.extraction import Images, Step
from matchgap.images.hair_classifier import WEIGHTS, decide
from matchgap.masks import HAIR as HAIR_LABEL
from matchgap.masks import Masks

if TYPE_CHECKING:  # workers import this module, and have no use for the statistics behind the settings
    from matchgap.settings import DatasetSettings, MatcherSettings

MASK_BYTES = faces.SIZE**2 // 8


def _hair(crop: np.ndarray, checkpoint: Path) -> bytes:
    """The hair mask as bits, then the numbers that tell baldness and facial hair."""
    from matchgap.images import hair_features, parsing  # these import torch

    labels, features = parsing.parse(crop, checkpoint)
    return np.packbits(labels == HAIR_LABEL).tobytes() + hair_features.describe(labels, features).tobytes()


HAIR = Step(_hair, gpu=True, checkpoint=models.BISENET)
MINUTIAE, RIDGES = Step(prints.template), Step(prints.ridge_spacing)
QUALITY = {"face": Step(faces.quality, detector=models.YUNET), "fingerprint": Step(prints.nfiq2)}


def face_reader(aligned: bool) -> Step:
    return Step(faces.read_crop) if aligned else Step(faces.read_face, detector=models.YUNET)


def reader(data: "DatasetSettings") -> Step:
    return face_reader(data.aligned) if data.modality == "face" else Step(prints.read_print, dpi=data.dpi)


def matcher_step(matcher: "MatcherSettings", files: dict[str, Path]) -> Step:
    """Add a preset here, and its name to `settings.PRESETS`."""
    match matcher.model:
        case "nbis":
            return MINUTIAE
        case "dlib":
            return Step(networks.dlib_resnet, landmarks=models.DLIB_LANDMARKS, network=models.DLIB_NETWORK)
        case "printnet":
            return Step(networks.printnet, weights=files[matcher.weights] if matcher.weights else models.PRINTNET)
    model = models.ARCFACE if matcher.model == "arcface" else files[str(matcher.model)]
    preprocessing = {"mean": matcher.mean, "std": matcher.std, "channels": matcher.channels, "dpi": matcher.input_dpi}
    return Step(networks.onnx, model=model, **preprocessing)  # type: ignore[arg-type]


class ParsedHair:
    """Empty masks and NaN features stand for the images without a face."""

    def __init__(self, images: Images) -> None:
        self.found = np.array([isinstance(outcome, bytes) for outcome in images.outcomes(HAIR)])
        self._rows = images.matrix(HAIR, np.uint8, fill=0)
        self.masks = Masks(self._rows[:, :MASK_BYTES].copy(), (faces.SIZE, faces.SIZE), self.found)

    @cached_property
    def features(self) -> np.ndarray:
        return np.where(self.found[:, None], self._rows[:, MASK_BYTES:].view(np.float16), np.float16("nan"))

    def labels(self, weights: Path | None) -> pd.DataFrame:
        return decide(self.features, weights or WEIGHTS)


def hair_features(paths: Sequence[Path], cache: Path, aligned: bool = False) -> np.ndarray:
    return ParsedHair(Images(paths, face_reader(aligned), cache)).features
