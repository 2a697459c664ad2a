"""What is asked of each window besides the peer comparison."""

from oddone_workers.checks.contamination import known_faults, lookalikes
from oddone_workers.checks.look import Check

CHECKS = (
    Check("signatures", 0.15, known_faults),
    Check("lookalikes", 0.05, lookalikes),
)
