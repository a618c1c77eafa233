"""How the sweep draws each quantised operator.

A function takes a draw, the operator's name and its element types. No draw lies where docs/numerics.md says that the
reference is broken. Shapes vary little, so that draws share their generated functions.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sweep_bundle import CALLS, Case, Tensor, integers, options
from sweep_draws import Draw, limits, reach

Drawer = TypeVar("Drawer", bound=Callable[..., Case])

FAMILIES: dict[str, Callable[[Draw], Case]] = {}
BYTES = ["int8", "uint8"]
SIGNED = ["int8", "int16"]
ALL = ["int8", "uint8", "int16"]
SAME, VALID = 0, 1


def sweeps(operators: str, forms: list[str]) -> Callable[[Drawer], Drawer]:
    """Registers a function for each of the operators in each form, which lists element types."""

    def register(drawer: Drawer) -> Drawer:
        def family(operator: str, form: str) -> Callable[[Draw], Case]:
            return lambda draw: drawer(draw, operator, *form.split())

        FAMILIES.update({f"{name} {form}": family(name, form) for name in operators.split() for form in forms})
        return drawer

    return register


def result_like(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return Tensor(x.kind, shape, x.scales, x.zero)


def keep_from_below_zero(x: Tensor, lowest: int = 0) -> None:
    assert x.fed is not None
    x.zero = min(x.zero, limits(x.kind)[1] - lowest)
    x.fed = np.maximum(x.fed, x.zero + lowest)


def two_operands(draw: Draw, kind: str) -> tuple[Tensor, Tensor]:
    """The second is an input too, or a constant that is broadcast."""
    left = draw.input(kind, (16, 32))
    size = draw.near(reach(left))
    return left, draw.constant(kind, (32,), size) if draw.one_in(4) else draw.input(kind, left.shape, size)


@sweeps("ADD SUB", ALL)
def add(draw: Draw, operator: str, kind: str) -> Case:
    left, right = two_operands(draw, kind)
    output = draw.output(kind, left.shape, reach(left) + reach(right))
    table = options(operator.title(), fusedActivationFunction=draw.activation(), potScaleInt16=draw.one_in(2))
    return Case(operator, [left, right], output, table, [output])


@sweeps("ADD SUB", ["int16 powers-of-two"])
def add_at_powers_of_two(draw: Draw, operator: str, kind: str, _: str) -> Case:
    size = 2.0 ** draw.choice(-3, 0, 1, 3, 4)
    operands = [draw.input(kind, (16, 32), size), draw.input(kind, (16, 32), size / draw.choice(1, 2, 8, 64))]
    table = options(operator.title(), fusedActivationFunction=draw.activation(), potScaleInt16=not draw.one_in(4))
    ordered = draw.choice(operands, operands[::-1])
    return Case(operator, [*ordered], draw.tensor(kind, (16, 32), size), draw.choice(table, table, None))


@sweeps("MUL", ALL)
def mul(draw: Draw, operator: str, kind: str) -> Case:
    left, right = two_operands(draw, kind)
    output = draw.output(kind, left.shape, reach(left) * reach(right))
    return Case(operator, [left, right], output, options("Mul", fusedActivationFunction=draw.activation()), [output])


@sweeps("DIV", ALL)
def div(draw: Draw, operator: str, kind: str) -> Case:
    dividend, divisor = draw.input(kind, (16, 32)), draw.input(kind, draw.choice((16, 32), (32,)))
    output = draw.tensor(kind, dividend.shape, reach(dividend) / reach(divisor) * draw.between(1, 8))
    # Neither operand is near zero. The reference fails on a zero divisor, and is broken for a tiny quotient.
    for operand in (dividend, divisor):
        assert operand.fed is not None
        low, high = limits(kind)
        farthest = low if operand.zero > (low + high) // 2 else high
        operand.fed = np.where(abs(operand.fed - operand.zero) < (high - low) // 10, farthest, operand.fed)
    table = options("Div", fusedActivationFunction=draw.activation())
    return Case(operator, [dividend, divisor], output, table, [output])


@sweeps("SQUARED_DIFFERENCE", ["int8"])
def squared_difference(draw: Draw, operator: str, kind: str) -> Case:
    left, right = two_operands(draw, kind)
    output = draw.output(kind, left.shape, (reach(left) + reach(right)) ** 2)
    return Case(operator, [left, right], output, tuned=[output])


@sweeps("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", ALL)
def compare(draw: Draw, operator: str, kind: str) -> Case:
    left = draw.input(kind, (16, 32))
    right = draw.input(kind, left.shape, reach(left) * draw.between(0.5, 2))
    assert left.fed is not None
    # The two stand for nearly the same numbers.
    close = np.round((left.fed - left.zero) * left.scale / right.scale) + right.zero
    right.fed = np.clip(close + draw.random.integers(-1, 2, close.shape), *limits(kind))
    return Case(operator, [left, right], Tensor("bool", left.shape), tuned=[right])


@sweeps("MAXIMUM MINIMUM", ALL)
def extreme_of_two(draw: Draw, operator: str, kind: str) -> Case:
    left, right = two_operands(draw, kind)
    return Case(operator, [left, right], result_like(left, left.shape))


@sweeps("RELU RELU6", ALL)
@sweeps("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", BYTES)
@sweeps("ABS", SIGNED)
@sweeps("ELU", ["int8"])
def plain_activation(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.every_value(kind)
    output = draw.output(kind, x.shape, reach(x))
    return Case(operator, [x], output, tuned=[output])


@sweeps("GELU", ALL)
def gelu(draw: Draw, operator: str, kind: str) -> Case:
    return replace(plain_activation(draw, operator, kind), options=options("Gelu", approximate=draw.one_in(2)))


@sweeps("LEAKY_RELU", ALL)
def leaky_relu(draw: Draw, operator: str, kind: str) -> Case:
    alpha = draw.between(0.01, 2) * draw.choice(1, 1, 1, -1)
    return replace(plain_activation(draw, operator, kind), options=options("LeakyRelu", alpha=alpha))


@sweeps("PRELU", ["int8 int8", "uint8 uint8", "int16 int8"])
def prelu(draw: Draw, operator: str, kind: str, alpha_kind: str) -> Case:
    x = draw.input(kind, (16, 32))
    alpha = draw.constant(alpha_kind, draw.choice((32,), x.shape), draw.between(0.05, 2))
    output = draw.output(kind, x.shape, reach(x))
    return Case(operator, [x, alpha], output, tuned=[output])


@sweeps("LOGISTIC TANH", ALL)
def logistic_or_tanh(draw: Draw, operator: str, kind: str) -> Case:
    at_power_of_two = draw.one_in(6)
    x = draw.every_value(kind, draw.choice(4, 8, 16, 32) if at_power_of_two else None)
    low, high = limits(kind)
    if kind == "int16":
        output = Tensor(kind, x.shape, [2**-15])
    elif operator == "LOGISTIC":
        output = Tensor(kind, x.shape, [2**-8], low)
    else:
        output = Tensor(kind, x.shape, [2**-7], (low + high + 1) // 2)
    return Case(operator, [x], output, tuned=[] if at_power_of_two else [x])


@sweeps("EXP", SIGNED)
def exp(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.every_value(kind, draw.between(0.1, 8))
    output = draw.output(kind, x.shape, math.exp(reach(x)))
    return Case(operator, [x], output, tuned=[output])


@sweeps("LOG SQRT RSQRT", SIGNED)
def function_of_positive_numbers(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.every_value(kind)
    if operator != "LOG":
        keep_from_below_zero(x)
    size = {"LOG": 5, "SQRT": reach(x) ** 0.5, "RSQRT": 4 * reach(x) ** -0.5}[operator]
    output = draw.output(kind, x.shape, size)
    return Case(operator, [x], output, tuned=[output])


@sweeps("SOFTMAX", ["int8 int8", "int8 int16", "uint8 uint8", "uint8 int16", "int16 int16"])
def softmax(draw: Draw, operator: str, kind: str, output_kind: str) -> Case:
    x = draw.input(kind, (16, 20))
    low, high = limits(output_kind)
    output = Tensor(output_kind, x.shape, [1 / (high - low + 1)], low)
    if kind == "int16":
        output = Tensor(kind, x.shape, [2**-15])
    return Case(operator, [x], output, options("Softmax", beta=draw.choice(1, draw.between(0.2, 4))), [x])


@sweeps("LOG_SOFTMAX", BYTES)
def log_softmax(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.input(kind, (16, 20))
    return Case(operator, [x], Tensor(kind, x.shape, [1 / 16], limits(kind)[1]), tuned=[x])


@sweeps("L2_NORMALIZATION", BYTES)
def l2_normalization(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.input(kind, (32, draw.choice(3, 20)))
    return Case(operator, [x], Tensor(kind, x.shape, [1 / 128], limits(kind)[0] + 128), options("L2Norm"))


@sweeps("QUANTIZE", [f"{source} {result}" for source in BYTES for result in ALL])
@sweeps("QUANTIZE", ["int16 int8", "int16 int16", "int16 int32", "int32 int8", "int32 int16"])
def requantize(draw: Draw, operator: str, kind: str, output_kind: str) -> Case:
    x = draw.every_value(kind)
    # A 32-bit result keeps room for the reference's shift to the left.
    output = draw.output(output_kind, x.shape, reach(x) * (256 if output_kind == "int32" else 1))
    return Case(operator, [x], output, tuned=[output])


@sweeps("QUANTIZE", [f"float32 {result}" for result in ALL])
def quantize(draw: Draw, operator: str, kind: str, output_kind: str) -> Case:
    output = draw.tensor(output_kind, (256,), draw.between(0.1, 30))
    halves = 3 * (draw.values(output_kind, (CALLS, 256)) - output.zero) / 2
    return Case(operator, [Tensor(kind, output.shape, fed=halves * output.scale)], output)


@sweeps("DEQUANTIZE", ALL)
def dequantize(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.every_value(kind)
    return Case(operator, [x], Tensor("float32", x.shape))


def layer(draw: Draw, kinds: tuple[str, ...], x: Tensor, shape: tuple[int, ...], channel_axis: int) -> Case:
    """The operands of a product with weights of that shape, and a result that still lacks its own."""
    _, weight_kind, bias_kind = kinds
    is_per_channel = weight_kind != "uint8" and not draw.one_in(3)
    weights = draw.weights(weight_kind, shape, draw.between(0.05, 2), channel_axis if is_per_channel else None)
    channels = shape[channel_axis]
    largest = limits(x.kind)[1] * limits(weight_kind)[1]
    bias = draw.bias(bias_kind, channels, [x.scale * scale for scale in weights.scales], largest)
    output = draw.output(x.kind, (), reach(x) * reach(weights) * math.sqrt(weights.size / channels))
    return Case("", [x, weights, bias], output, tuned=[output])


def bias_type(draw: Draw, kind: str, bias_kind: str) -> int:
    """The option that names the type of a 16x8 layer's sums, which is often left out."""
    return draw.choice(0, {"int32": 2, "int64": 4}[bias_kind]) if kind == "int16" else 0


