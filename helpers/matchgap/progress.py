"""Progress bars."""

import sys
from typing import Any

from tqdm import tqdm


def progress(name: str, total: int, unit: str) -> "tqdm[Any]":
    """Short work shows none, and a log gets a line every half minute."""
    return tqdm(desc=name, total=total, unit=f" {unit}", delay=1, mininterval=0.5 if sys.stderr.isatty() else 30)
