"""Adds to tests/suite/recorded/ the cases that are written operator by operator, with LiteRT's answers.

    record_written.py [CASE...]

Needs ai-edge-litert.
"""

import sys

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from answer import answer
from bounded_cases import bounded_blocks, bounded_counts, bounded_masks
from stablehlo_cases import stablehlo_elements, stablehlo_indexing, stablehlo_windows
from sweep_bundle import Tensor, integers, options
from written_model import Model, constant, custom, floats


def low_bits(model: Model) -> None:
    for kind, low, high, zero in [("int2", -2, 1, 0), ("int4", -8, 7, -3), ("uint4", 0, 15, 5)]:
        stored = constant(kind, model.random.integers(low, high + 1, (3, 7)), [0.1, 0.2, 0.3], zero)
        real = model.add("DEQUANTIZE", [stored], floats(3, 7))
        model.add("MUL", [model.normal(3, 7), real], floats(3, 7))
    weights = constant("int2", model.random.integers(-2, 2, (5, 24)), [0.1, 0.2, 0.3, 0.4, 0.5])
    x = model.uniform("int8", -128, 127, 3, 24, scale=0.02, zero=4)
    model.add("FULLY_CONNECTED", [x, weights, None], Tensor("int8", (3, 5), [0.1], -3), options("FullyConnected"))
    model.add("EMBEDDING_LOOKUP", [model.uniform("int32", 0, 4, 6), weights], floats(6, 24))


def hadamard(model: Model) -> None:
    for size, shape in [(1, (2, 3)), (8, (3, 24)), (32, (1, 2, 64)), (512, (1, 512))]:
        settings = custom(hadamard_size=size, random_binary_vector=[1] * size)
        model.add("aeq.hadamard_rotation", [model.normal(*shape)], floats(*shape), settings)


def mfcc(model: Model) -> None:
    sound = model.normal(700, 2)
    spectra = []
    for size, stride, squared in [(200, 90, True), (64, 64, False), (3, 300, True)]:
        shape = (2, (700 - size) // stride + 1, (1 << (size - 1).bit_length()) // 2 + 1)
        settings = custom(window_size=size, stride=stride, magnitude_squared=squared)
        spectra.append(model.add("AudioSpectrogram", [sound], floats(*shape), settings))
    model.show(spectra[0])
    # The last rate leaves the upper limit out of reach.
    for rate in (model.input("int32", np.array([16000, 8000, 4000])), integers(22050)):
        for lower, upper, channels, count in [(20, 4000, 40, 13), (300.7, 3400, 9, 9)]:
            limits = {"lower_frequency_limit": lower, "upper_frequency_limit": upper}
            settings = custom(filterbank_channel_count=channels, dct_coefficient_count=count, **limits)
            model.add("Mfcc", [spectra[0], rate], floats(2, 6, count), settings)


def rare_types(model: Model) -> None:
    widened = model.add("CAST", [constant("bfloat16", model.random.normal(0, 9, 9))], floats(9))
    narrowed = model.add("CAST", [model.normal(9)], Tensor("bfloat16", (9,)))
    model.add("ADD", [widened, model.add("CAST", [narrowed], floats(9))], floats(9))
    table = constant("int8", model.random.integers(-127, 128, (4, 6)), [0.1, 0.02, 0.3, 0.04])
    model.add("EMBEDDING_LOOKUP", [model.uniform("int32", 0, 3, 5), table], Tensor("float16", (5, 6)))
    for kind, axis in [("int8", 0), ("uint8", 1), ("int16", 1)]:
        by_channel = Tensor(kind, (3, 3), [0.01, 0.02, 0.3], 0 if kind == "int16" else 9, axis)
        model.add("QUANTIZE", [model.normal(3, 3)], by_channel)
    left, right = (model.uniform("int16", -32768, 32767, 3, 40, scale=2**-15) for _ in range(2))
    model.add("MUL", [left, right], Tensor("int8", (3, 40), [2**-7], 3), options("Mul"))
    weights = constant("int16", model.random.integers(-32767, 32768, (3, 40)), [2**-15])
    for factors in (right, weights):
        model.add(
            "FULLY_CONNECTED", [left, factors, None], Tensor("int16", (3, 3), [2.1e-4]), options("FullyConnected")
        )
    reals = model.normal(3, 7)
    bits = model.add("BITCAST", [reals], Tensor("int32", (3, 7)))
    model.show(bits)
    flipped = model.add("BITWISE_XOR", [bits, integers(1 << 22)], Tensor("int32", (3, 7)))
    model.add("SUB", [model.add("BITCAST", [flipped], floats(3, 7)), reals], floats(3, 7))


def rare_options(model: Model) -> None:
    begins = model.input("int32", np.array([[0, 0], [2, 4], [-3, -5]]))
    operands = [model.normal(5, 9), begins, integers([3, 5]), integers([1, 2])]
    model.add("STRIDED_SLICE", operands, floats(3, 3), options("StridedSlice", offset=True))
    inputs, diagonals, biases = ([model.weights(*shape) for _ in range(4)] for shape in [(6, 4), (6,), (6,)])
    state = [Tensor("float32", (2, 6), is_variable=True) for _ in range(2)]
    layer = [model.normal(2, 3, 4), *inputs, *diagonals, *[None] * 3, *biases, None, None, *state]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4, diagonalRecurrentTensors=True)
    model.add("UNIDIRECTIONAL_SEQUENCE_LSTM", layer, floats(2, 3, 6), settings)