# Of the input, the weights and the bias.
LAYERS = ["int8 int8 int32", "uint8 uint8 int32", "int16 int8 int64"]
NARROW_BIAS = ["int16 int8 int32"]
NARROW_WEIGHTS = ["int8 int4 int32"]


@sweeps("FULLY_CONNECTED", [*LAYERS, *NARROW_BIAS, *NARROW_WEIGHTS, "int16 int4 int64"])
def fully_connected(draw: Draw, operator: str, *kinds: str) -> Case:
    case = layer(draw, kinds, draw.input(kinds[0], (8, 12)), (16, 12), 0)
    case.output.shape = (8, 16)
    sums = bias_type(draw, kinds[0], kinds[2])
    table = options("FullyConnected", fusedActivationFunction=draw.activation(), quantizedBiasType=sums)
    return replace(case, operator=operator, options=table)


@sweeps("CONV_2D", [*LAYERS, *NARROW_BIAS, *NARROW_WEIGHTS, "int16 int4 int64"])
def conv(draw: Draw, operator: str, *kinds: str) -> Case:
    case = layer(draw, kinds, draw.input(kinds[0], (1, 4, 4, 4)), (8, 2, 2, 4), 0)
    case.output.shape = (1, 4, 4, 8)
    sums = bias_type(draw, kinds[0], kinds[2])
    table = options("Conv2D", strideW=1, strideH=1, fusedActivationFunction=draw.activation(), quantizedBiasType=sums)
    return replace(case, operator=operator, options=table)


