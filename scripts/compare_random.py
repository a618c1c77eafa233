"""Compares the generated code of random graphs with LiteRT's reference kernels. Needs ai-edge-litert.

Options after -- go to `tflite-aot compile`. Without any, the seeds take turns at each SIMD level and each target's
layouts. All code runs on this machine.
"""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from answer import outputs_of_calls
from random_build import QUICK, RELEASE, StepFailed, build_program, build_runtime, execute, write_crate
from random_tolerance import Array, distance, tolerances

ROOT = Path(__file__).resolve().parent.parent
GRAPHS_IN_A_BUILD = 25
# As `harsh_case` in tests/models makes them.
CALLS = ["ordinary values", "a block of zeros", "a huge value", "infinity", "NaN"]
# Their number is odd, so that each meets all element types, which repeat every four seeds.
OPTIONS_IN_TURN = [
    "--simd=avx512",
    "--simd=avx2",
    "--target=thumbv7em-none-eabihf",
    "--simd=avxvnni",
    "--simd=sse2",
    "--target=thumbv8m.main-none-eabihf",
    "--simd=avx2",
    "--simd=scalar",
    "--target=aarch64-unknown-linux-gnu",
]


@dataclass
class Graph:
    seed: int
    folder: Path
    arguments: argparse.Namespace

    @property
    def options(self) -> list[str]:
        return self.arguments.compile_options or [OPTIONS_IN_TURN[self.seed % len(OPTIONS_IN_TURN)]]

    def write(self, name: str, *draw: str) -> Path:
        stem = self.folder / f"{name}_{self.seed}"
        size = "large" if self.arguments.large else "small"
        execute([ROOT / "target/release/examples/write_random", size, str(self.seed), stem, *draw])
        return stem.with_suffix(".tflite")

    def compile(self) -> Path:
        return write_crate(self.arguments.cli, self.write("seed"), self.options)

    def litert_calls(self, draw: int) -> list[list[Array]]:
        return outputs_of_calls(self.write("reference", str(draw)))

    def command(self) -> str:
        """One that checks only this graph, and keeps its files."""
        switches = [f"--{name}" for name in ("large", "release") if getattr(self.arguments, name)]
        seeds = f"{self.seed}..{self.seed + 1}"
        words = [sys.argv[0], seeds, f"--cli={self.arguments.cli}", *switches, "--keep=kept", "--", *self.options]
        return shlex.join(["python3", *words])


def flat(calls: list[list[Array]]) -> Array:
    return np.concatenate([output.ravel() for call in calls for output in call])


def describe(element: int, calls: list[list[Array]]) -> str:
    """Where an element of the flat outputs is."""
    for inputs, call in zip(CALLS, calls, strict=True):
        for position, output in enumerate(call):
            if element < output.size:
                return f"y{position}{[int(index) for index in np.unravel_index(element, output.shape)]} on {inputs}"
            element -= output.size
    raise IndexError(element)


def mismatch(graph: Graph, crate: Path, program: Path) -> str | None:
    calls = graph.litert_calls(0)
    expected = flat(calls)
    got = np.frombuffer(execute([program, crate.name], crate.with_suffix(".inputs").read_bytes()), expected.dtype)
    if got.size != expected.size:
        return f"it gave {got.size} elements, not {expected.size}"
    allowed = tolerances(got, expected, lambda draw: flat(graph.litert_calls(draw)))
    wrong = np.flatnonzero(distance(got, expected) > allowed)
    if wrong.size == 0:
        return None
    first = int(wrong[0])
    values = f"{got[first]!s}, not {expected[first]!s} ± {allowed[first]:.2g}"
    return f"{wrong.size} of {got.size} differ. {describe(first, calls)} is {values}"


def check(arguments: argparse.Namespace, rustc_flags: list[str], root: Path, seeds: range) -> list[str]:
    """Builds these seeds together, and reports each that fails."""
    folder = root / f"from_{seeds.start}"
    folder.mkdir(exist_ok=True)
    graphs = [Graph(seed, folder, arguments) for seed in seeds]
    faults: dict[int, str | None] = {}
    crates: dict[int, Path] = {}
    for graph in graphs:
        try:
            crates[graph.seed] = graph.compile()
        except StepFailed as failure:
            faults[graph.seed] = str(failure)
    try:
        program = build_program(list(crates.values()), folder, rustc_flags)
    except StepFailed as failure:
        if len(seeds) == 1:
            return [f"seed {seeds.start}: {failure}\n    {graphs[0].command()}"]
        return [report for seed in seeds for report in check(arguments, rustc_flags, root, range(seed, seed + 1))]
    for graph in graphs:
        try:
            if graph.seed in crates:
                faults[graph.seed] = mismatch(graph, crates[graph.seed], program)
        except StepFailed as failure:
            faults[graph.seed] = str(failure)
    if not arguments.keep:
        shutil.rmtree(folder, ignore_errors=True)
    return [f"seed {graph.seed}: {faults[graph.seed]}\n    {graph.command()}" for graph in graphs if faults[graph.seed]]


def seed_range(text: str) -> range:
    first, end = map(int, text.split(".."))
    if not 0 <= first < end:
        raise ValueError(text)
    return range(first, end)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=seed_range, metavar="FIRST..END", help="the end is left out")
    parser.add_argument("--cli", type=Path, default="target/release/tflite-aot", help="the command to test")
    parser.add_argument("--large", action="store_true", help="graphs with enough work for threads. Add --release")
    parser.add_argument("--release", action="store_true", help="optimise the generated code, which takes much longer")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the models, inputs and code there")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("compile_options", nargs="*", help="for example -- --threads=2")
    return parser.parse_intermixed_args()


def main() -> int:
    arguments = parse_arguments()
    seeds: range = arguments.seeds
    generator = ["--package=test-models", "--example=write_random", f"--target-dir={ROOT / 'target'}"]
    execute(["cargo", "build", "--release", f"--manifest-path={ROOT / 'Cargo.toml'}", *generator])
    mismatches = 0
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(arguments.jobs) as pool:
        root = Path(arguments.keep or scratch).resolve()
        root.mkdir(parents=True, exist_ok=True)
        any_crate = write_crate(
            arguments.cli, Path(shutil.copy(ROOT / "models/sine.tflite", root)), arguments.compile_options
        )
        rustc_flags = build_runtime(any_crate) + (RELEASE if arguments.release else QUICK)
        size = min(GRAPHS_IN_A_BUILD, -(-len(seeds) // arguments.jobs))
        builds = [seeds[start : start + size] for start in range(0, len(seeds), size)]
        for reports in pool.map(partial(check, arguments, rustc_flags, root), builds):
            mismatches += len(reports)
            for report in reports:
                print(report, flush=True)
    print(f"{len(seeds)} graphs: {mismatches} mismatches")
    return int(mismatches > 0)


if __name__ == "__main__":
    sys.exit(main())
