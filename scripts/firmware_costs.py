"""Measures the project's own models on Cortex-M4 and M55, and fails if a figure is over 2% above its table's.

Needs numpy, and what `.ci/cross-toolchain` installs.
"""

import csv
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import own_models
from own_models import MODELS, ROOT, Target, recorded

TABLE = ROOT / "tests/firmware_costs.tsv"
CORES = {"m4": "thumbv7em-none-eabihf", "m55": "thumbv8m.main-none-eabihf"}
ALLOWED_GROWTH = 0.02

Figures = dict[str, int]


def measure(cli: Path, model: Path) -> Figures:
    figures = {}
    for core, triple in CORES.items():
        target = Target(cli, triple)
        inspection = target.report("inspect", model)
        with tempfile.TemporaryDirectory() as scratch:
            inputs = Path(scratch, "inputs.npz")
            np.savez(inputs, *recorded(model, inspection, "inputs"))
            bench = target.report("bench", model, "--sequence", "--input", inputs)
        figures[f"{core}_instructions"] = bench["instructions"]
        figures[f"{core}_arena"] = inspection["arena_bytes"]
        figures[f"{core}_flash"] = bench["flash_bytes"]
    return figures


def read_table() -> dict[str, Figures]:
    with TABLE.open() as file:
        rows = {row.pop("model"): row for row in csv.DictReader(file, delimiter="\t")}
    return {name: {column: int(text) for column, text in row.items()} for name, row in rows.items()}


def write_table(table: dict[str, Figures]) -> None:
    rows = [{"model": name, **figures} for name, figures in table.items()]
    with TABLE.open("w") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def has_grown(table: dict[str, Figures], measured: dict[str, Figures]) -> bool:
    """Also prints every figure that has moved by more than the allowance, up or down."""
    grown = False
    for name, figures in measured.items():
        for column, figure in figures.items():
            before = table[name][column]
            growth = figure / before - 1
            if abs(growth) > ALLOWED_GROWTH:
                print(f"{name} {column}: {before} -> {figure} ({growth:+.1%})")
            grown |= growth > ALLOWED_GROWTH
    return grown


def main() -> int:
    parser = own_models.parser(__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the table")
    arguments = parser.parse_args()
    measured = dict(zip(MODELS, own_models.for_each(partial(measure, arguments.cli), list(MODELS)), strict=True))
    if arguments.write:
        write_table(measured)
        return 0
    table = read_table()
    advice = f"If that is meant, rewrite {TABLE.relative_to(ROOT)} with --write."
    if table.keys() != measured.keys():
        sys.exit(f"The list of models has changed. {advice}")
    if has_grown(table, measured):
        sys.exit(f"A figure grew by over {ALLOWED_GROWTH:.0%}. {advice}")
    print(f"No figure of {len(measured)} models grew by over {ALLOWED_GROWTH:.0%}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