def unpooling(model: Model) -> None:
    for height, width in [(2, 2), (3, 2)]:
        # Many cells are equal, so that it shows which of them wins.
        x = model.input("float32", model.random.integers(0, 3, (model.calls, 1, 6, 8, 5)))
        settings = np.array([2, width, height, width, height, 0, 0, 0, 0, 0], np.int32).tobytes()
        shape = (1, 6 // height, 8 // width, 5)
        positions = floats(*shape)
        model.add("MaxPoolingWithArgmax2D", [x], floats(*shape), settings, positions)
        model.add("MaxUnpooling2D", [model.normal(*shape), positions], floats(*x.shape), settings)


def pool_large_input(model: Model) -> None:
    """Its borders are pooled apart. One channel keeps the recording small."""
    x = model.normal(1, 23, 24, 32)
    for operator, size, stride in [("AVERAGE_POOL_2D", 3, 1), ("AVERAGE_POOL_2D", 3, 2), ("MAX_POOL_2D", 4, 3)]:
        shape = (1, -(-23 // stride), -(-24 // stride), 32)
        table = options("Pool2D", filterHeight=size, filterWidth=size, strideH=stride, strideW=stride)
        pooled = model.add(operator, [x], floats(*shape), table)
        model.add(
            "SLICE",
            [pooled, integers([0, 0, 0, 31]), integers([*shape[:3], 1])],
            floats(*shape[:3], 1),
        )


# Each with its calls, and the kernels that answer it. The reference ones lack some operators.
REFERENCE, BUILTIN = OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
CASES = {
    low_bits: (3, REFERENCE),
    hadamard: (3, BUILTIN),
    mfcc: (3, REFERENCE),
    rare_types: (3, REFERENCE),
    rare_options: (3, REFERENCE),
    unpooling: (2, OpResolverType.AUTO),
    stablehlo_indexing: (3, REFERENCE),
    stablehlo_windows: (2, REFERENCE),
    stablehlo_elements: (5, BUILTIN),
    bounded_masks: (5, REFERENCE),
    bounded_counts: (5, REFERENCE),
    bounded_blocks: (3, REFERENCE),
    pool_large_input: (1, REFERENCE),
}

if __name__ == "__main__":
    for case, (calls, kernels) in CASES.items():
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            written = Model(calls)
            case(written)
            answer(written.save(case.__name__), kernels)
