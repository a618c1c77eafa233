"""One realistic use of each common operator, in float32 and int8."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sweep_bundle import Array, Case, Tensor, integers, options
from written_model import Model

Shape = tuple[int, ...]

IMAGE = (1, 56, 56, 64)
TOKENS = (128, 768)
VOLUME = (1, 8, 28, 28, 16)
SAME = 0
RANDOM = np.random.default_rng(0)

Row = tuple[str, Model]


def alone(label: str, case: Case, *more_outputs: Tensor) -> Row:
    """A model of one operator, under the operator's name and `label`."""
    model = Model(calls=1)
    for tensor in case.inputs:
        if tensor and tensor.fed is not None:
            model.feed(tensor, tensor.fed[None])
    model.add(case.operator, case.inputs, case.output, case.options, *more_outputs)
    return f"{case.operator} {label}", model


def fed(values: Array, kind: str = "int32") -> Tensor:
    return Tensor(kind, values.shape, fed=values)


@dataclass
class Kind:
    """Makes tensors of one element type."""

    name: str

    def result(self, shape: Shape, scale: float = 0.043, zero: int = -7) -> Tensor:
        return Tensor(self.name, shape, [scale], zero) if self.name == "int8" else Tensor(self.name, shape)

    def data(self, shape: Shape = IMAGE, scale: float = 0.043, is_positive: bool = False) -> Tensor:
        values = RANDOM.integers(1 if is_positive else -127, 128, shape)
        return replace(self.result(shape, scale), fed=np.asarray(values if self.name == "int8" else values * scale))

    def weights(self, shape: Shape) -> Tensor:
        return replace(self.result(shape, 0.002, 0), constant=self.data(shape, 0.002).fed)

    def bias(self, count: int) -> Tensor:
        if self.name == "int8":
            return Tensor("int32", (count,), [0.043 * 0.002], constant=RANDOM.integers(-99, 99, count))
        return self.weights((count,))


def elementwise(kind: Kind) -> Iterator[Case]:
    clamps = ["RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"]
    for name in ["ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "GELU", "HARD_SWISH", "NEG", "ROUND", *clamps]:
        yield Case(name, [kind.data()], kind.result(IMAGE, 0.031))
    for name in ["SIGN", "SIN", "SQUARE", "ZEROS_LIKE"]:
        yield Case(name, [kind.data()], kind.result(IMAGE))
    for name in ["LOG", "RSQRT", "SQRT"]:
        yield Case(name, [kind.data(is_positive=True)], kind.result(IMAGE, 0.031))
    yield Case("LEAKY_RELU", [kind.data()], kind.result(IMAGE, 0.031), options("LeakyRelu", alpha=0.1))
    yield Case("LOGISTIC", [kind.data()], kind.result(IMAGE, 1 / 256, -128))
    yield Case("TANH", [kind.data()], kind.result(IMAGE, 1 / 128, 0))
    yield Case("PRELU", [kind.data(), kind.weights(IMAGE[-1:])], kind.result(IMAGE, 0.031))
    for name in ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE"]:
        table = options(name.title().replace("_", ""))
        yield Case(name, [kind.data(), kind.data(scale=0.029, is_positive=True)], kind.result(IMAGE, 0.071), table)
    for name in ["ADD_N", "ATAN2", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "POW"]:
        yield Case(name, [kind.data(is_positive=True), kind.data(is_positive=True)], kind.result(IMAGE))
    for name in ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"]:
        yield Case(name, [kind.data(), kind.data()], Tensor("bool", IMAGE))
    for name in ("SELECT", "SELECT_V2"):
        yield Case(name, [fed(RANDOM.integers(2, size=IMAGE), "bool"), kind.data(), kind.data()], kind.result(IMAGE))
    yield Case("QUANTIZE", [kind.data()], Kind("int8").result(IMAGE, 0.031))
    yield Case("DEQUANTIZE", [kind.data()], Tensor("float32", IMAGE))
    yield Case("CAST", [replace(kind.data(), scales=[])], Tensor("int32", IMAGE))


def only_floats_and_integers(kind: Kind) -> Iterator[Case]:
    yield Case("FAKE_QUANT", [kind.data()], kind.result(IMAGE), options("FakeQuant", min=-3, max=3, numBits=8))
    yield Case("BUCKETIZE", [kind.data()], Tensor("int32", IMAGE), options("Bucketize", boundaries=[*range(-4, 5)]))
    for name, count in (("LOGICAL_AND", 2), ("LOGICAL_OR", 2), ("LOGICAL_NOT", 1)):
        yield Case(name, [fed(RANDOM.integers(2, size=IMAGE), "bool") for _ in range(count)], Tensor("bool", IMAGE))
    for name in ("BITWISE_XOR", "RIGHT_SHIFT"):
        yield Case(name, [fed(RANDOM.integers(31, size=IMAGE)) for _ in range(2)], Tensor("int32", IMAGE))
    for name in ("REDUCE_ALL", "REDUCE_ANY"):
        flags = fed(RANDOM.integers(2, size=TOKENS), "bool")
        yield Case(name, [flags, integers([1])], Tensor("bool", TOKENS[:1]), options("Reducer"))
    yield Case("RFFT2D", [kind.data((100, 1, 512)), integers([1, 512])], Tensor("complex64", (100, 1, 257)))
    spectrum = fed(RANDOM.random((100, 257)) * (1 + 2j), "complex64")
    for name in ("COMPLEX_ABS", "IMAG", "REAL"):
        yield Case(name, [spectrum], kind.result(spectrum.shape))
    strides = {"strideD": 1, "strideH": 1, "strideW": 1}
    filters = kind.weights((3, 3, 3, 16, 16))
    yield Case("CONV_3D", [kind.data(VOLUME), filters], kind.result(VOLUME), options("Conv3D", **strides))
    operands: list[Tensor | None] = [integers(VOLUME), filters, kind.data(VOLUME)]
    yield Case("CONV_3D_TRANSPOSE", operands, kind.result(VOLUME), options("Conv3D", **strides))
    window = options("LocalResponseNormalization", radius=2, bias=1, alpha=1e-4, beta=0.75)
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [kind.data()], kind.result(IMAGE), window)
    ids = np.sort(RANDOM.integers(16, size=TOKENS[0]))
    yield Case("SEGMENT_SUM", [kind.data(TOKENS), integers(ids)], kind.result((16, 768)))
    for name in ("MAX", "MIN", "PROD", "SUM"):
        yield Case(f"UNSORTED_SEGMENT_{name}", [kind.data(TOKENS), fed(ids), integers(16)], kind.result((16, 768)))
    on, off = (Tensor(kind.name, (), constant=np.array(value)) for value in (1, 0))
    yield Case("ONE_HOT", [fed(ids), integers(768), on, off], kind.result(TOKENS), options("OneHot", axis=-1))


