"""Cases with sizes that depend on data. In each, the first call finds nothing and the second finds everything."""

from collections.abc import Sequence

import numpy as np

from sweep_bundle import Tensor, integers, options
from written_model import Model, constant, floats

ROWS = 7


class Steps:
    """Adds operators whose shapes LiteRT works out as it runs."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, operator: str, *inputs: Tensor | None, kind: str = "", settings: object = None) -> Tensor:
        return self.model.add(operator, inputs, Tensor(kind or (inputs[0] or floats()).kind, (1,)), settings)

    def reduce(self, operator: str, x: Tensor, *axes: int) -> Tensor:
        return self(operator, x, integers(axes), settings=options("Reducer"))

    def join(self, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
        return self("CONCATENATION", *parts, settings=options("Concatenation", axis=axis))

    def slice(self, x: Tensor, begin: Tensor, end: Tensor, **masks: int) -> Tensor:
        return self("STRIDED_SLICE", x, begin, end, integers([1]), settings=options("StridedSlice", **masks))

    def length(self, x: Tensor) -> Tensor:
        shape = self("SHAPE", x, kind="int32", settings=options("Shape", outType=2))
        return self.slice(shape, integers([0]), integers([1]))

    def padded(self, x: Tensor, rows: int, rank: int) -> Tensor:
        missing = self("SUB", integers([rows]), self.length(x))
        margins = self.join([integers([0]), missing, *[integers([0, 0])] * (rank - 1)])
        return self("PAD", x, self("RESHAPE", margins, integers([rank, 2])))

    def positions(self, mask: Tensor) -> Tensor:
        return self("RESHAPE", self("WHERE", mask, kind="int64"), integers([-1]))


def mask(model: Model, *shape: int) -> Tensor:
    values = model.random.random((model.calls, *shape)) < 0.5
    values[0], values[1] = False, True
    return model.input("bool", values)


def bounded_masks(model: Model) -> None:
    do = Steps(model)
    x = model.normal(ROWS, 4)
    picks = do.positions(mask(model, ROWS))
    rows = do("GATHER", x, picks)
    for operator in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        do.reduce(operator, rows, 0)
    do.padded(do.reduce("SUM", do("TANH", rows), 1), ROWS, 1)
    do.padded(do("MUL", rows, model.normal(4)), ROWS + 2, 2)
    do.padded(do("RESHAPE", rows, integers([-1, 2])), 2 * ROWS, 2)
    twice = do("MUL", do.length(rows), integers(2))
    do.padded(do("RESHAPE", rows, do.join([twice, integers([2])])), 2 * ROWS, 2)
    do.padded(do("CUMSUM", rows, integers(0), settings=options("Cumsum", reverse=True)), ROWS, 2)
    do.padded(do.slice(rows, integers([1]), integers([4])), 3, 2)
    do.padded(do.slice(rows, integers([-2]), integers([0]), endMask=1), 2, 2)
    do.padded(do.join([rows, model.normal(2, 4), do("GATHER", x, do.positions(mask(model, 3)))]), ROWS + 5, 2)
    zeros = do(
        "FILL", do.join([do("SUB", integers([ROWS]), do.length(rows)), integers([4])]), model.normal(), kind="float32"
    )
    do.join([rows, zeros])
    back = do("CAST", do("RESHAPE", picks, integers([-1, 1])), kind="int32")
    do("SCATTER_ND", back, do("EXP", rows), integers([ROWS, 4]), kind="float32")
    cells = do("WHERE", mask(model, 3, 4), kind="int64")
    do.padded(cells, 12, 2)
    do.reduce("SUM", do("GATHER_ND", x, cells), 0)
    # With one more row, these have something to work on.
    some = do.join([rows, model.normal(1, 4)])
    columns = do("TRANSPOSE", some, integers([1, 0]))
    weights = do("SOFTMAX", columns, settings=options("Softmax", beta=1.0))
    do("BATCH_MATMUL", weights, some, settings=options("BatchMatMul"))
    do("ARG_MAX", some, integers(0), kind="int32", settings=options("ArgMax", outputType=2))
    do.padded(do("FULLY_CONNECTED", some, model.weights(3, 4), None, settings=options("FullyConnected")), ROWS + 1, 2)
    do.slice(some, integers([-1]), integers([0]), shrinkAxisMask=1)


def bounded_counts(model: Model) -> None:
    do = Steps(model)
    values = model.random.integers(0, 4, (model.calls, ROWS))
    values[0], values[1] = 3, model.random.permutation(ROWS)
    distinct = Tensor("int32", (1,))
    model.add(
        "UNIQUE", [model.input("int32", values)], distinct, options("Unique", idxOutType=2), Tensor("int32", (1,))
    )
    do.padded(distinct, ROWS, 1)

    count = model.input("int32", np.array([[0], [ROWS + 3], [-2], [3], [1]]))
    first = do.slice(model.normal(ROWS), integers([0]), count)
    do.padded(first, ROWS, 1)
    length = do("RESHAPE", do.length(first), integers(np.zeros(0)))
    do.padded(do("RANGE", integers(0), length, integers(1)), ROWS, 1)
    best, places = floats(1), Tensor("int32", (1,))
    model.add("TOPK_V2", [first, do("MINIMUM", length, integers(3))], best, None, places)
    do.padded(best, 3, 1)
    do.padded(places, 3, 1)

    corners = model.random.random((model.calls, ROWS, 2))
    corners[1] = np.arange(ROWS)[:, None]
    boxes = model.input("float32", np.concatenate([corners, corners + 0.6], 2))
    picks = do.positions(mask(model, ROWS))
    operands = [do("GATHER", boxes, picks), do("GATHER", model.normal(ROWS), picks), integers(ROWS)]
    chosen, found = Tensor("int32", (1,)), Tensor("int32", ())
    model.add(
        "NON_MAX_SUPPRESSION_V4", [*operands, constant("float32", 0.3), constant("float32", -99)], chosen, None, found
    )
    chosen = do.slice(chosen, integers([0]), do("RESHAPE", found, integers([1])))
    do.padded(do("GATHER", picks, chosen), ROWS, 1)


def bounded_blocks(model: Model) -> None:
    """So large that it goes through blocks of rows, the last of which is partial."""
    do = Steps(model)
    count, width = 70, 64
    x = do("MUL", model.normal(count, 1), model.normal(width))
    picks = do.positions(mask(model, count))
    rows = do("GATHER", x, picks)
    for operator in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"):
        do.reduce(operator, rows, 0)
    do.reduce("REDUCE_PROD", do("COS", do("MUL", rows, constant("float32", 0.05))), 0)
    do.reduce("REDUCE_ANY", do("LESS", rows, constant("float32", -4), kind="bool"), 0)
    gated = do("MUL", rows, do("LOGISTIC", rows))
    layer = do("FULLY_CONNECTED", gated, model.weights(3, width), None, settings=options("FullyConnected"))
    do.padded(layer, count + 2, 2)
    do.reduce("SUM", layer, 0)
    softmax = options("Softmax", beta=1.0)
    do.padded(do.reduce("REDUCE_MAX", do("SOFTMAX", rows, settings=softmax), 1), count, 1)
    classes = do("ARG_MAX", rows, integers(1), kind="int32", settings=options("ArgMax", outputType=2))
    do.padded(do("GATHER", model.weights(width), classes), count, 1)
    do.reduce("SUM", do.padded(do("ABS", rows), count, 2), 1)
    do.reduce("SUM", do("CUMSUM", rows, integers(0), settings=options("Cumsum")), 0)
    columns = do("TRANSPOSE", do.join([rows, model.normal(1, width)]), integers([1, 0]))
    do.reduce("REDUCE_MAX", do("SOFTMAX", columns, settings=softmax), 1)
    cells = do("WHERE", mask(model, count, width), kind="int64")
    do.reduce("REDUCE_MAX", do("GATHER_ND", x, cells), 0)
    do.reduce("SUM", cells, 0)
