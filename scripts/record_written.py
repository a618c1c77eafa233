"""Adds to tests/suite/recorded/ the cases that are written operator by operator, with LiteRT's answers.

    record_written.py [CASE...]

Needs ai-edge-litert.
"""

import sys

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from answer import answer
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


# Each with the kernels that answer it. The reference ones lack some operators.
CASES = {
    low_bits: OpResolverType.BUILTIN_REF,
    mfcc: OpResolverType.BUILTIN_REF,
    hadamard: OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}

if __name__ == "__main__":
    for case, kernels in CASES.items():
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            written = Model(calls=3)
            case(written)
            answer(written.save(case.__name__), kernels)
