"""The algorithms of Acharya, Jafarpour, Orlitsky and Suresh, with the constants that their proofs use."""

from oddone.stats.printed.closeness import printed_closeness_test
from oddone.stats.printed.detector import compare_printed

__all__ = ["compare_printed", "printed_closeness_test"]
