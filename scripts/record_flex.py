"""Adds to tests/suite/recorded/ models made of Flex operators alone, with TensorFlow's answers.

    record_flex.py [CASE...]

Needs tensorflow and ai-edge-litert.
"""

import sys
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from conversion import convert
from converted import draw
from written_model import RECORDED

raw = tf.raw_ops
Results = list[tf.Tensor]


def weights(*shape: int) -> tf.Tensor:
    return tf.constant(draw([list(shape)])[0] / 4)


def flex_math(x: tf.Tensor) -> Results:
    functions = [tf.math.erf, tf.atan, tf.sinh, tf.cosh, tf.nn.softplus, tf.nn.softsign, tf.math.reciprocal]
    ids = tf.argmax(x, 1, tf.int32)
    return [
        *(function(x) for function in [*functions, tf.nn.softmax, tf.nn.leaky_relu, tf.nn.selu]),
        tf.math.erf(x * 1e-4),
        tf.tan(tf.tanh(x)),
        tf.math.cumprod(x, 1, exclusive=True, reverse=True),
        tf.math.cumulative_logsumexp(x, 0),
        tf.reduce_mean(x, 1, keepdims=True) + tf.matmul(x, x, transpose_b=True),
        tf.bitwise.bitwise_or(tf.bitwise.bitwise_and(ids, 6), ids[::-1]),
    ]


def flex_indexing(x: tf.Tensor) -> Results:
    ids = tf.argmax(x, 1, tf.int32) % 6
    bins = tf.cast(abs(x) * 2, tf.int32)
    scatters = [tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min]
    return [
        *(scatter(x, ids[:, None], x * 0.9) for scatter in scatters),
        tf.tensor_scatter_nd_update(x, ids[:1, None], -x[:1]),
        tf.concat([x[1:5:2, None, ::-3], tf.gather(x, ids[:3], axis=1)[:2, None]], 1),
        tf.stack([x, -x], -1),
        *(tf.linalg.diag_part(x, k=diagonal) for diagonal in (0, 3, -2)),
        raw.DenseBincount(input=bins, size=4, weights=x),
        raw.DenseBincount(input=ids, size=5, weights=tf.zeros([0], tf.int32), binary_output=True),
        tf.reduce_sum(tf.gather(x, tf.where(x[:, 0] > 0)[:, 0]), 0),
    ]


def flex_sliding(x: tf.Tensor) -> Results:
    volume = tf.reshape(x, [1, 4, 4, 3, 3])
    halves = tf.nn.conv2d(tf.cast(x, tf.float16), tf.cast(weights(1, 1, 3, 4), tf.float16), 1, "VALID")
    return [
        tf.nn.bias_add(tf.nn.conv2d(x, weights(3, 2, 3, 4), [1, 2, 1, 1], "SAME"), weights(4)),
        tf.nn.conv2d(x, weights(2, 2, 3, 4), 1, [[0, 0], [2, 0], [1, 3], [0, 0]], dilations=2),
        tf.nn.depthwise_conv2d(x, weights(3, 3, 3, 2), [1, 2, 2, 1], "SAME"),
        tf.nn.conv2d_transpose(x, weights(3, 3, 2, 3), [1, 16, 11, 2], 2, "SAME"),
        tf.nn.conv3d(volume, weights(2, 3, 2, 3, 2), [1, 1, 2, 1, 1], "SAME"),
        tf.nn.max_pool3d(volume, 3, 2, "SAME"),
        tf.nn.avg_pool3d(volume, [3, 2, 2], [2, 1, 2], "SAME"),
        tf.nn.avg_pool2d(x, 2, 3, "VALID"),
        tf.nn.dilation2d(x, weights(2, 3, 3), [1, 2, 1, 1], "SAME", "NHWC", [1, 2, 1, 1]),
        tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
        # Far from zero, the sign does not depend on how float16 was rounded.
        tf.cast(tf.nn.max_pool2d(tf.nn.relu(halves), 2, 2, "VALID") > 0.5, tf.float32),
    ]


