"""One interface over embeddings and over listed scores."""

from matchgap.comparisons.base import Comparisons
from matchgap.comparisons.embeddings import from_embeddings
from matchgap.comparisons.listed import from_scores
from matchgap.comparisons.pairs import Pairs, in_order

__all__ = ["Comparisons", "Pairs", "from_embeddings", "from_scores", "in_order"]
