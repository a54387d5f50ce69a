"""Run BiSeNet on an aligned face. This imports torch, so only worker processes may import it."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from matchgap.study.images.bisenet import BiSeNet

INPUT = 512  # what it was trained at; smaller inputs change the masks
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
Placement = tuple[torch.device, torch.dtype]


def gpu() -> torch.device | None:
    return torch.accelerator.current_accelerator(check_available=True)


def _on_cpu() -> Placement:
    """A CPU gains from bfloat16 only if it has instructions for it, and torch is allowed to use them."""
    may_use_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    has_bfloat16 = may_use_avx512 and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.device("cpu"), torch.bfloat16 if has_bfloat16 else torch.float32


class Parser:
    """BiSeNet on the GPU, or on the CPU from the moment that the GPU fails.

    A GPU can be too old for torch's kernels, or have too little memory free.
    """

    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        device = gpu()
        self.placement = (device, torch.float32) if device else _on_cpu()
        self.network: BiSeNet | None = None

    def __call__(self, crop: np.ndarray) -> tuple[np.ndarray, tuple[Tensor, ...]]:
        """Each pixel's class, and the ResNet's features."""
        try:
            return self._parse(crop)
        except RuntimeError:
            if self.placement == _on_cpu():
                raise
        self.placement, self.network = _on_cpu(), None
        return self._parse(crop)

    @torch.inference_mode()
    def _parse(self, crop: np.ndarray) -> tuple[np.ndarray, tuple[Tensor, ...]]:
        if self.network is None:
            network = BiSeNet(self.checkpoint).fold_norms()
            self.network = network.to(*self.placement, memory_format=torch.channels_last)  # type: ignore[call-overload]
        logits, features = self.network(network_input(crop).to(*self.placement))
        logits = F.interpolate(logits.float(), crop.shape[:2], mode="bilinear", align_corners=True)
        return logits[0].argmax(0).cpu().numpy(), tuple(x.cpu() for x in features)


def network_input(crop: np.ndarray) -> Tensor:
    standard = (crop / np.float32(255) - MEAN) / DEVIATION
    return torch.from_numpy(cv2.resize(standard, (INPUT, INPUT))[None]).permute(0, 3, 1, 2)


_parser = cache(Parser)


def parse(crop: np.ndarray, checkpoint: Path) -> tuple[np.ndarray, tuple[Tensor, ...]]:
    """Each pixel's class, and the ResNet's features."""
    return _parser(checkpoint)(crop)
