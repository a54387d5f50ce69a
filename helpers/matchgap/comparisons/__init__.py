"""One interface over embeddings and over listed scores."""

from matchgap.comparisons.base import Comparisons
from matchgap.comparisons.embeddings import from_embeddings
from matchgap.comparisons.listed import from_scores
from matchgap.comparisons.pairs import Pairs, in_order
from matchgap.comparisons.sampled import from_scorer

__all__ = ["Comparisons", "Pairs", "from_embeddings", "from_scorer", "from_scores", "in_order"]
