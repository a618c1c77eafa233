"""Cases of the StableHLO operators that LiteRT runs."""

import numpy as np

from sweep_bundle import Tensor, options
from written_model import Model, constant, floats


def combining(model: Model, operator: str | None, kind: str = "float32") -> int:
    """A subgraph of two scalars. Without an operator it gives the second."""
    old, new = Tensor(kind, ()), Tensor(kind, ())
    return model.subgraph([old, new], lambda: [model.add(operator, [old, new], Tensor(kind, ())) if operator else new])


def stablehlo_indexing(model: Model) -> None:
    x = model.normal(5, 6, 4)
    # Indices repeat, and leave the operand on both sides.
    for operator in (None, "STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"):
        for indices, updates, inside, dropped, indexed, vector_axis in [
            ((9, 1), (5, 9, 4), [0, 2], [1], [1], 1),
            ((2, 3, 2), (3, 2, 4), [2], [0, 1], [1, 0], 0),
            ((1, 2), (1, 2, 3, 2), [1, 2, 3], [], [0, 1], 1),
        ]:
            settings = options(
                "StablehloScatter",
                updateWindowDims=inside,
                insertedWindowDims=dropped,
                scatterDimsToOperandDims=indexed,
                indexVectorDim=vector_axis,
                updateComputationSubgraphIndex=combining(model, operator),
            )
            operands = [x, model.uniform("int32", -1, 6, *indices), model.normal(*updates)]
            model.add("STABLEHLO_SCATTER", operands, floats(*x.shape), settings)
    for indices, result, inside, dropped, indexed, vector_axis, sizes in [
        ((7, 1), (5, 7, 4), [0, 2], [1], [1], 1, [5, 1, 4]),
        ((2, 3, 2), (3, 2, 2, 3), [1, 3], [0], [1, 0], 0, [1, 2, 3]),
    ]:
        settings = options(
            "StablehloGather",
            offsetDims=inside,
            collapsedSliceDims=dropped,
            startIndexMap=indexed,
            indexVectorDim=vector_axis,
            sliceSizes=sizes,
        )
        model.add("STABLEHLO_GATHER", [x, model.uniform("int64", -2, 7, *indices)], floats(*result), settings)


def stablehlo_windows(model: Model) -> None:
    x = model.normal(3, 7, 5)
    for before, after, between in [([0, 2, 1], [1, 0, 3], [0, 0, 0]), ([-1, 1, -2], [2, -3, 0], [1, 0, 2])]:
        settings = options("StablehloPad", edgePaddingLow=before, edgePaddingHigh=after, interiorPadding=between)
        model.add("STABLEHLO_PAD", [x, model.normal()], floats(1, 1, 1), settings)
    for operator, start, factors, margins in [
        ("STABLEHLO_MAXIMUM", -np.inf, [1, 1, 1], [0, 0, 1, 2, 1, 1]),
        ("STABLEHLO_ADD", 0.5, [1, 2, 1], [1, 0, -1, 0, 0, 0]),
        ("STABLEHLO_MULTIPLY", 1, [2, 1, 1], [0] * 6),
    ]:
        settings = options(
            "StablehloReduceWindow",
            windowDimensions=[2, 3, 2],
            windowStrides=[1, 2, 1],
            baseDilations=factors,
            windowDilations=[1, 1, 2],
            padding=margins,
            bodySubgraphIndex=combining(model, operator),
        )
        model.add("STABLEHLO_REDUCE_WINDOW", [x, constant("float32", start)], floats(1, 1, 1), settings)


def stablehlo_elements(model: Model) -> None:
    x, y = model.normal(2, 9), model.normal(2, 9)
    for operator in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        model.add(f"STABLEHLO_{operator}", [x, y], floats(2, 9))
    bits = [model.uniform("int16", -32768, 32767, 9), model.uniform("int16", 0, 15, 9)]
    for operator in ("AND", "SHIFT_LEFT"):
        model.add(f"STABLEHLO_{operator}", bits, Tensor("int16", (9,)))

    def branch(operator: str) -> int:
        given = floats(2, 9)
        return model.subgraph([given], lambda: [model.add(operator, [given], floats(2, 9))])

    settings = options("StablehloCase", branchSubgraphIndices=[branch(name) for name in ("NEG", "ABS", "SQUARE")])
    model.add("STABLEHLO_CASE", [model.input("int32", np.array([0, 1, 2, -1, 7])), x], floats(2, 9), settings)
