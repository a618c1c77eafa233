"""Converts small PyTorch programs for `check_converted.py`.

    convert_torch.py FOLDER [PROGRAM...]

Needs litert-torch.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import litert_torch
import torch
from torch import Tensor, nn
from torch.nn import functional as f

from converted import Array, convert_all, draw

Program = tuple[Callable[..., Any], list[list[int]]]

MATRIX, SEQUENCE, IMAGE, VOLUME = [[6, 8]], [[2, 5, 8]], [[1, 4, 8, 6]], [[1, 2, 4, 6, 6]]


def picks(x: Tensor) -> Tensor:
    """Three distinct rows that depend on the data."""
    return x[:, 0].topk(3).indices


def assigned(x: Tensor, index: object, value: Tensor | float) -> Tensor:
    changed = x.clone()
    changed[index] = value
    return changed


def programs() -> dict[str, Program]:
    torch.manual_seed(0)
    on_matrix: dict[str, Callable[..., Any]] = {
        "index_rows": lambda x: x[picks(x)],
        "index_columns": lambda x: x[:, picks(x)],
        "index_pairs": lambda x: x[picks(x), picks(-x)],
        "index_select": lambda x: x.index_select(1, picks(x)),
        "gather": lambda x: x.gather(1, x.argmax(1, keepdim=True)),
        "strided": lambda x: x[1::2, ::3],
        "flip_roll": lambda x: x.flip(0).roll(3, 1),
        "diagonal": lambda x: x.diagonal(1),
        "unfold_rows": lambda x: x.unfold(1, 4, 2),
        "repeat_interleave": lambda x: x.repeat_interleave(2, 1),
        "sort": lambda x: x.sort(1).values,
        "assign_rows": lambda x: assigned(x, picks(x), x[:3] * 2),
        "assign_columns": lambda x: assigned(x, (slice(None), picks(x)), x[:, :3].tanh()),
        "assign_pairs": lambda x: assigned(x, (picks(x), picks(-x)), 7.0),
        "assign_block": lambda x: assigned(x, (slice(1, 4), slice(2, 6)), x[:3, :4].exp()),
        "assign_strided": lambda x: assigned(x, (slice(None), slice(1, None, 2)), x[:, ::2].sin()),
        "assign_masked": lambda x: assigned(x, x > 1, 0.0),
        "index_add": lambda x: x.index_add(0, x.argmax(1) % 6, x),
        "index_copy": lambda x: x.index_copy(0, picks(x), x[:3] + 1),
        "scatter": lambda x: x.scatter(1, x.argmax(1, keepdim=True), -1.0),
        "scatter_add": lambda x: x.scatter_add(1, (x > 0).long() + 2, x),
        "scatter_max": lambda x: x.scatter_reduce(1, (x > 0).long(), x * 2, "amax"),
        "masked_fill": lambda x: x.masked_fill(x < 0, -9.0),
        "where": lambda x: torch.where(x > 0, x, x.exp()),
        "triangles": lambda x: x.tril() - x.triu(2),
        "masked_mean": lambda x: (x * (x > 0)).sum(1) / (x > 0).sum(1).clamp(min=1),
        "one_hot": lambda x: f.one_hot(x.argmax(1), 8).float(),
        "cumsum": lambda x: x.cumsum(1),
        "logsumexp": lambda x: x.logsumexp(1),
        "normalize": f.normalize,
        "variance": lambda x: x.var(1),
        "erf": torch.erf,
        "embedding": lambda x: f.embedding(picks(x), x),
        "assign_row_add": lambda x: x.index_put((picks(x),), x[:3], accumulate=True),
        "assign_element": lambda x: assigned(x, (2, 3), 5.0),
        "masked_softmax": lambda x: x.masked_fill(x < x.mean(1, keepdim=True), -torch.inf).softmax(1),
    }
    on_image: dict[str, Callable[..., Any]] = {
        "max_pool": nn.MaxPool2d(3, 2, 1),
        "max_pool_ceil": nn.MaxPool2d(3, 2, ceil_mode=True),
        "max_pool_dilated": nn.MaxPool2d(2, 1, dilation=2),
        "avg_pool": nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        "adaptive_avg_pool": nn.AdaptiveAvgPool2d((3, 2)),
        "adaptive_max_pool": nn.AdaptiveMaxPool2d((2, 3)),
        "nearest": nn.Upsample(scale_factor=2),
        "bilinear": nn.Upsample((11, 9), mode="bilinear"),
        "bilinear_corners": nn.Upsample((5, 13), mode="bilinear", align_corners=True),
        "bicubic": nn.Upsample(scale_factor=2, mode="bicubic"),
        "grid_sample": lambda x: f.grid_sample(x, x[:, :2].permute(0, 2, 3, 1).tanh(), align_corners=False),
        "pixel_shuffle": nn.PixelShuffle(2),
        "reflect": nn.ReflectionPad2d(2),
        "replicate": nn.ReplicationPad2d(1),
        "crop_by_pad": lambda x: f.pad(x, (-1, 2, 1, -2)),
        "fold": nn.Sequential(nn.Unfold(2), nn.Fold((8, 6), 2)),
        "batch_norm": nn.BatchNorm2d(4),
        "group_norm": nn.GroupNorm(2, 4),
        "instance_norm": nn.InstanceNorm2d(4),
        "conv_transposed": nn.ConvTranspose2d(4, 3, 3, 2, 1, 1),
    }
    on_sequence: dict[str, Callable[..., Any]] = {
        "max_pool_1d": nn.MaxPool1d(2),
        "linear_resize": nn.Upsample(13, mode="linear"),
        "layer_norm": nn.LayerNorm(8),
        "rms_norm": nn.RMSNorm(8),
        "lstm": nn.LSTM(8, 6, batch_first=True),
        "lstm_both_ways": nn.LSTM(8, 4, 2, bidirectional=True),
        "gru": nn.GRU(8, 6, batch_first=True),
        "causal_attention": lambda x: f.scaled_dot_product_attention(x[None], x[None], x[None], is_causal=True),
        "encoder": nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
    }
    on_volume: dict[str, Callable[..., Any]] = {
        "max_pool_3d": nn.MaxPool3d(3, 2, 1),
        "avg_pool_3d": nn.AvgPool3d(2),
        "trilinear": nn.Upsample(scale_factor=2, mode="trilinear"),
    }
    groups = [(on_matrix, MATRIX), (on_image, IMAGE), (on_sequence, SEQUENCE), (on_volume, VOLUME)]
    return {f"torch_{name}": (function, shapes) for group, shapes in groups for name, function in group.items()}


class FirstResult(nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        result = self.function(x)
        return result[0] if isinstance(result, tuple) else result


def convert(program: Program, model: Path) -> tuple[dict[str, Array], Array]:
    function, shapes = program
    module, (x,) = FirstResult(function).eval(), draw(shapes)
    litert_torch.convert(module, (torch.tensor(x),)).export(str(model))
    return {"args_0": x}, module(torch.tensor(x)).detach().numpy()


if __name__ == "__main__":
    convert_all(programs(), convert)
