"""Models that are written operator by operator, for what no converter here writes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from sweep_bundle import Array, Case, Tensor, Writer

RECORDED = Path(__file__).resolve().parent.parent / "tests/suite/recorded"


def constant(kind: str, values: object, scales: Sequence[float] = (), zero: int = 0, axis: int = 0) -> Tensor:
    array = np.asarray(values)
    return Tensor(kind, array.shape, list(scales), zero, axis, constant=array)


def floats(*shape: int) -> Tensor:
    return Tensor("float32", shape)


def custom(**fields: object) -> bytes:
    """The options of a custom operator."""
    return bytes(flexbuffers.Dumps(fields))


class Model:
    """Every result that no operator reads is an output."""

    def __init__(self, calls: int) -> None:
        self.calls = calls
        self.random = np.random.default_rng(0)
        self.writer = Writer()
        self.fed: list[Array] = []
        self.shown: set[int] = set()

    def input(self, kind: str, values: Array, scales: Sequence[float] = (), zero: int = 0) -> Tensor:
        return self.feed(Tensor(kind, values.shape[1:], list(scales), zero), values)

    def feed(self, tensor: Tensor, values: Array) -> Tensor:
        """Makes `tensor` an input. The first axis of `values` counts calls."""
        self.writer.graph.inputs.append(self.writer.index(tensor))
        self.fed.append(values.astype(tensor.kind))
        return tensor

    def normal(self, *shape: int) -> Tensor:
        return self.input("float32", self.random.normal(0.3, 1.5, (self.calls, *shape)))

    def uniform(self, kind: str, low: int, high: int, *shape: int, scale: float = 0, zero: int = 0) -> Tensor:
        """Integers from `low` to `high`."""
        values = self.random.integers(low, high + 1, (self.calls, *shape))
        return self.input(kind, values, [scale] if scale else [], zero)

    def weights(self, *shape: int) -> Tensor:
        return constant("float32", self.random.normal(0, 0.5, shape))

    def add(
        self, operator: str, inputs: Sequence[Tensor | None], output: Tensor, options: object = None, *more: Tensor
    ) -> Tensor:
        self.writer.add(Case(operator, list(inputs), output, options), list(more))
        return output

    def show(self, tensor: Tensor) -> None:
        """Makes a result an output, even if it is read."""
        self.shown.add(self.writer.index(tensor))

    def subgraph(self, inputs: Sequence[Tensor], build: Callable[[], Sequence[Tensor]]) -> int:
        """Adds one with the operators of `build`, which gives its outputs."""
        outer = self.writer.graph
        self.writer.graph = graph = schema.SubGraphT(tensors=[], operators=[])
        self.writer.graphs.append(graph)
        index = len(self.writer.graphs) - 1
        graph.inputs = [self.writer.index(tensor) for tensor in inputs]
        graph.outputs = [self.writer.index(tensor) for tensor in build()]
        self.writer.graph = outer
        return index

    def file(self) -> bytearray:
        graph = self.writer.graph
        read = {index for operator in graph.operators for index in operator.inputs} - self.shown
        graph.outputs = [index for operator in graph.operators for index in operator.outputs if index not in read]
        return self.writer.file()

    def save(self, name: str) -> Path:
        path = RECORDED / f"{name}.tflite"
        path.write_bytes(self.file())
        calls: list[Any] = [values[call].tobytes() for call in range(self.calls) for values in self.fed]
        path.with_suffix(".inputs").write_bytes(b"".join(calls))
        return path
