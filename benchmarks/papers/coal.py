"""The coal series, and the pair that the contamination paper tests it with."""

from pathlib import Path

import numpy as np
from scipy.stats import expon

BASELINE = expon(scale=171.587)
CONTAMINANT = [(0.8812528, expon(scale=595.495)), (0.1187472, expon(scale=29.0972))]


def coal():
    return np.loadtxt(Path(__file__).with_name("coal_intervals.csv"), delimiter=",", skiprows=1, usecols=1)
