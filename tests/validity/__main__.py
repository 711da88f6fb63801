"""Run the studies, print the manual's tables, and fail if a size is off or a fault goes unfound."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby

from tabulate import tabulate

from validity import STUDIES
from validity.study import simulate


def percent(shares):
    low, high = (f"{100 * share:.1f}" for share in (min(shares), max(shares)))
    return low if low == high else f"{low} to {high}"


def sound_rows(outcomes):
    """Yield a row for each study, over its tests and designs."""
    for name, group in groupby(outcomes, lambda outcome: outcome.study.name):
        if sound := [outcome for outcome in group if outcome.ceiling is None]:
            labels = "; ".join(dict.fromkeys(outcome.label for outcome in sound))
            yield name, labels, percent([each.size for each in sound]), f"{100 * min(each.power for each in sound):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the studies whose names hold one of these")
    parser.add_argument("--draws", type=int, default=1000, help="under the null, in each design")
    parser.add_argument("--all", action="store_true", help="print a row for each test in each design")
    options = parser.parse_args()
    studies = [study for study in STUDIES if not options.names or any(name in study.name for name in options.names)]
    jobs = [(study, design, options.draws) for study in studies for design in study.designs]
    with ProcessPoolExecutor() as pool:
        outcomes = [outcome for found in pool.map(simulate, *zip(*jobs, strict=True)) for outcome in found]
    headers = ["Study", "Tests", "Size, %", "Least power, %"]
    print(tabulate(sound_rows(outcomes), headers, "github", disable_numparse=True), end="\n\n")
    listed = [outcome for outcome in outcomes if options.all or outcome.ceiling is not None]
    rows = [(each.study.name, each.label, each.design, percent([each.size]), percent([each.power])) for each in listed]
    print(tabulate(rows, ["Study", "Test", "Design", "Size, %", "Power, %"], "github", disable_numparse=True))
    if failures := [failure for outcome in outcomes if (failure := outcome.failure())]:
        sys.exit("\n".join(["", *failures]))


if __name__ == "__main__":
    main()