def products_and_windows(kind: Kind) -> Iterator[Case]:
    result = kind.result(IMAGE, 0.2)
    steps = {"padding": SAME, "strideH": 1, "strideW": 1}
    yield Case(
        "CONV_2D", [kind.data(), kind.weights((64, 3, 3, 64)), kind.bias(64)], result, options("Conv2D", **steps)
    )
    table = options("DepthwiseConv2D", depthMultiplier=1, **steps)
    yield Case("DEPTHWISE_CONV_2D", [kind.data(), kind.weights((1, 3, 3, 64)), kind.bias(64)], result, table)
    halving = {"padding": SAME, "strideH": 2, "strideW": 2}
    small = (1, 28, 28, 64)
    operands: list[Tensor | None] = [integers(IMAGE), kind.weights((64, 4, 4, 64)), kind.data(small)]
    yield Case("TRANSPOSE_CONV", operands, result, options("TransposeConv", **halving))
    operands = [kind.data(TOKENS), kind.weights((768, 768)), kind.bias(768)]
    yield Case("FULLY_CONNECTED", operands, kind.result(TOKENS, 0.2), options("FullyConnected"))
    operands = [kind.data((12, 128, 64)), kind.data((12, 64, 128))]
    yield Case("BATCH_MATMUL", operands, kind.result((12, 128, 128), 1.7), options("BatchMatMul"))
    for name in ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"):
        yield Case(name, [kind.data()], kind.result(small), options("Pool2D", filterHeight=3, filterWidth=3, **halving))
    for name, table_name in (("BILINEAR", "ResizeBilinear"), ("NEAREST_NEIGHBOR", "ResizeNearestNeighbor")):
        table = options(table_name, halfPixelCenters=True)
        yield Case(f"RESIZE_{name}", [kind.data(small), integers([56, 56])], kind.result(IMAGE), table)


def reductions(kind: Kind) -> Iterator[Case]:
    for name in ["MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"]:
        yield Case(name, [kind.data(), integers([1, 2])], kind.result((1, 64)), options("Reducer"))
    for name, table in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")):
        yield Case(name, [kind.data(TOKENS), integers([1])], Tensor("int32", TOKENS[:1]), options(table, outputType=2))
    yield Case("CUMSUM", [kind.data(TOKENS), integers(1)], kind.result(TOKENS), options("Cumsum"))
    yield Case("SOFTMAX", [kind.data(TOKENS)], kind.result(TOKENS, 1 / 256, -128), options("Softmax", beta=1))
    yield Case("LOG_SOFTMAX", [kind.data(TOKENS)], kind.result(TOKENS, 1 / 16, 127))
    yield Case("L2_NORMALIZATION", [kind.data(TOKENS)], kind.result(TOKENS, 1 / 128, 0), options("L2Norm"))


