"""The project's own models that run on every target, and the command line that runs them.

Beside each model, NAME.inputs and NAME.outputs hold the tensors of some calls, as `answer.py` recorded them.
"""

import argparse
import json
import os
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
TRAINED = ["digits", "sine", "forecast"]
RECORDED = [
    "mobilenet_int8",
    "inverted_residual_int8",
    "conv_1x1_int8",
    "conv_3x3_int8",
    "conv_dilated_int8",
    "conv_strided_int8",
    "conv_strided_uint8",
    "conv_strided_16x8",
    "conv_strided_f32",
    "depthwise_3x3_int8",
    "depthwise_strided_int8",
    "depthwise_3x3_f32",
    "dense_int8",
    "dense_vector_int8",
    "dense_hybrid",
    "lstm_int8",
    "gru_f32",
    "attention_int8",
    "arithmetic_int8",
    "pool_int8",
    "silu_int8",
    "activation_int8",
    "transpose_int8",
    "transpose_16x8",
    "channels_first_f32",
]
MODELS = {name: ROOT / f"models/{name}.tflite" for name in TRAINED} | {
    name: ROOT / f"tests/suite/recorded/{name}.tflite" for name in RECORDED
}

Result = TypeVar("Result")


@dataclass
class Target:
    """The command line, set to one target."""

    cli: Path
    triple: str
    cpu: str | None = None

    def command(self, name: str, model: Path, *flags: str | Path) -> subprocess.CompletedProcess[str]:
        cpu = ["--cpu", self.cpu] if self.cpu else []
        arguments = [self.cli, name, model, "--target", self.triple, *cpu, *flags]
        return subprocess.run(arguments, capture_output=True, text=True, timeout=300, check=False)

    def report(self, name: str, model: Path, *flags: str | Path) -> dict[str, Any]:
        done = self.command(name, model, "--json", *flags)
        if done.returncode:
            raise SystemExit(f"`{name}` failed for {model.name} on {self.triple}: {done.stderr}")
        return dict(json.loads(done.stdout))


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cli", type=Path, default=ROOT / "target/release/tflite-aot")
    return parser


def for_each(work: Callable[[Path], Result], names: Sequence[str]) -> list[Result]:
    """Gives `work` each of the named models, on all cores."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, (MODELS[name] for name in names)))


def recorded(model: Path, inspection: dict[str, Any], role: str) -> list[np.ndarray]:
    """An array for each of the "inputs" or "outputs", whose first axis counts calls."""
    (signature,) = inspection["signatures"]
    fields = [(tensor["field"], numpy_type(tensor["type"]), tuple(tensor["shape"])) for tensor in signature[role]]
    calls = np.fromfile(model.with_suffix(f".{role}"), np.dtype(fields))
    return [calls[name] for name, _, _ in fields]


def numpy_type(rust_type: str) -> str:
    kind, bits = rust_type[0], rust_type[1:]
    return "?" if rust_type == "bool" else f"{kind}{int(bits) // 8}"