@sweeps("DEPTHWISE_CONV_2D", [*LAYERS, *NARROW_WEIGHTS])
def depthwise_conv(draw: Draw, operator: str, *kinds: str) -> Case:
    case = layer(draw, kinds, draw.input(kinds[0], (1, 4, 4, 8)), (1, 2, 2, 8), 3)
    case.output.shape = (1, 4, 4, 8)
    activation = draw.activation()
    table = options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=1, fusedActivationFunction=activation)
    return replace(case, operator=operator, options=table)


@sweeps("TRANSPOSE_CONV", [*LAYERS, *NARROW_BIAS])
def transpose_conv(draw: Draw, operator: str, *kinds: str) -> Case:
    case = layer(draw, kinds, draw.input(kinds[0], (1, 3, 3, 4)), (8, 2, 2, 4), 0)
    case.output.shape = (1, 3, 6, 8)
    x, weights, bias = case.inputs
    sums = bias_type(draw, kinds[0], kinds[2])
    activation = draw.activation()
    table = options("TransposeConv", strideW=2, strideH=1, fusedActivationFunction=activation, quantizedBiasType=sums)
    return replace(case, operator=operator, inputs=[integers(case.output.shape), weights, x, bias], options=table)


@sweeps("BATCH_MATMUL", ["int8 int8 int8", "int8 int8 int32", "int16 int16 int16", "int16 int8 int16"])
def batch_matmul(draw: Draw, operator: str, kind: str, right_kind: str, output_kind: str) -> Case:
    left = draw.input(kind, (2, 8, 8))
    right = draw.input(right_kind, (8, 8)) if draw.one_in(2) else draw.constant(right_kind, (8, 8), draw.near(1))
    if kind == "int16":
        right.zero = 0
    output = draw.output(output_kind, left.shape, 3 * reach(left) * reach(right))
    return Case(operator, [left, right], output, options("BatchMatMul", adjY=draw.one_in(2)), [output])


