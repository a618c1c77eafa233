"""Runs the project's own models under a target's emulator, and compares the results with LiteRT's. Needs numpy."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import own_models
from own_models import MODELS, Target, recorded

# LiteRT rounds the activations of a dynamic-range model to 8 bits, which we need not do.
HYBRID_TOLERANCE = 3e-2


def passes(target: Target, flags: list[str], model: Path) -> bool:
    inspection = target.report("inspect", model)
    expected = recorded(model, inspection, "outputs")
    is_hybrid = model.stem.endswith("_hybrid")
    tolerance = [f"--tolerance={HYBRID_TOLERANCE * np.abs(expected[0]).max()}"] if is_hybrid else []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs.npz")
        outputs = Path(scratch, "outputs.npz")
        np.savez(inputs, *recorded(model, inspection, "inputs"))
        np.savez(outputs, *expected)
        done = target.command("run", model, "--sequence", "--input", inputs, "--expect", outputs, *tolerance, *flags)
    if done.returncode:
        print(f"FAIL {model.stem}:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = own_models.parser(__doc__)
    parser.add_argument("target")
    parser.add_argument("--cpu")
    parser.add_argument("--max-ram", metavar="BYTES")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS), metavar="MODEL")
    arguments = parser.parse_args()
    target = Target(arguments.cli, arguments.target, arguments.cpu)
    flags = [f"--max-ram={arguments.max_ram}"] if arguments.max_ram else []
    results = own_models.for_each(partial(passes, target, flags), arguments.only)
    print(f"{target.triple} {target.cpu or ''}: {sum(results)} of {len(results)} models equal LiteRT")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
