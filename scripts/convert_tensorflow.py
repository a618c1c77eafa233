"""Converts Keras 3 layers and TensorFlow functions with SELECT_TF_OPS, for `check_converted.py`.

    convert_tensorflow.py FOLDER [PROGRAM...]

Needs tensorflow and keras.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from keras import layers

import conversion
from converted import Array, convert_all, draw

Functions = dict[str, Callable[..., Any]]
Program = tuple[Callable[..., Any], list[int]]

MATRIX, SEQUENCE, IMAGE, VOLUME, SOUND = [6, 8], [2, 6, 8], [1, 8, 6, 3], [1, 4, 6, 6, 2], [2, 240]


def named(*stages: layers.Layer) -> Functions:
    return {type(stage).__name__: stage for stage in stages}


def twice(layer: layers.Layer) -> Callable[..., Any]:
    return lambda x: layer([x, tf.tanh(x)])


def in_halves(*stages: Callable[..., layers.Layer]) -> Callable[..., Any]:
    """Layers under the policy `mixed_float16`."""
    network = keras.Sequential([stage(dtype="mixed_float16") for stage in stages])
    return lambda x: tf.cast(network(x), tf.float32)


def on_matrix() -> Functions:
    math, linalg = tf.math, tf.linalg
    anywhere = ["erf", "erfc", "expm1", "softplus", "softsign", "log_sigmoid", "rint", "reciprocal"]
    anywhere += ["sinh", "cosh", "asinh", "atan", "tan"]
    near_zero = ["asin", "acos", "atanh", "log1p"]
    along_rows = ["reduce_logsumexp", "reduce_std", "reduce_euclidean_norm", "count_nonzero"]
    along_rows += ["cumprod", "cumulative_logsumexp"]

    def square(x: tf.Tensor) -> tf.Tensor:
        return tf.matmul(x, x, transpose_b=True) / 8 + tf.eye(6)

    def ids(x: tf.Tensor) -> tf.Tensor:
        return tf.argmax(x, 1, tf.int32) % 6

    return (
        {name: getattr(math, name) for name in anywhere}
        | {name: lambda x, name=name: getattr(math, name)(tf.tanh(x) * 0.9) for name in near_zero}
        | {name: lambda x, name=name: getattr(math, name)(x, 1) for name in along_rows}
        | named(layers.Dense(5, "gelu"), layers.PReLU(), layers.ELU(0.5), layers.UnitNormalization(), layers.Softmax())
        | {name: layers.Activation(name) for name in ["selu", "mish", "hard_sigmoid", "celu"]}
        | {
            "acosh": lambda x: math.acosh(abs(x) + 1.1),
            "lgamma": lambda x: math.lgamma(abs(x) + 0.1),
            "divide_no_nan": lambda x: math.divide_no_nan(x, tf.nn.relu(x[::-1])),
            "xlogy": lambda x: math.xlogy(tf.nn.relu(x), abs(x[::-1])),
            "is_finite": lambda x: math.is_finite(math.log(x)),
            "is_nan": lambda x: math.is_nan(tf.sqrt(x)),
            "clip_by_norm": lambda x: tf.clip_by_norm(x, 2.0),
            "bitwise": lambda x: tf.bitwise.bitwise_or(tf.bitwise.bitwise_and(ids(x), 5), ids(-x)),
            "sort": tf.sort,
            "argsort": tf.argsort,
            "roll": lambda x: tf.roll(x, [2, -3], [0, 1]),
            "searchsorted": lambda x: tf.searchsorted(tf.sort(x), x[:, :3] + 0.1),
            "bincount": lambda x: math.bincount(ids(x), minlength=6, maxlength=6),
            "segment_mean": lambda x: math.unsorted_segment_mean(x, ids(x), 6),
            "scatter_update": lambda x: tf.tensor_scatter_nd_update(x, tf.argsort(x[:, 0])[:2, None], x[:2] * 2),
            "scatter_add": lambda x: tf.tensor_scatter_nd_add(x, ids(x)[:, None], x),
            "scatter_max": lambda x: tf.tensor_scatter_nd_max(x, ids(x)[:, None], x),
            "masked_sum": lambda x: tf.reduce_sum(tf.boolean_mask(x, x[:, 0] > 0), 0),
            "masked_elements": lambda x: tf.reduce_mean(tf.exp(x[x > 1])),
            "masked_softmax": lambda x: tf.reduce_max(tf.nn.softmax(x[x[:, 1] > 0], 0), 0),
            "unique_count": lambda x: tf.size(tf.unique(ids(x)).y),
            "band_part": lambda x: linalg.band_part(x, 1, 2),
            "diag_part": linalg.diag_part,
            "diag": linalg.diag,
            "trace": lambda x: linalg.trace(square(x)),
            "norm": lambda x: tf.norm(x, axis=1),
            "cross": lambda x: linalg.cross(x[:, :3], x[:, 3:6]),
            "einsum": lambda x: tf.einsum("ij,kj,kl->il", x, x, x),
            "tensordot": lambda x: tf.tensordot(x, x, [0, 0]),
            "inv": lambda x: linalg.inv(square(x)),
            "det": lambda x: linalg.det(square(x)),
            "solve": lambda x: linalg.solve(square(x), x),
            "cholesky": lambda x: linalg.cholesky(square(x)),
            "singular_values": lambda x: linalg.svd(x, compute_uv=False),
        }
    )


def on_sequence() -> Functions:
    attention, grouped = layers.MultiHeadAttention(2, 4), layers.GroupQueryAttention(4, 4, 2)
    merges = [layers.Average(), layers.Maximum(), layers.Dot(2), layers.Attention(), layers.AdditiveAttention()]
    return (
        named(
            layers.Conv1D(4, 3, padding="causal", dilation_rate=2),
            layers.SeparableConv1D(4, 3),
            layers.Conv1DTranspose(3, 3, 2),
            layers.MaxPooling1D(),
            layers.UpSampling1D(),
            layers.LayerNormalization(),
            layers.RMSNormalization(),
            layers.EinsumDense("abc,cd->abd", (6, 5)),
            layers.LSTM(5),
            layers.GRU(5, return_sequences=True),
            layers.SimpleRNN(5),
            layers.Bidirectional(layers.LSTM(3)),
            layers.TimeDistributed(layers.Dense(3)),
        )
        | {type(layer).__name__: twice(layer) for layer in merges}
        | {
            "MultiHeadAttention": lambda x: attention(x, x, use_causal_mask=True),
            "GroupQueryAttention": lambda x: grouped(x, x),
            "halves_dense": in_halves(lambda **kind: layers.Dense(6, "selu", **kind), layers.LayerNormalization),
            "halves_gru": in_halves(lambda **kind: layers.GRU(5, **kind)),
        }
    )


def on_image() -> Functions:
    image = tf.image
    boxes = [[0.1, 0.2, 0.8, 0.9], [0.5, -0.2, 0.0, 1.1]]
    return (
        named(
            layers.Conv2D(4, 3, 2, "same"),
            layers.DepthwiseConv2D(3, depth_multiplier=2),
            layers.SeparableConv2D(4, 3),
            layers.Conv2DTranspose(2, 3, 2),
            layers.AveragePooling2D(3, 2, "same"),
            layers.GlobalMaxPooling2D(),
            layers.BatchNormalization(),
            layers.GroupNormalization(3),
            layers.UpSampling2D(interpolation="bilinear"),
            layers.Cropping2D(1),
            layers.CenterCrop(4, 4),
            layers.Resizing(5, 9),
        )
        | {f"resize_{how}": lambda x, how=how: image.resize(x, [5, 11], how) for how in ("bicubic", "area", "lanczos3")}
        | {
            "resize_antialiased": lambda x: image.resize(x, [3, 4], antialias=True),
            "crop_and_resize": lambda x: image.crop_and_resize(x, boxes, [0, 0], [3, 4]),
            "extract_patches": lambda x: image.extract_patches(x, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
            "rgb_to_grayscale": image.rgb_to_grayscale,
            "rgb_to_hsv": lambda x: image.rgb_to_hsv(tf.sigmoid(x)),
            "hsv_to_rgb": lambda x: image.hsv_to_rgb(tf.sigmoid(x)),
            "adjust_contrast": lambda x: image.adjust_contrast(x, 1.5),
            "standardization": image.per_image_standardization,
            "sobel_edges": image.sobel_edges,
            "rot90": image.rot90,
            "adjust_hue": lambda x: image.adjust_hue(tf.sigmoid(x), 0.3),
            "adjust_saturation": lambda x: image.adjust_saturation(tf.sigmoid(x), 1.7),
            "rgb_to_yuv": image.rgb_to_yuv,
            "resize_with_pad": lambda x: image.resize_with_pad(x, 10, 10),
            "psnr": lambda x: image.psnr(x, tf.tanh(x), 1.0),
            "ssim": lambda x: image.ssim(x, tf.tanh(x), 4.0, filter_size=3),
            "total_variation": image.total_variation,
            "erosion2d": lambda x: tf.nn.erosion2d(x, x[0, :2, :3], [1, 1, 1, 1], "SAME", "NHWC", [1, 1, 1, 1]),
            "local_response": tf.nn.local_response_normalization,
            "halves_decoder": in_halves(
                lambda **kind: layers.SeparableConv2D(4, 3, activation="elu", **kind),
                layers.LeakyReLU,
                layers.UpSampling2D,
                layers.ZeroPadding2D,
                lambda **kind: layers.GroupNormalization(2, **kind),
                lambda **kind: layers.Activation("softplus", **kind),
                layers.GlobalMaxPooling2D,
            ),
            "dilation2d": lambda x: tf.nn.dilation2d(x, x[0, :2, :3], [1, 1, 1, 1], "SAME", "NHWC", [1, 1, 1, 1]),
            "halves_mobile": in_halves(
                lambda **kind: layers.DepthwiseConv2D(3, activation="relu6", **kind),
                layers.BatchNormalization,
                lambda **kind: layers.Conv2DTranspose(4, 2, 2, activation="swish", **kind),
                lambda **kind: layers.AveragePooling2D(2, **kind),
                layers.GlobalAveragePooling2D,
                layers.Softmax,
            ),
        }
    )


def detections() -> Functions:
    """Each row is a box and four scores."""
    image = tf.image
    softly = image.non_max_suppression_with_scores

    def boxes(x: tf.Tensor) -> tf.Tensor:
        corners = tf.sigmoid(x[:, :2])
        return tf.concat([corners, corners + 0.5], 1)

    def padded(rows: tf.Tensor) -> tf.Tensor:
        return tf.pad(rows, [[0, 6 - tf.shape(rows)[0]], [0, 0]])

    def suppressed(x: tf.Tensor) -> tf.Tensor:
        # The converter drops the cut from `non_max_suppression`, so that its file gives another answer.
        chosen, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes(x),
            scores=x[:, 4],
            max_output_size=4,
            iou_threshold=0.3,
            score_threshold=0.0,
            pad_to_max_output_size=True,
        )
        return tf.gather(x, chosen[:count])

    def best(x: tf.Tensor) -> tf.Tensor:
        return tf.gather(x, tf.math.top_k(x[:, 4], tf.minimum(3, tf.shape(x)[0])).indices)

    def either(rows: tf.Tensor) -> tf.Tensor:
        return tf.concat([rows, tf.zeros([6 - tf.shape(rows)[0], 8])], 0)

    return {
        "nms": lambda x: padded(suppressed(x)),
        "nms_after_mask": lambda x: padded(suppressed(x[x[:, 5] > -1])),
        "nms_padded": lambda x: image.non_max_suppression_padded(boxes(x), x[:, 4], 4, 0.3, 0.0, True)[0],
        "soft_nms": lambda x: tf.reduce_sum(softly(boxes(x), x[:, 4], 4, 1.0, 0.0, 0.5)[1]),
        "masked_top_k": lambda x: padded(best(x[x[:, 5] > -1])),
        "masked_sort": lambda x: padded(tf.sort(x[x[:, 5] > 0], 0)),
        "masked_concat": lambda x: either(x[x[:, 5] > 0]),
        "masked_columns": lambda x: tf.reduce_max(tf.boolean_mask(x, x[0] > 0, axis=1), 1),
        "masked_variance": lambda x: tf.math.reduce_variance(x[x > 0]),
        "masked_update": lambda x: tf.tensor_scatter_nd_update(x, tf.where(x > 1), tf.sqrt(x[x > 1])),
        "masked_one_hot": lambda x: tf.reduce_sum(tf.one_hot(tf.argmax(x[x[:, 5] > 0], 1), 8), 0),
    }


def on_volume() -> Functions:
    return named(
        layers.Conv3D(3, 2),
        layers.Conv3DTranspose(2, 2, 2),
        layers.MaxPooling3D(3, 2, "same"),
        layers.AveragePooling3D(3, 2, "same"),
        layers.UpSampling3D(),
        layers.ZeroPadding3D(),
        layers.ConvLSTM2D(2, 3),
    )


def on_sound() -> Functions:
    signal = tf.signal

    def parts(z: tf.Tensor) -> tf.Tensor:
        return tf.stack([tf.math.real(z), tf.math.imag(z)])

    def paired(x: tf.Tensor) -> tf.Tensor:
        return tf.complex(x, x[::-1])

    return named(layers.MelSpectrogram(64, 32, num_mel_bins=8), layers.Reshape((4, -1))) | {
        "fft": lambda x: parts(signal.fft(paired(x))),
        "ifft": lambda x: parts(signal.ifft(paired(x[:, :37]))),
        "fft2d": lambda x: parts(signal.fft2d(paired(x[:, :12]))),
        "rfft": lambda x: parts(signal.rfft(x, [200])),
        "irfft": lambda x: signal.irfft(paired(x[:, :31]), [60]),
        "irfft2d": lambda x: signal.irfft2d(paired(x[:, :9])),
        "stft": lambda x: abs(signal.stft(x, 100, 40, 100)),
        "inverse_stft": lambda x: signal.inverse_stft(signal.stft(x, 64, 16), 64, 16),
        "phase": lambda x: tf.math.angle(tf.math.conj(paired(x)) * paired(x + 1) + paired(-x)),
        "dct": lambda x: signal.dct(x[:, :20], norm="ortho"),
        "mfccs": lambda x: signal.mfccs_from_log_mel_spectrograms(x[:, :16]),
        "fftshift": signal.fftshift,
        "overlap_and_add": lambda x: signal.overlap_and_add(signal.frame(x, 30, 12), 12),
    }


def programs() -> dict[str, Program]:
    keras.utils.set_random_seed(0)
    groups = {on_matrix: MATRIX, on_sequence: SEQUENCE, on_image: IMAGE, on_volume: VOLUME, on_sound: SOUND}
    groups[detections] = MATRIX
    return {f"tf_{name}": (function, shape) for group, shape in groups.items() for name, function in group().items()}


def convert(program: Program, model: Path) -> tuple[dict[str, Array], Array]:
    function, shape = program
    (x,) = draw([shape])
    answer = function(tf.constant(x)).numpy()
    model.write_bytes(conversion.convert(function, [tf.TensorSpec(shape, name="x")], "flex"))
    return {"x": x}, answer


if __name__ == "__main__":
    convert_all(programs(), convert)
