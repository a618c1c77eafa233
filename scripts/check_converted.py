"""Compares each program in a folder with its framework's answer. Needs numpy.

`convert_torch.py` and `convert_tensorflow.py` fill the folder. It fails if a result is wrong, or if too few compile.
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import own_models

LEAST_COMPILED = 0.95
# As shares of the largest expected value.
TOLERANCE = 1e-4
FLOAT16_TOLERANCE = 1e-2


def outcome(cli: Path, model: Path) -> str:
    def command(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([cli, *arguments], capture_output=True, text=True, timeout=300, check=False)

    answer = model.with_suffix(".npy")
    largest = np.abs(np.nan_to_num(np.load(answer).astype(float), posinf=0, neginf=0)).max()
    tolerance = largest * (FLOAT16_TOLERANCE if "halves" in model.stem else TOLERANCE)
    inputs = model.with_suffix(".inputs.npz")
    done = command("run", model, "--input", inputs, "--expect", answer, f"--tolerance={tolerance}")
    if done.returncode == 0:
        return "right"
    verdict = "refused" if command("inspect", model).returncode else "wrong"
    print(f"{model.stem} is {verdict}: {done.stdout}{done.stderr}", flush=True)
    return verdict


def main() -> int:
    parser = own_models.parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN")
    arguments = parser.parse_args()
    models = sorted(model for pattern in arguments.only for model in arguments.folder.glob(f"{pattern}.tflite"))
    counts = Counter(outcome(arguments.cli, model) for model in models)
    print(f"{counts['right']} right, {counts['wrong']} wrong, {counts['refused']} refused")
    return 0 if models and not counts["wrong"] and counts["right"] >= LEAST_COMPILED * len(models) else 1


if __name__ == "__main__":
    sys.exit(main())
