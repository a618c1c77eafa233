"""Records the answers of LiteRT's reference kernels. Needs ai-edge-litert.

    answer.py MODEL.tflite...

Beside each model, NAME.inputs holds the raw input tensors of each call in turn. NAME.outputs gets the outputs likewise.
"""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray


def load(model: Path, kernels: OpResolverType = OpResolverType.BUILTIN_REF) -> Interpreter:
    interpreter = Interpreter(model_path=str(model), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    return interpreter


def outputs_of_calls(model: Path, kernels: OpResolverType = OpResolverType.BUILTIN_REF) -> list[list[NDArray[Any]]]:
    interpreter = load(model, kernels)
    inputs = model.with_suffix(".inputs").read_bytes()
    stream = io.BytesIO(inputs)
    calls = []
    while stream.tell() < len(inputs):
        for port in interpreter.get_input_details():
            data = stream.read(int(np.prod(port["shape"])) * np.dtype(port["dtype"]).itemsize)
            interpreter.set_tensor(port["index"], np.frombuffer(data, port["dtype"]).reshape(port["shape"]))
        interpreter.invoke()
        calls.append([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()])
    return calls


def answer(model: Path, kernels: OpResolverType = OpResolverType.BUILTIN_REF) -> None:
    outputs = [output.tobytes() for call in outputs_of_calls(model, kernels) for output in call]
    model.with_suffix(".outputs").write_bytes(b"".join(outputs))


def record_calls(model: Path, calls: int, random: np.random.Generator) -> None:
    """Draws the inputs of some calls, and records their answers."""

    def draw(port: dict[str, Any]) -> bytes:
        values = random.normal(0.3, 1.5, port["shape"])
        scale, zero_point = port["quantization"]
        if scale:
            limits = np.iinfo(port["dtype"])
            values = np.clip(np.round(values / scale) + zero_point, limits.min, limits.max)
        return np.asarray(values, port["dtype"]).tobytes()

    model.with_suffix(".inputs").write_bytes(b"".join(map(draw, load(model).get_input_details() * calls)))
    answer(model)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        answer(Path(argument))