def flex_images(x: tf.Tensor) -> Results:
    colours = tf.sigmoid(x)
    boxes = [[0.1, 0.2, 0.8, 0.9], [0.55, -0.2, 0.05, 1.1]]
    return [
        tf.image.rgb_to_hsv(colours),
        tf.image.hsv_to_rgb(colours),
        tf.image.adjust_hue(x, -0.3),
        tf.image.adjust_saturation(colours, 1.7),
        tf.image.adjust_contrast(x, 1.5),
        raw.ResizeBicubic(images=x, size=[5, 11], half_pixel_centers=True),
        raw.ResizeBicubic(images=x, size=[13, 4], align_corners=True),
        tf.image.crop_and_resize(x, boxes, [0, 0], [3, 4], extrapolation_value=7),
        tf.image.crop_and_resize(x, boxes, [0, 0], [1, 5], "nearest"),
    ]


def flex_fourier(x: tf.Tensor) -> Results:
    z = tf.complex(x, x[::-1])
    spectra = [tf.signal.fft(z), tf.signal.ifft(z[:, :7]), tf.signal.fft2d(z), tf.math.conj(z) + z[0]]
    spectra += [tf.signal.rfft(x, [length]) for length in (10, 15)] + [tf.signal.rfft2d(x, [3, 20])]
    samples = [tf.signal.irfft(z, [length]) for length in (9, 16)] + [tf.signal.irfft2d(z, [6, 6])]
    cube = tf.reshape(z, [5, 3, 4])
    spectra += [tf.signal.ifft3d(cube), tf.signal.rfft3d(tf.math.real(cube), [4, 3, 5])]
    samples.append(tf.signal.irfft3d(cube))
    return [*(tf.stack([tf.math.real(each), tf.math.imag(each)]) for each in spectra), *samples, tf.math.angle(z)]


def flex_edges(x: tf.Tensor) -> Results:
    """Where TensorFlow differs from the builtin of the same name."""
    roots = tf.sqrt(x + 2)
    nothing = tf.gather(x, tf.where(x[:, 0] > 99)[:, 0])
    pixels = tf.cast(abs(x) * 30, tf.uint8)[None, :, :, None]
    floats = [
        *(function(*pair) for function in (tf.maximum, tf.minimum) for pair in [(roots, x), (x, roots)]),
        *(function(values, 0) for function in (tf.reduce_max, tf.reduce_min) for values in (roots, nothing)),
    ]
    return [*floats, raw.Round(x=tf.cast(x * 4, tf.int32)), raw.ResizeBilinear(images=pixels, size=[3, 11])]


def flex_suppression(x: tf.Tensor) -> Results:
    corners = tf.sigmoid(x[..., :2])
    boxes = tf.concat([corners, corners + 0.4], -1)
    scores = tf.sigmoid(x[..., 2])
    suppress = tf.image.combined_non_max_suppression
    return [
        *suppress(boxes[:, :, :1], scores, 4, 9, 0.3, 0.5),
        *suppress(boxes, scores, 2, 20, 0.2, 0.8, pad_per_class=True, clip_boxes=False),
        *suppress(boxes, scores, 20, 50, 0.5, 2.0),
    ]


def record(case: Callable[[tf.Tensor], Results], shape: list[int]) -> None:
    file = convert(case, [tf.TensorSpec(shape, name="x")], "only_flex")
    (x,) = draw([shape])
    results = case(tf.constant(x))
    # The converter shuffles the outputs, and numbers their names.
    model = schema.ModelT.InitFromPackedBuf(file)
    numbers = {output.tensorIndex: int(output.name.split(b"_")[1]) for output in model.signatureDefs[0].outputs}
    outputs = [np.asarray(results[numbers[index]]).tobytes() for index in model.subgraphs[0].outputs]
    path = RECORDED / f"{case.__name__}.tflite"
    path.write_bytes(file)
    path.with_suffix(".inputs").write_bytes(x.tobytes())
    path.with_suffix(".outputs").write_bytes(b"".join(outputs))


if __name__ == "__main__":
    for case, shape in [
        (flex_math, [6, 8]),
        (flex_indexing, [6, 8]),
        (flex_sliding, [1, 8, 6, 3]),
        (flex_images, [1, 8, 6, 3]),
        (flex_fourier, [5, 12]),
        (flex_edges, [6, 8]),
        (flex_suppression, [2, 12, 3, 3]),
    ]:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            record(case, shape)
