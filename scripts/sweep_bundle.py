"""Many one-operator cases as one model, so that they share one build and one interpreter.

The model has one flat input for each element type, and one output for each case. A case cuts its operands from the
inputs, through a RESHAPE that gives the integers their scale.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

Array = NDArray[Any]

# Each model is called this often, so that state shows.
CALLS = 3


@dataclass(eq=False)
class Tensor:
    kind: str
    """The name of its type in the schema, in lower case."""
    shape: tuple[int, ...]
    scales: list[float] = field(default_factory=list)
    zero: int = 0
    quantized_axis: int = 0
    constant: Array | None = None
    fed: Array | None = None
    """Its values in each call, if it is an input."""
    is_variable: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scale(self) -> float:
        return self.scales[0]


@dataclass
class Case:
    operator: str
    """The name of a builtin, or of a custom operator if its options are bytes."""
    inputs: list[Tensor | None]
    output: Tensor
    options: Any = None
    tuned: list[Tensor] = field(default_factory=list)
    """The tensors that share the one scale which the search for a tie may move."""
    intermediates: list[Tensor] = field(default_factory=list)


def options(table: str, **fields: object) -> object:
    return getattr(schema, f"{table}OptionsT")(**fields)


def integers(values: object) -> Tensor:
    array = np.array(values, np.int32)
    return Tensor("int32", array.shape, constant=array)


def stored_bytes(kind: str, values: Array) -> bytes:
    if kind == "bfloat16":
        return values.astype(np.float32).ravel().view(np.uint16)[1::2].tobytes()
    if kind not in ("int2", "int4", "uint4"):
        return values.astype(kind).tobytes()
    bits = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, count=int(kind[-1]), bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()


@dataclass
class AlignedBuffer:
    """In place of the schema's own class, whose data LiteRT would have to copy."""

    data: bytes

    def Pack(self, builder: flatbuffers.Builder) -> object:
        builder.Prep(16, len(self.data))
        data = builder.CreateByteVector(self.data)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def opcode(name: str) -> object:
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    custom_name = name if code == schema.BuiltinOperator.CUSTOM else None
    return schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code, customCode=custom_name)


class Writer:
    """Collects the tables of a model. Tensors and operators go to `graph`."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.graphs = [self.graph]
        self.buffers = [AlignedBuffer(b"")]
        self.operators: list[str] = []
        self.indices: dict[Tensor, int] = {}

    def index(self, tensor: Tensor | None) -> int:
        if tensor is None:
            return -1
        if tensor not in self.indices:
            self.indices[tensor] = len(self.graph.tensors)
            self.graph.tensors.append(self.table(tensor))
        return self.indices[tensor]

    def table(self, tensor: Tensor) -> object:
        kind = getattr(schema.TensorType, tensor.kind.upper())
        table = schema.TensorT(shape=list(tensor.shape), type=kind, isVariable=tensor.is_variable, hasRank=True)
        table.name = f"tensor_{len(self.graph.tensors)}"
        if tensor.scales:
            table.quantization = schema.QuantizationParametersT(
                scale=tensor.scales,
                zeroPoint=[tensor.zero] * len(tensor.scales),
                quantizedDimension=tensor.quantized_axis,
            )
        if tensor.constant is not None:
            table.buffer = len(self.buffers)
            self.buffers.append(AlignedBuffer(stored_bytes(tensor.kind, tensor.constant)))
        return table

    def add(self, case: Case, more_outputs: list[Tensor] | None = None) -> None:
        if case.operator not in self.operators:
            self.operators.append(case.operator)
        operator = schema.OperatorT(
            opcodeIndex=self.operators.index(case.operator),
            inputs=[self.index(tensor) for tensor in case.inputs],
            outputs=[self.index(tensor) for tensor in [case.output, *(more_outputs or [])]],
            intermediates=[self.index(tensor) for tensor in case.intermediates] or None,
        )
        table = type(case.options).__name__.removesuffix("T")
        if isinstance(case.options, bytes):
            operator.customOptions = list(case.options)
        elif hasattr(schema.BuiltinOptions2, table):
            operator.builtinOptions2 = case.options
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
        elif case.options is not None:
            operator.builtinOptions = case.options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        self.graph.operators.append(operator)

    def cut_from_one_input(self, kind: str, operands: list[Tensor]) -> None:
        sizes = [operand.size for operand in operands]
        whole = Tensor(kind, (sum(sizes),))
        parts = [Tensor(kind, (size,)) for size in sizes]
        self.graph.inputs.append(self.index(whole))
        split = options("SplitV", numSplits=len(parts))
        self.add(Case("SPLIT_V", [whole, integers(sizes), integers(0)], parts[0], split), parts[1:])
        for part, operand in zip(parts, operands, strict=True):
            self.add(Case("RESHAPE", [part], operand, options("Reshape", newShape=list(operand.shape))))

    def file(self) -> bytearray:
        opcodes = [opcode(name) for name in self.operators]
        model = schema.ModelT(version=3, operatorCodes=opcodes, subgraphs=self.graphs, buffers=self.buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytearray(builder.Output())


def by_kind(tensors: list[Tensor]) -> dict[str, list[Tensor]]:
    groups = defaultdict(list)
    for tensor in tensors:
        groups[tensor.kind].append(tensor)
    return groups


class Bundle:
    def __init__(self, cases: list[Case]) -> None:
        self.cases = cases
        fed = by_kind([tensor for case in cases for tensor in case.inputs if tensor and tensor.fed is not None])
        writer = Writer()
        for kind, operands in fed.items():
            writer.cut_from_one_input(kind, operands)
        for case in cases:
            writer.add(case)
            writer.graph.outputs.append(writer.index(case.output))

        self.graph = writer.graph
        self.file = writer.file()
        self.inputs = [
            np.hstack([np.reshape(np.asarray(operand.fed, kind), (CALLS, -1)) for operand in operands])
            for kind, operands in fed.items()
        ]
        graph = schema.Model.GetRootAs(self.file).Subgraphs(0)
        # These arrays lie in the file, so that writing to them changes it.
        self.tuned_scales = [
            [graph.Tensors(writer.indices[tensor]).Quantization().ScaleAsNumpy() for tensor in case.tuned]
            for case in cases
        ]

    def set_tuned_scales(self, scales: Array) -> None:
        """Takes one scale for each case."""
        for places, scale in zip(self.tuned_scales, scales, strict=True):
            for place in places:
                place[0] = scale

    def litert_results(self) -> list[Array]:
        """For each case, its result in each call."""
        reference = OpResolverType.BUILTIN_REF
        interpreter = Interpreter(model_content=bytes(self.file), experimental_op_resolver_type=reference)
        interpreter.allocate_tensors()
        calls = []
        for call in range(CALLS):
            for index, values in zip(self.graph.inputs, self.inputs, strict=True):
                interpreter.set_tensor(index, values[call])
            interpreter.invoke()
            calls.append([interpreter.get_tensor(index) for index in self.graph.outputs])
        return [np.array(results) for results in zip(*calls, strict=True)]
