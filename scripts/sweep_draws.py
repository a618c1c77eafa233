"""Random quantised tensors."""

from typing import TypeVar

import numpy as np

from sweep_bundle import CALLS, Array, Tensor

Item = TypeVar("Item")


def limits(kind: str) -> tuple[int, int]:
    return (-8, 7) if kind == "int4" else (int(np.iinfo(kind).min), int(np.iinfo(kind).max))


def reach(tensor: Tensor) -> float:
    """Half the width of the real numbers that it can stand for."""
    low, high = limits(tensor.kind)
    return tensor.scale * (high - low + 1) / 2


class Draw:
    def __init__(self, seed: list[int]) -> None:
        self.random = np.random.default_rng(seed)

    def choice(self, *items: Item) -> Item:
        return items[self.random.integers(len(items))]

    def one_in(self, count: int) -> bool:
        return bool(self.random.integers(count) == 0)

    def between(self, low: float, high: float) -> float:
        """An f32 whose logarithm is uniform."""
        return float(np.float32(low * (high / low) ** self.random.random()))

    def near(self, value: float) -> float:
        spread = 30 if self.one_in(5) else 2
        return self.between(value / spread, value * spread)

    def zero_point(self, kind: str) -> int:
        if kind not in ("int4", "int8", "uint8"):
            return 0
        low, high = limits(kind)
        anywhere = int(self.random.integers(low, high + 1))
        return self.choice(low, (low + high + 1) // 2, anywhere, anywhere)

    def values(self, kind: str, shape: tuple[int, ...]) -> Array:
        """Uniform values, with some at the type's ends and some near its middle."""
        low, high = limits(kind)
        uniform = self.random.integers(low, high + 1, shape)
        small = (low + high + 1) // 2 + self.random.integers(low - high, high - low, shape) // 64
        return np.choose(self.random.choice(4, shape, p=[0.8, 0.16, 0.02, 0.02]), [uniform, small, low, high])

    def tensor(self, kind: str, shape: tuple[int, ...], reach: float) -> Tensor:
        """It stands for real numbers of about that size."""
        low, high = limits(kind)
        scale = float(np.float32(reach * 2 / (high - low + 1)))
        return Tensor(kind, shape, [scale], self.zero_point(kind))

    def input(self, kind: str, shape: tuple[int, ...], reach: float | None = None) -> Tensor:
        tensor = self.tensor(kind, shape, reach or self.between(0.1, 30))
        tensor.fed = self.values(kind, (CALLS, *shape))
        return tensor

    def input_like(self, other: Tensor) -> Tensor:
        tensor = self.input(other.kind, other.shape)
        tensor.scales = other.scales
        tensor.zero = other.zero
        return tensor

    def every_value(self, kind: str, reach: float | None = None) -> Tensor:
        """An input that holds every 8-bit value, or a sample of wider ones."""
        if kind not in ("int8", "uint8"):
            return self.input(kind, (1024,), reach)
        tensor = self.input(kind, (256,), reach)
        tensor.fed = np.tile(np.arange(256) + limits(kind)[0], (CALLS, 1))
        return tensor

    def constant(self, kind: str, shape: tuple[int, ...], reach: float) -> Tensor:
        tensor = self.tensor(kind, shape, reach)
        tensor.constant = self.values(kind, shape)
        return tensor

    def weights(self, kind: str, shape: tuple[int, ...], reach: float, channel_axis: int | None = None) -> Tensor:
        """Signed weights are symmetric. With an axis, they have a scale for each position along it."""
        tensor = self.constant(kind, shape, reach)
        if kind != "uint8":
            tensor.zero = 0
            tensor.constant = np.maximum(self.values(kind, shape), -limits(kind)[1])
        if channel_axis is not None:
            tensor.scales = [self.between(tensor.scale / 2, tensor.scale * 2) for _ in range(shape[channel_axis])]
            tensor.quantized_axis = channel_axis
        return tensor

    def bias(self, kind: str, count: int, scales: list[float], largest: int) -> Tensor:
        return Tensor(kind, (count,), scales, constant=self.random.integers(-largest, largest, count))

    def output(self, kind: str, shape: tuple[int, ...], reach: float) -> Tensor:
        return self.tensor(kind, shape, self.near(reach))

    def activation(self) -> int:
        """None, or one of the three clamps."""
        return self.choice(0, 0, 0, 1, 2, 3)
