"""Makes tests/suite/recorded/: small models for each operator family, with inputs and LiteRT's answers.

    record_cases.py [FAMILY...]

Needs tensorflow, tf-keras and ai-edge-litert.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from answer import record_calls
from conversion import Mode, convert

RECORDED = Path(__file__).resolve().parent.parent / "tests/suite/recorded"
BASIC: Sequence[Mode] = ("f32", "int8")
WIDE: Sequence[Mode] = (*BASIC, "16x8")
# Keras starts biases at zero, which would hide faults in adding them.
BIAS = {"bias_initializer": "glorot_uniform"}


@dataclass
class Family:
    name: str
    modes: Sequence[Mode]
    shapes: list[list[int]]
    function: Callable[..., Any]
    calls: int = 1


def chain(*stages: layers.Layer) -> keras.Model:
    return keras.Sequential(list(stages))


def each(*stages: Callable[..., Any]) -> Callable[..., Any]:
    """Gives all stages the same inputs, and has one output for each."""
    return lambda *inputs: [stage(*inputs) for stage in stages]


def linear() -> Iterator[Family]:
    conv, depthwise = layers.Conv2D, layers.DepthwiseConv2D
    yield Family("conv_3x3", BASIC, [[1, 20, 21, 32]], conv(32, 3, padding="same", activation="relu", **BIAS))
    yield Family("conv_1x1", BASIC, [[1, 12, 12, 48]], conv(40, 1, activation="relu6", **BIAS))
    yield Family("conv_strided", (*WIDE, "uint8"), [[2, 11, 9, 3]], conv(19, (5, 3), 2, "same", **BIAS))
    yield Family("conv_dilated", (*BASIC, "hybrid", "f16"), [[1, 10, 9, 13]], conv(11, 3, dilation_rate=(2, 3), **BIAS))
    yield Family("conv_causal", BASIC, [[1, 19, 5]], layers.Conv1D(7, 3, padding="causal", dilation_rate=4, **BIAS))
    filters = np.random.default_rng(0).normal(0, 0.2, [3, 3, 4, 9]).astype(np.float32)
    yield Family("conv_grouped", BASIC, [[1, 6, 7, 12]], lambda x: tf.nn.conv2d(x, filters, 1, "SAME"))
    yield Family("conv_transposed", WIDE, [[1, 5, 6, 7]], layers.Conv2DTranspose(5, 3, 2, "same", **BIAS))
    yield Family("conv_3d", ["f32"], [[1, 4, 5, 6, 3]], layers.Conv3D(5, 2, (1, 2, 1), "same", **BIAS))
    yield Family("depthwise_3x3", BASIC, [[1, 14, 14, 40]], depthwise(3, padding="same", activation="relu6", **BIAS))
    yield Family("depthwise_strided", WIDE, [[1, 11, 8, 7]], depthwise(5, 2, "same", depth_multiplier=3, **BIAS))
    yield Family("dense", (*WIDE, "hybrid", "f16"), [[3, 67]], layers.Dense(37, activation="relu", **BIAS))
    yield Family("dense_vector", BASIC, [[1, 128]], layers.Dense(96, **BIAS))
    yield Family("matmul", WIDE, [[2, 1, 5, 9], [3, 7, 9]], lambda a, b: tf.matmul(a, b, transpose_b=True))

    block = chain(conv(48, 1, activation="relu6", **BIAS), depthwise(3, padding="same", **BIAS), conv(8, 1, **BIAS))
    yield Family("inverted_residual", BASIC, [[1, 15, 13, 8]], lambda x: x + block(x))
    pointwise = conv(12, 1, **BIAS)

    def channels_first(x: tf.Tensor) -> tf.Tensor:
        return x + tf.transpose(pointwise(tf.transpose(x, [0, 2, 3, 1])), [0, 3, 1, 2])

    yield Family("channels_first", BASIC, [[1, 12, 10, 11]], channels_first)
    attention, normalize = layers.MultiHeadAttention(2, 6), layers.LayerNormalization()
    yield Family("attention", BASIC, [[1, 7, 12]], lambda x: normalize(x + attention(x, x)))


def networks() -> Iterator[Family]:
    def bottleneck(x: tf.Tensor, expanded: int, projected: int, stride: int) -> tf.Tensor:
        y = layers.Conv2D(expanded, 1, activation="relu6", **BIAS)(x)
        y = layers.DepthwiseConv2D(3, stride, "same", activation="relu6", depthwise_initializer=spread, **BIAS)(y)
        y = layers.Conv2D(projected, 1, **BIAS)(y)
        return x + y if x.shape[1:] == y.shape[1:] else y

    # With Keras's smaller weights, little of the image would be left after a few layers.
    spread = keras.initializers.RandomNormal(stddev=0.5, seed=0)
    image = keras.Input([48, 48, 3])
    features = layers.Conv2D(8, 3, 2, "same", activation="relu6", **BIAS)(image)
    for expanded, projected, stride in [(48, 12, 2), (72, 12, 1), (72, 16, 2), (96, 16, 1)]:
        features = bottleneck(features, expanded, projected, stride)
    scores = layers.Dense(10, **BIAS)(layers.GlobalAveragePooling2D()(features))
    yield Family("mobilenet", ["int8"], [[1, 48, 48, 3]], keras.Model(image, [features, scores]))


def elementwise() -> Iterator[Family]:
    pair, nn = [[2, 5, 19], [5, 1]], tf.nn
    yield Family("arithmetic", WIDE, pair, each(tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum))
    yield Family("difference", BASIC, pair, tf.math.squared_difference)
    yield Family("division", ["f32"], pair, each(tf.divide, tf.math.floormod, lambda a, b: abs(a) ** b))
    yield Family("comparison", BASIC, pair, each(tf.less, tf.greater_equal, tf.not_equal))
    yield Family("select", ["f32"], pair, lambda a, b: tf.where((a > 0) & ~(b > a), a, b))
    yield Family("activation", WIDE, [[3, 67]], each(tf.sigmoid, tf.tanh, nn.relu, nn.leaky_relu, tf.abs))
    yield Family("smooth", BASIC, [[3, 67]], each(nn.gelu, nn.elu, tf.exp, lambda x: x * nn.relu6(x + 3) * (1 / 6)))
    yield Family("silu", ["int8"], [[3, 67]], lambda x: x * tf.sigmoid(x))
    yield Family("power", ["f32"], [[67]], lambda x: [abs(x) ** 0.3, abs(x) ** -1.5])
    yield Family("prelu", BASIC, [[1, 3, 4, 5]], layers.PReLU("glorot_uniform", shared_axes=[1, 2]))
    yield Family("rounding", ["f32"], [[67]], each(tf.floor, tf.math.ceil, tf.round, tf.sign, tf.sin, tf.cos))
    yield Family("roots", BASIC, [[67]], lambda x: each(tf.sqrt, tf.math.rsqrt, tf.math.log)(abs(x) + 0.5))

    def integers(a: tf.Tensor, b: tf.Tensor) -> list[tf.Tensor]:
        a, b = tf.cast(a * 100, tf.int32), tf.cast(abs(b) * 5, tf.int32) + 1
        return [a // b, a % b, a * b, tf.bitwise.bitwise_xor(a, b), tf.cast(a, tf.int64) - 7]

    yield Family("integers", ["f32"], pair, integers)


def reductions() -> Iterator[Family]:
    pools = each(layers.MaxPooling2D(3, 2, "same"), layers.AveragePooling2D((3, 2), (1, 2), "same"))
    yield Family("pool", WIDE, [[1, 9, 7, 19]], pools)
    yield Family("mean", WIDE, [[2, 5, 7, 11]], each(layers.GlobalAveragePooling2D(), lambda x: tf.reduce_mean(x, -1)))
    reducers = (tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.argmax, tf.argmin)
    yield Family("reduce", BASIC, [[3, 21, 5]], lambda x: [reduce(x, 1) for reduce in reducers])
    yield Family("scan", ["f32"], [[4, 9]], lambda x: [tf.cumsum(x, 1, True, True), tf.reduce_prod(x, 0)])
    yield Family("softmax", WIDE, [[3, 37]], tf.nn.softmax)
    yield Family("normalize", BASIC, [[3, 37]], each(tf.nn.log_softmax, lambda x: tf.nn.l2_normalize(x, -1)))
    yield Family("top_k", BASIC, [[2, 23]], lambda x: list(tf.math.top_k(x, 4)))
    yield Family("spectrum", ["f32"], [[3, 32]], lambda x: tf.abs(tf.signal.rfft(x)))


def movement() -> Iterator[Family]:
    image, margins = [[1, 6, 4, 12]], [[0, 0], [2, 1], [0, 3], [1, 0]]
    yield Family("pad", BASIC, image, lambda x: [tf.pad(x, margins, mode) for mode in ("CONSTANT", "REFLECT")])
    yield Family("slice", BASIC, image, lambda x: [x[:, ::-2, 1:, 2:11:3], x[0, 3], *tf.split(x, [5, 7], 3)])
    yield Family("join", BASIC, [[3, 5], [3, 5]], lambda a, b: [tf.concat([a, b], 1), tf.stack([b, a], 2)])
    yield Family("permute", BASIC, image, lambda x: [tf.transpose(x, [3, 1, 0, 2]), tf.tile(x[0], [1, 2, 1])])
    orders = ([0, 2, 1], [2, 1, 0])
    yield Family("transpose", WIDE, [[3, 70, 19]], lambda x: [tf.transpose(x, order) for order in orders])
    yield Family("blocks", BASIC, image, lambda x: [tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(x, 2)])
    methods = ("bilinear", "nearest")
    yield Family("resize", WIDE, [[1, 5, 4, 3]], lambda x: [tf.image.resize(x, [8, 11], method) for method in methods])

    def indexed(table: tf.Tensor, scores: tf.Tensor) -> list[tf.Tensor]:
        indices = tf.argmax(scores, 1, tf.int32)
        return [tf.gather(table, indices), tf.one_hot(indices, 6), tf.scatter_nd(indices[:, None], scores, [6, 6])]

    yield Family("indexed", ["f32"], [[6, 19], [4, 6]], indexed)


def recurrent() -> Iterator[Family]:
    sequence = [[2, 6, 5]]
    yield Family("lstm", BASIC, sequence, chain(layers.LSTM(11, return_sequences=True, **BIAS)), calls=3)
    yield Family("lstm_small", ["f32"], [[1, 30, 3]], chain(layers.LSTM(8, **BIAS)), calls=3)
    yield Family("lstm_wide", ("f32", "hybrid"), [[1, 4, 32]], chain(layers.LSTM(40, **BIAS)), calls=3)
    yield Family("lstm_both_ways", ["f32"], sequence, chain(layers.Bidirectional(layers.LSTM(7, **BIAS))), calls=3)
    yield Family("gru", ["f32"], sequence, chain(layers.GRU(9, return_sequences=True, **BIAS)))
    yield Family("rnn", ["f32"], sequence, chain(layers.SimpleRNN(9, **BIAS)))

    def control(x: tf.Tensor) -> list[tf.Tensor]:
        grown = tf.while_loop(lambda y: tf.reduce_max(y) < 50, lambda y: [y * 1.5 + 1], [abs(x)])[0]
        return [grown, tf.cond(x[0] > 0, lambda: x * 2, lambda: tf.exp(x))]

    yield Family("control", ["f32"], [[9]], control, calls=6)


def record(family: Family, mode: Mode, path: Path) -> None:
    random = np.random.default_rng(0)
    specs = [tf.TensorSpec(shape, name=f"x{index}") for index, shape in enumerate(family.shapes)]
    samples = [[random.normal(0.3, 1.5, shape).astype(np.float32) for shape in family.shapes] for _ in range(8)]
    family.function(*map(tf.constant, samples[0]))  # Keras makes a layer's weights on its first call.
    path.write_bytes(convert(family.function, specs, mode, samples))
    record_calls(path, family.calls, random)


if __name__ == "__main__":
    for group in (linear, networks, elementwise, reductions, movement, recurrent):
        for family in group():
            for mode in family.modes if family.name in sys.argv[1:] or not sys.argv[1:] else ():
                keras.utils.set_random_seed(0)
                record(family, mode, RECORDED / f"{family.name}_{mode}.tflite")