@sweeps("SVDF", ["int8"])
def svdf(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.input(kind, (4, 8))
    features = draw.weights(kind, (16, 8), draw.between(0.05, 2))
    times = draw.weights("int16", (16, 3), draw.between(0.05, 2))
    assert times.constant is not None
    # The reference's sums must fit 32 bits.
    times.constant //= 4
    state = replace(draw.output("int16", (4, 48), 3 * reach(x) * reach(features)), is_variable=True)
    bias = draw.bias("int32", 8, [state.scale * times.scale], 1 << 24)
    output = draw.output(kind, (4, 8), reach(state) * reach(times) / 4)
    table = options("SVDF", rank=2, fusedActivationFunction=1)
    return Case(operator, [x, features, times, bias, state], output, table, [draw.choice(state, output)])


@sweeps("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", ["int8 plain", "int8 full"])
def lstm(draw: Draw, operator: str, kind: str, form: str) -> Case:
    """The full form has peepholes, layer normalisation and a projection."""
    batch, features, units = 2, 4, 8
    is_full = form == "full"
    leading = (batch,) if operator == "LSTM" else (3, batch)
    x = draw.input(kind, (*leading, features), draw.between(0.5, 4))
    output = draw.tensor(kind, (*leading, units), draw.between(0.5, 2))
    hidden = replace(result_like(output, (batch, units)), is_variable=True)
    cell = Tensor("int16", (batch, units), [2.0 ** draw.choice(-11, -12)], is_variable=True)

    def weights(kind: str, shape: tuple[int, ...], count: int, is_present: bool = True) -> list[Tensor | None]:
        return [draw.weights(kind, shape, draw.between(0.2, 1)) if is_present else None for _ in range(count)]

    def biases(count: int, is_present: bool = True) -> list[Tensor | None]:
        return [draw.bias("int32", units, [1e-4], 5000) if is_present else None for _ in range(count)]

    inputs = [x, *weights(kind, (units, features), 4), *weights(kind, (units, units), 4)]
    inputs += [*weights("int16", (units,), 3, is_full), *biases(4)]
    inputs += [*weights(kind, (units, units), 1, is_full), *biases(1, is_full)]
    inputs += [hidden, cell, *weights("int16", (units,), 4, is_full)]
    if draw.one_in(4):
        # The input gate is coupled to the forget gate.
        for operand in (1, 5, 9, 12, 20):
            inputs[operand] = None
    gates = [draw.tensor("int16", (0,), draw.between(4, 16)) for _ in range(4)]
    unprojected = draw.tensor(kind, (0,), draw.between(0.5, 2)) if is_full else result_like(output, (0,))
    clips = {"cellClip": draw.choice(0, draw.between(0.5, 10)), "projClip": draw.choice(0, draw.between(0.2, 2))}
    table = options("LSTM", fusedActivationFunction=4, **clips)
    if operator != "LSTM":
        table = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4, timeMajor=True, **clips)
    tuned = draw.choice([x], [unprojected], [hidden, output])
    return Case(operator, inputs, output, table, tuned, [*gates, unprojected])


