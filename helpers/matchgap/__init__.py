"""Does a biometric matcher treat demographic groups differently, and why?"""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command starts without loading the scientific stack.
_HOMES = {
    "InputError": "errors",
    "from_embeddings": "comparisons",
    "from_scores": "comparisons",
    "from_candidates": "candidates",
    "set_alpha": "level",
    "error_rates": "verification",
    "compare_groups": "verification",
    "dprime_gaps": "dprime",
    "identification_rates": "identification",
    "verification_errors": "verification",
    "identification_errors": "identification",
    "fairness_measures": "measures",
    "subjects_needed": "power",
    "smallest_gap": "power",
    "match_hair": "hair_pairing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'matchgap' has no attribute {name!r}")
    return getattr(import_module(f"matchgap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
