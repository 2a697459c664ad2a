"""The contamination model (1 - p) f0 + p f1, after Vera, Dickey and Lynch."""

from oddone.stats.contamination.fitting import FittedResult, MixtureFit, fit_mixture, fitted_contamination_test
from oddone.stats.contamination.limits import Limit, asymptotic_power, limit_law
from oddone.stats.contamination.lmp import ContaminationResult, contamination_test

__all__ = [
    "ContaminationResult",
    "FittedResult",
    "Limit",
    "MixtureFit",
    "asymptotic_power",
    "contamination_test",
    "fit_mixture",
    "fitted_contamination_test",
    "limit_law",
]
