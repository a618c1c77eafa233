"""Compares the generated code of every quantised operator with LiteRT's reference kernels, bit for bit.

Needs ai-edge-litert. Each draw has random scales, zero points, options and inputs. One of its scales is then moved to
where an answer of LiteRT changes from one float to the next. There, an input lies on a rounding tie, and the answer
shows whether the factor was worked out in f32 or in f64.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sweep_bundle import Array, Bundle
from sweep_draws import Draw
from sweep_operators import FAMILIES

CASES_IN_A_BUILD = 900
# The search looks among this many floats above a scale, which span about 3% of it.
SEARCHED_FLOATS = 1 << 18


@dataclass
class Outcome:
    family: str
    seed: int
    is_at_tie: bool
    mismatch: str | None


def move_to_ties(bundle: Bundle, seeds: list[int]) -> Array:
    """Bisects the tuned scales of all cases at once. Tells which of them reached a tie."""

    def results_at(bits: Array) -> list[Array]:
        bundle.set_tuned_scales(bits.view(np.float32))
        return bundle.litert_results()

    def differs_at(bits: Array) -> Array:
        return np.array([old.tobytes() != new.tobytes() for old, new in zip(first, results_at(bits), strict=True)])

    below = np.array([case.tuned[0].scale if case.tuned else 1 for case in bundle.cases], np.float32).view(np.int32)
    above = below + SEARCHED_FLOATS
    first = results_at(below)
    has_tie = differs_at(above)
    while has_tie.any() and (above - below).max() > 1:
        middle = below + (above - below) // 2
        differs = differs_at(middle)
        above = np.where(differs, middle, above)
        below = np.where(differs, below, middle)
    # A slip in either direction shows on one side of the tie.
    bundle.set_tuned_scales(np.where(np.array(seeds) % 2, above, below).view(np.float32))
    return has_tie


def generated_results(bundle: Bundle, arguments: argparse.Namespace) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        model, inputs, outputs = (Path(folder, name) for name in ("model.tflite", "inputs.npz", "outputs.npz"))
        model.write_bytes(bundle.file)
        np.savez(inputs, *bundle.inputs)
        command = [arguments.cli, "run", model, "--sequence", "--input", inputs, "--output", outputs]
        subprocess.run([*command, *arguments.run_options], check=True)
        with np.load(outputs) as arrays:
            return list(arrays.values())


def mismatch(got: Array, expected: Array) -> str | None:
    if got.shape != expected.shape:
        return f"the shape is {got.shape[1:]}, not {expected.shape[1:]}"
    wrong = np.flatnonzero(got != expected)
    if wrong.size == 0:
        return None
    first = wrong[0]
    return f"{wrong.size} of {got.size} differ. Element {first} is {got.flat[first]}, not {expected.flat[first]}"


def check(arguments: argparse.Namespace, draws: list[tuple[str, int]]) -> list[Outcome]:
    bundle = Bundle([FAMILIES[family](Draw([zlib.crc32(family.encode()), seed])) for family, seed in draws])
    at_tie = move_to_ties(bundle, [seed for _, seed in draws])
    expected = bundle.litert_results()
    got = generated_results(bundle, arguments)
    return [
        Outcome(family, seed, bool(at_tie[index]), mismatch(got[index], expected[index]))
        for index, (family, seed) in enumerate(draws)
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", default="target/release/tflite-aot", help="the command to test")
    parser.add_argument("--draws", type=int, default=300, help="for each operator in each of its types")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="REGEX", help='for example "MUL int16"')
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("run_options", nargs="*", help="options for `tflite-aot run`, after --")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    families = [family for family in FAMILIES if re.search(arguments.only, family)]
    if not families:
        sys.exit(f"no operator matches {arguments.only}")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.draws)
    draws = [(family, seed) for family in families for seed in seeds]
    size = min(CASES_IN_A_BUILD, -(-len(draws) // (2 * arguments.jobs)))
    builds = [draws[start : start + size] for start in range(0, len(draws), size)]

    outcomes = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for batch in pool.map(partial(check, arguments), builds):
            outcomes += batch
            for outcome in batch:
                if outcome.mismatch:
                    print(f"{outcome.family}, seed {outcome.seed}: {outcome.mismatch}", flush=True)
    operators = {family.split()[0] for family in families}
    ties = sum(outcome.is_at_tie for outcome in outcomes)
    mismatches = sum(outcome.mismatch is not None for outcome in outcomes)
    print(
        f"{len(operators)} operators in {len(families)} forms, {len(outcomes)} draws, {ties} at a tie:",
        f"{mismatches} mismatches",
    )
    return int(mismatches > 0)


if __name__ == "__main__":
    sys.exit(main())
