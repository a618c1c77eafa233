"""A folder of converted programs. Each has NAME.tflite, NAME.inputs.npz and the framework's answer in NAME.npy."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Program = TypeVar("Program")


def draw(shapes: list[list[int]]) -> list[Array]:
    random = np.random.default_rng(0)
    return [random.normal(0.3, 1.5, shape).astype(np.float32) for shape in shapes]


def convert_all(
    programs: Mapping[str, Program], convert: Callable[[Program, Path], tuple[dict[str, Array], Array]]
) -> None:
    """Fills the folder that the command line names. `convert` writes a model, and gives its inputs and its answer."""
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or programs:
        model = folder / f"{name}.tflite"
        try:
            inputs, answer = convert(programs[name], model)
        except Exception as error:  # noqa: BLE001 - converters fail in every way
            model.unlink(missing_ok=True)
            print(f"{name} does not convert: {str(error)[:200]!r}", flush=True)
            continue
        np.savez(model.with_suffix(".inputs.npz"), allow_pickle=False, **inputs)
        np.save(model.with_suffix(".npy"), answer)