def movements(kind: Kind) -> Iterator[Case]:
    def moved(name: str, operands: list[Tensor | None], shape: Shape, table: object = None) -> Case:
        return Case(name, operands, kind.result(shape), table)

    image = kind.data()
    margins = integers([[0, 0], [1, 1], [1, 1], [0, 0]])
    no_margins = integers([[0, 0], [0, 0]])
    half = (1, 56, 56, 32)
    yield moved("PAD", [image, margins], (1, 58, 58, 64))
    yield moved("PADV2", [image, margins, replace(kind.result(()), constant=np.array(1))], (1, 58, 58, 64))
    yield moved("MIRROR_PAD", [image, margins], (1, 58, 58, 64), options("MirrorPad"))
    yield moved("CONCATENATION", [kind.data(half), kind.data(half)], IMAGE, options("Concatenation", axis=3))
    yield moved("PACK", [kind.data(TOKENS), kind.data(TOKENS)], (128, 2, 768), options("Pack", valuesCount=2, axis=1))
    yield moved("RESHAPE", [image, integers([3136, 64])], (3136, 64))
    yield moved("EXPAND_DIMS", [image, integers(0)], (1, *IMAGE))
    yield moved("SQUEEZE", [image], IMAGE[1:], options("Squeeze", squeezeDims=[0]))
    yield moved("FILL", [integers(IMAGE), kind.data(())], IMAGE)
    yield moved(
        "DILATE", [image, integers([1, 2, 2, 1]), replace(kind.result(()), constant=np.array(0))], (1, 111, 111, 64)
    )
    yield moved("SLICE", [image, integers([0, 0, 0, 16]), integers(half)], half)
    operands: list[Tensor | None] = [image, integers([0] * 4), integers(IMAGE), integers([1, 2, 2, 1])]
    yield moved("STRIDED_SLICE", operands, (1, 28, 28, 64), options("StridedSlice"))
    yield moved("TRANSPOSE", [image, integers([0, 3, 1, 2])], (1, 64, 56, 56))
    yield moved("TILE", [kind.data(half), integers([1, 1, 1, 2])], IMAGE)
    yield moved("BROADCAST_TO", [kind.data((1, 1, 56, 64)), integers(IMAGE)], IMAGE)
    yield moved("REVERSE_V2", [image, integers([2])], IMAGE)
    yield moved("DEPTH_TO_SPACE", [image], (1, 112, 112, 16), options("DepthToSpace", blockSize=2))
    yield moved("SPACE_TO_DEPTH", [image], (1, 28, 28, 256), options("SpaceToDepth", blockSize=2))
    yield moved("SPACE_TO_BATCH_ND", [image, integers([2, 2]), no_margins], (4, 28, 28, 64))
    yield moved("BATCH_TO_SPACE_ND", [kind.data((4, 28, 28, 64)), integers([2, 2]), no_margins], IMAGE)
    rows = RANDOM.permutation(1024)[: TOKENS[0]]
    table = kind.data((1024, 768))
    yield moved("GATHER", [table, fed(rows)], TOKENS, options("Gather"))
    yield moved("GATHER_ND", [table, fed(rows[:, None])], TOKENS)
    yield Case("EMBEDDING_LOOKUP", [fed(rows), kind.weights(table.shape)], Tensor("float32", TOKENS))
    yield moved("SCATTER_ND", [fed(rows[:, None]), kind.data(TOKENS), integers(table.shape)], table.shape)
    yield moved("DYNAMIC_UPDATE_SLICE", [table, kind.data(TOKENS), fed(np.array([9, 0]))], table.shape)
    lengths = fed(RANDOM.integers(1, 32, size=16))
    sequences = options("ReverseSequence", seqDim=1)
    yield moved("REVERSE_SEQUENCE", [kind.data((16, 32, 256)), lengths], (16, 32, 256), sequences)
    yield moved("MATRIX_DIAG", [kind.data((8, 128))], (8, 128, 128))
    yield moved("MATRIX_SET_DIAG", [kind.data((8, 128, 128)), kind.data((8, 128))], (8, 128, 128))


def with_several_outputs(kind: Kind) -> Iterator[Row]:
    def parts(name: str, operands: list[Tensor | None], shape: Shape, table: object) -> Row:
        return alone(kind.name, Case(name, operands, kind.result(shape), table), kind.result(shape))

    half = (1, 56, 56, 32)
    yield parts("SPLIT", [integers(3), kind.data()], half, options("Split", numSplits=2))
    yield parts("SPLIT_V", [kind.data(), integers([32, 32]), integers(3)], half, options("SplitV", numSplits=2))
    yield parts("UNPACK", [kind.data((128, 2, 768))], TOKENS, options("Unpack", num=2, axis=1))
    best = Case("TOPK_V2", [kind.data(TOKENS), integers(5)], kind.result((128, 5)))
    yield alone(kind.name, best, Tensor("int32", (128, 5)))


def common_rows() -> Iterator[Row]:
    """LiteRT does not have each of them in int8."""
    for kind in (Kind("float32"), Kind("int8")):
        families = [elementwise, products_and_windows, reductions, movements]
        families += [only_floats_and_integers] if kind.name == "float32" else []
        yield from (alone(kind.name, case) for family in families for case in family(kind))
        yield from with_several_outputs(kind)
