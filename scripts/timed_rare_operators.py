"""One realistic use of each StableHLO, custom and recurrent operator, of the rare types, and of bounded sizes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bounded_cases import Steps
from stablehlo_cases import combining
from sweep_bundle import Case, Tensor, integers, options
from timed_operators import IMAGE, RANDOM, TOKENS, Kind, Row, alone, fed
from written_model import Model, constant, custom, floats

FLOAT = Kind("float32")
HALVED = (1, 28, 28, 64)
ANCHORS = 8400
TANH = 4


def of_floats(operator: str, inputs: list[Tensor | None], shape: tuple[int, ...], table: object, *more: Tensor) -> Row:
    return alone("float32", Case(operator, inputs, floats(*shape), table), *more)


def stablehlo() -> Iterator[Row]:
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        yield of_floats(f"STABLEHLO_{name}", [FLOAT.data(), FLOAT.data()], IMAGE, None)
    for name in ("AND", "SHIFT_LEFT"):
        bits: list[Tensor | None] = [fed(RANDOM.integers(15, size=IMAGE)) for _ in range(2)]
        yield alone("int32", Case(f"STABLEHLO_{name}", bits, Tensor("int32", IMAGE)))
    margins = [0, 1, 1, 0]
    table = options("StablehloPad", edgePaddingLow=margins, edgePaddingHigh=margins, interiorPadding=[0] * 4)
    yield of_floats("STABLEHLO_PAD", [FLOAT.data(), constant("float32", 0)], (1, 58, 58, 64), table)
    rows = RANDOM.permutation(1024)[: TOKENS[0], None]
    axes = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0], "indexVectorDim": 1}
    table = options("StablehloGather", sliceSizes=[1, 768], **axes)
    yield of_floats("STABLEHLO_GATHER", [FLOAT.data((1024, 768)), fed(rows)], TOKENS, table)

    model = Model(calls=1)
    axes = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0], "indexVectorDim": 1}
    table = options("StablehloScatter", updateComputationSubgraphIndex=combining(model, "STABLEHLO_ADD"), **axes)
    operands = [model.normal(1024, 768), model.input("int32", rows[None]), model.normal(*TOKENS)]
    model.add("STABLEHLO_SCATTER", operands, floats(1024, 768), table)
    yield "STABLEHLO_SCATTER float32", model

    model = Model(calls=1)
    window, ones = [1, 2, 2, 1], [1] * 4
    sizes = {"windowDimensions": window, "windowStrides": window, "baseDilations": ones, "windowDilations": ones}
    body = combining(model, "STABLEHLO_MAXIMUM")
    table = options("StablehloReduceWindow", padding=[0] * 8, bodySubgraphIndex=body, **sizes)
    model.add("STABLEHLO_REDUCE_WINDOW", [model.normal(*IMAGE), constant("float32", -np.inf)], floats(*HALVED), table)
    yield "STABLEHLO_REDUCE_WINDOW float32", model
    settings = [constant("float32", 0), *(constant("int64", each) for each in (window, window, ones))]
    yield of_floats("REDUCE_WINDOW", [FLOAT.data(), *settings], HALVED, options("ReduceWindow", reduceFunction=1))


def mediapipe() -> Iterator[Row]:
    window = np.array([2, 2, 2, 2, 2, 0, 0, 0, 0, 0], np.int32).tobytes()
    yield of_floats("MaxPoolingWithArgmax2D", [FLOAT.data()], HALVED, window, floats(*HALVED))
    yield of_floats(
        "MaxUnpooling2D", [FLOAT.data(HALVED), fed(RANDOM.integers(4, size=HALVED), "float32")], IMAGE, window
    )
    operands: list[Tensor | None] = [FLOAT.data(HALVED), FLOAT.weights((64, 2, 2, 64)), FLOAT.bias(64)]
    yield of_floats("Convolution2DTransposeBias", operands, IMAGE, np.array([1, 2, 2], np.int32).tobytes())


def signals() -> Iterator[Row]:
    table = custom(window_size=480, stride=320, magnitude_squared=True)
    yield of_floats("AudioSpectrogram", [FLOAT.data((16000, 1))], (1, 49, 257), table)
    limits = {"lower_frequency_limit": 20, "upper_frequency_limit": 4000}
    table = custom(filterbank_channel_count=40, dct_coefficient_count=13, **limits)
    yield of_floats("Mfcc", [FLOAT.data((1, 49, 257), is_positive=True), integers(16000)], (1, 49, 13), table)
    table = custom(hadamard_size=256, random_binary_vector=[1] * 256)
    yield of_floats("aeq.hadamard_rotation", [FLOAT.data(TOKENS)], TOKENS, table)


def recurrent() -> Iterator[Row]:
    steps, width = 32, 128

    def state(len: int = width) -> Tensor:
        return Tensor("float32", (1, len), is_variable=True)

    def rnn() -> list[Tensor | None]:
        return [FLOAT.weights((width, width)), FLOAT.weights((width, width)), FLOAT.bias(width), state()]

    def lstm(recurrence: tuple[int, ...] = (width, width)) -> list[Tensor | None]:
        inputs, own, biases = (
            [FLOAT.weights(shape) for _ in range(4)] for shape in [(width, width), recurrence, (width,)]
        )
        return [*inputs, *own, *[None] * 3, *biases, None, None]

    def layer(name: str, table: str, shape: tuple[int, ...], operands: list[Tensor | None], **more: object) -> Row:
        settings = options(table, fusedActivationFunction=TANH, **more)
        result = (*shape[:-1], 2 * width) if "mergeOutputs" in more else shape
        return of_floats(name, [FLOAT.data(shape), *operands], result, settings)

    one, sequence = (1, width), (1, steps, width)
    yield layer("RNN", "RNN", one, rnn())
    yield layer("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN", sequence, rnn())
    both: list[Tensor | None] = [*rnn(), *rnn(), *[None] * 3]
    yield layer("BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalSequenceRNN", sequence, both, mergeOutputs=True)
    yield layer("LSTM", "LSTM", one, [*lstm(), state(), state()])
    forward = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM", sequence)
    yield layer(*forward, [*lstm(), state(), state()])
    name, model = layer(*forward, [*lstm((width,)), state(), state()], diagonalRecurrentTensors=True)
    yield f"{name} diagonal", model
    both = [*lstm(), *lstm(), *(state() for _ in range(4)), *[None] * 9]
    yield layer(
        "BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalSequenceLSTM", sequence, both, mergeOutputs=True, timeMajor=False
    )
    filters: list[Tensor | None] = [FLOAT.weights((width, width)), FLOAT.weights((width, steps)), FLOAT.bias(width)]
    yield of_floats("SVDF", [FLOAT.data(one), *filters, state(width * steps)], one, options("SVDF", rank=1))


def lookups() -> Iterator[Row]:
    count, width = TOKENS
    table, rows = FLOAT.weights((1024, width)), RANDOM.permutation(1024)[:count]
    places = np.stack(np.divmod(np.arange(count), 8), 1)
    operands: list[Tensor | None] = [fed(rows), fed(places), integers([16, 8]), FLOAT.data((count,)), table]
    yield of_floats("EMBEDDING_LOOKUP_SPARSE", operands, (16, width), options("EmbeddingLookupSparse"))
    operands = [fed(3 * rows), integers(3 * np.arange(1024)), table]
    yield of_floats("HASHTABLE_LOOKUP", operands, TOKENS, None, Tensor("uint8", (count,)))
    operands = [fed(np.stack([np.arange(count), rows % width], 1)), integers(TOKENS), FLOAT.data((count,))]
    yield of_floats("SPARSE_TO_DENSE", [*operands, constant("float32", 0)], TOKENS, options("SparseToDense"))


def boxes() -> Tensor:
    corners = RANDOM.random((ANCHORS, 2))
    return fed(np.concatenate([corners, corners + 0.1], 1), "float32")


def suppression() -> Iterator[Row]:
    limits = [integers(100), constant("float32", 0.5), constant("float32", 0.98)]
    operands: list[Tensor | None] = [boxes(), fed(RANDOM.random(ANCHORS), "float32"), *limits]
    chosen, found = Tensor("int32", (100,)), Tensor("int32", ())
    yield alone("float32", Case("NON_MAX_SUPPRESSION_V4", operands, chosen), found)
    soft = Case("NON_MAX_SUPPRESSION_V5", [*operands, constant("float32", 0.5)], chosen)
    yield alone("float32", soft, floats(100), found)
    scales = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    counts = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 90}
    table = custom(nms_score_threshold=0.5, nms_iou_threshold=0.6, **scales, **counts)
    scores = fed(RANDOM.random((1, 1917, 91)) ** 4000, "float32")
    operands = [FLOAT.data((1, 1917, 4)), scores, constant("float32", RANDOM.random((1917, 4)))]
    yield of_floats(
        "TFLite_Detection_PostProcess", operands, (1, 10, 4), table, floats(1, 10), floats(1, 10), floats(1)
    )


def rare_types() -> Iterator[Row]:
    def shorts(shape: tuple[int, ...]) -> Tensor:
        return Tensor("int16", shape, [2**-15], fed=RANDOM.integers(-32767, 32768, shape))

    yield alone("float32", Case("BITCAST", [FLOAT.data()], Tensor("int32", IMAGE)))
    yield alone("to float16", Case("CAST", [FLOAT.data()], Tensor("float16", IMAGE)))
    model = Model(calls=1)
    model.add("CAST", [model.add("CAST", [model.normal(*IMAGE)], Tensor("bfloat16", IMAGE))], floats(*IMAGE))
    yield "CAST through bfloat16", model
    lookup: list[Tensor | None] = [fed(RANDOM.permutation(1024)[: TOKENS[0]]), Kind("int8").weights((1024, 768))]
    yield alone("to float16", Case("EMBEDDING_LOOKUP", lookup, Tensor("float16", TOKENS)))
    by_channel = Tensor("int8", IMAGE, list(RANDOM.uniform(0.02, 0.05, IMAGE[-1])), quantized_axis=3)
    yield alone("by channel", Case("QUANTIZE", [FLOAT.data()], by_channel))
    yield alone(
        "int16 to int8", Case("MUL", [shorts(IMAGE), shorts(IMAGE)], Tensor("int8", IMAGE, [2**-7]), options("Mul"))
    )
    weights = shorts((768, 768))
    factors: list[Tensor | None] = [shorts(TOKENS), replace(weights, constant=weights.fed, fed=None), None]
    yield alone("int16", Case("FULLY_CONNECTED", factors, Tensor("int16", TOKENS, [1e-3]), options("FullyConnected")))
    yield alone(
        "int16",
        Case(
            "BATCH_MATMUL",
            [shorts((12, 128, 64)), shorts((12, 64, 128))],
            Tensor("int16", (12, 128, 128), [1e-3]),
            options("BatchMatMul"),
        ),
    )


def masked(share: float) -> Iterator[Row]:
    """What follows a mask that keeps `share` of a detector's anchors."""

    def start(width: int = 84) -> tuple[Model, Steps, Tensor]:
        model = Model(calls=1)
        do = Steps(model)
        mask = model.input("bool", RANDOM.random((1, ANCHORS)) < share)
        return model, do, do("GATHER", model.normal(ANCHORS, width), do.positions(mask))

    label = f"WHERE {share:.0%} then"
    model, do, rows = start()
    do.reduce("MEAN", rows, 0)
    yield f"{label} mean", model
    model, do, rows = start()
    layer = do("FULLY_CONNECTED", rows, model.weights(128, 84), None, settings=options("FullyConnected"))
    do.reduce("REDUCE_MAX", do("TANH", layer), 0)
    yield f"{label} dense layer", model
    model, do, rows = start()
    best = do.reduce("REDUCE_MAX", do("LOGISTIC", rows), 1)
    do.padded(do.slice(best, integers([0]), integers([100])), 100, 1)
    yield f"{label} best class", model
    model, do, rows = start()
    do.padded(rows, ANCHORS, 2)
    yield f"{label} padding", model

    model = Model(calls=1)
    do = Steps(model)
    scores = model.input("float32", RANDOM.random((1, ANCHORS)))
    picks = do.positions(do("LESS", scores, constant("float32", share), kind="bool"))
    corners = boxes()
    corners = model.feed(corners, np.array([corners.fed]))
    limits = [integers(100), constant("float32", 0.5), constant("float32", 0)]
    operands = [do("GATHER", corners, picks), do("GATHER", scores, picks), *limits]
    model.add("NON_MAX_SUPPRESSION_V4", operands, Tensor("int32", (100,)), None, Tensor("int32", ()))
    yield f"{label} suppression", model


def distinct() -> Iterator[Row]:
    model = Model(calls=1)
    values, ids = Tensor("int32", (1,)), Tensor("int32", (ANCHORS,))
    model.add("UNIQUE", [model.uniform("int32", 0, 99, ANCHORS)], values, options("Unique", idxOutType=2), ids)
    Steps(model).reduce("SUM", values, 0)
    yield "UNIQUE int32", model


def rare_rows() -> Iterator[Row]:
    for family in (stablehlo, mediapipe, signals, recurrent, lookups, suppression, rare_types, distinct):
        yield from family()
    for share in (0.02, 0.5):
        yield from masked(share)