@sweeps("AVERAGE_POOL_2D MAX_POOL_2D", ALL)
def pool(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.input(kind, (1, 5, 5, 8))
    output = result_like(x, (1, 3, 3, 8))
    window = {"strideW": 2, "strideH": 2, "filterWidth": 3, "filterHeight": 2}
    table = options("Pool2D", fusedActivationFunction=draw.activation(), **window)
    return Case(operator, [x], output, table, [x, output])


@sweeps("MEAN SUM REDUCE_MAX REDUCE_MIN", ALL)
@sweeps("REDUCE_PROD", SIGNED)
def reduce(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.input(kind, (8, 2, 3, 8), draw.between(0.5, 4))
    axes = draw.choice([1, 2], [2])
    keeps = draw.one_in(2)
    shape = np.zeros(x.shape).sum(tuple(axes), keepdims=keeps).shape
    count = x.size // math.prod(shape)
    table = options("Reducer", keepDims=keeps)
    if operator in ("REDUCE_MAX", "REDUCE_MIN") or (operator != "REDUCE_PROD" and draw.one_in(6)):
        return Case(operator, [x, integers(axes)], result_like(x, shape), table)
    size = {"MEAN": reach(x), "SUM": reach(x) * count, "REDUCE_PROD": reach(x) ** count}[operator]
    output = draw.output(kind, shape, size)
    return Case(operator, [x, integers(axes)], output, table, [output])


@sweeps("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", ALL)
def resize(draw: Draw, operator: str, kind: str) -> Case:
    x = draw.input(kind, (1, 4, 5, 8))
    size = draw.choice((8, 10), (7, 3))
    sampling = draw.choice({}, {"alignCorners": True}, {"halfPixelCenters": True})
    table = options(operator.title().replace("_", ""), **sampling)
    return Case(operator, [x, integers(size)], result_like(x, (1, *size, 8)), table)


@sweeps("CONCATENATION", ["uint8"])
def concatenation(draw: Draw, operator: str, kind: str) -> Case:
    first, second = draw.every_value(kind), draw.every_value(kind)
    output = draw.output(kind, (512,), reach(first))
    return Case(operator, [first, second], output, options("Concatenation"), [output])


@sweeps("PAD PADV2 SPACE_TO_BATCH_ND", ALL)
def pad(draw: Draw, operator: str, kind: str) -> Case:
    """The reference copies the stored values, and fills with the result's zero point."""
    x = draw.input(kind, (1, 3, 2, 4))
    margins = [[0, 1], [1, 1]]
    if operator == "SPACE_TO_BATCH_ND":
        return Case(operator, [x, integers([2, 2]), integers(margins)], result_like(x, (4, 2, 2, 4)))
    output = draw.output(kind, (1, 4, 4, 4), reach(x))
    fill = [replace(result_like(output, ()), constant=draw.values(kind, ()))] if operator == "PADV2" else []
    return Case(operator, [x, integers([[0, 0], *margins, [0, 0]]), *fill], output)


@sweeps("ARG_MAX ARG_MIN", BYTES)
def position_of_extreme(draw: Draw, operator: str, kind: str) -> Case:
    table = options(operator.title().replace("_", ""), outputType=2)
    return Case(operator, [draw.input(kind, (20, 20)), integers(draw.choice(0, 1))], Tensor("int32", (20,)), table)


@sweeps("EMBEDDING_LOOKUP", ["int8", "int4"])
def embedding_lookup(draw: Draw, operator: str, kind: str) -> Case:
    ids = Tensor("int32", (4,), fed=draw.random.integers(0, 6, (CALLS, 4)))
    table = draw.weights(kind, (6, 8), draw.between(0.1, 30), draw.choice(0, None))
    return Case(operator, [ids, table], Tensor("float32", (4, 8)))
