"""The long version of the test that kills processes under load: `python -m benchmarks.kills [KILLS]`."""

import sys

from tests.support.chaos import survive

if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 50
    print(f"{kills} kills: all {survive(kills, seed=2):,} acknowledged events counted once; each fault alerted once")
