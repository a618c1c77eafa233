"""Gives damaged copies of models to `tflite-aot compile`, which has 10 s and 2 GB to write a crate or an error.

Run `cargo build --release -p tflite-aot-cli -p test-damage --bins --example write_damaged` first.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RELEASE = Path(__file__).parent.parent / "target" / "release"
CAPS = ["timeout", "10", "prlimit", f"--as={2 << 30}"]


def shape_flags(model: Path) -> list[str]:
    """The shapes that a case.json beside the model gives."""
    case = model.with_name("case.json")
    shapes = json.loads(case.read_text()).get("shapes", {}) if case.exists() else {}
    return [f"--shape={index}={'x'.join(map(str, dims))}" for index, dims in shapes.items()]


def attempt(model: Path, seed: int) -> tuple[str, float]:
    """The outcome and its seconds. A copy that fails is kept in the working folder."""
    with tempfile.TemporaryDirectory() as scratch:
        copy, out = Path(scratch, "damaged.tflite"), Path(scratch, "out")
        subprocess.run([RELEASE / "examples" / "write_damaged", model, str(seed), copy], check=True)
        command = [*CAPS, str(RELEASE / "tflite-aot"), "compile", str(copy), f"--out={out}", *shape_flags(model)]
        start = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        outcome = {0: "compiled", 1: "refused"}.get(done.returncode, "failed")
        if outcome == "failed" or "a fault in tflite-aot" in done.stderr:
            shutil.copy(copy, f"damaged_{seed}.tflite")
            print(f"{model}, seed {seed}: status {done.returncode} {done.stderr[-300:]}", flush=True)
            outcome = "failed"
        return outcome, time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each gets the same share of the copies")
    parser.add_argument("--copies", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    groups: list[list[Path]] = [sorted(folder.rglob("*.tflite")) for folder in arguments.folders]

    def model(seed: int) -> Path:
        group = groups[seed % len(groups)]
        return group[seed // len(groups) % len(group)]

    seeds = range(arguments.seed, arguments.seed + arguments.copies)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(attempt, map(model, seeds), seeds))
    counts = Counter(outcome for outcome, _ in results)
    print(f"{dict(counts)}; the slowest took {max(seconds for _, seconds in results):.1f} s")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
