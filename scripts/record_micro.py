"""Adds to tests/suite/recorded/ the cases that only TFLite Micro runs, with its answers.

    record_micro.py [CASE...]

Needs tflite-micro and ai-edge-litert.
"""

import sys
from pathlib import Path

import numpy as np
from tflite_micro import runtime

import front_end
from sweep_bundle import Array, Tensor, integers, options
from written_model import Model, constant, custom


def of_any_size(model: Model, bits: int, *shape: int) -> Array:
    """Unsigned integers, with as many short ones as long ones."""
    full = (model.calls, *shape)
    return model.random.integers(0, 1 << bits, full) >> model.random.integers(0, bits + 1, full)


def signal_fft(model: Model) -> None:
    for kind, most in [("int16", (1 << 15) - 1), ("int32", (1 << 30) - 1), ("float32", 1000)]:
        for length, given in [(4, 3), (6, 6), (64, 50), (120, 120), (100, 100), (256, 256)]:
            rows = 1 if length > 100 else 2
            spectrum = front_end.fft(model, "SignalRfft", model.uniform(kind, -most - 1, most, rows, given), length)
            model.show(spectrum)
            front_end.fft(model, "SignalIrfft", spectrum, length)
    front_end.fft(model, "SignalIrfft", model.uniform("int16", -32768, 32767, 62), 60)


def signal_spectrum(model: Model) -> None:
    loud = model.uniform("int16", -32768, 32767, 2, 3, 19)
    for shift in (0, 12, 15):
        front_end.window(model, loud, model.random.integers(-9000, 9000, 19), shift)
    samples = model.random.integers(-32768, 32768, (model.calls, 9)) >> 2 * np.arange(model.calls)[:, None]
    samples[1], samples[2, 3], samples[3, 8], samples[4, 7] = 0, -32768, -32768, -32768
    front_end.auto_scale(model, model.input("int16", samples))
    spectrum = model.random.integers(-32768, 32768, (model.calls, 34))
    spectrum[0] = -32768
    fed = model.input("int16", spectrum)
    front_end.energy(model, fed, 0, 17)
    # What lies outside the range is not defined.
    part = model.add("CAST", [front_end.energy(model, fed, 3, 11)], Tensor("int32", (17,)))
    model.add("SLICE", [part, integers([3]), integers([8])], Tensor("int32", (8,)))


def signal_channels(model: Model) -> None:
    energy = model.input("uint32", of_any_size(model, 32, 65) >> 4 * np.arange(model.calls)[:, None])
    bits = model.uniform("int32", 0, 3)
    front_end.filter_bank(model, energy, bits, front_end.mel_bands(13, 65, 16000, 300, 7500))
    # Negative weights wrap round, and one weight of 1 reaches the largest root of 16 bits.
    bands = [[0, 1, -1, -9000], [0, 0, 0, 0], [0, 0, 1, 2], [0, 1, 2, 3], [1, 1, 1, 1]]
    edges = model.input("uint32", np.full((model.calls, 3), [2**32 - 1, 1, 2**31]))
    front_end.filter_bank(model, edges, bits, [constant("int16", column) for column in bands])
    signal = model.input("uint32", of_any_size(model, 24, 41))
    for clamping in (False, True):
        front_end.subtract_noise(model, signal, clamping)
    noise = model.input("uint32", of_any_size(model, 32, 41))
    gains = constant("int16", model.random.integers(-9000, 32767, 125))
    for shift in (6, 17):
        model.add("SignalPCAN", [signal, noise, gains], Tensor("uint32", (41,)), custom(snr_shift=shift))
    values = model.input("uint32", of_any_size(model, 32, 200))
    for shift, scale in [(0, 64), (3, 1600), (1, 30000)]:
        front_end.logarithm(model, values, shift, scale)


def where_valid(model: Model, result: Tensor, is_valid: Tensor) -> None:
    """A result is not defined until it is valid."""
    model.show(is_valid)
    model.add("SELECT_V2", [is_valid, result, constant("int16", 0)], Tensor("int16", result.shape))


def signal_streams(model: Model) -> None:
    x = model.uniform("int16", -32768, 32767, 2, 6)
    for length in (0, 4, 15):
        model.add("SignalDelay", [x], Tensor("int16", x.shape), custom(delay_length=length))
    for size, step, prefill in [(9, 3, True), (8, 6, True), (8, 3, False), (20, 6, False), (2, 3, False)]:
        is_valid = Tensor("bool", ())
        settings = custom(frame_size=size, frame_step=step, prefill=prefill)
        frames = model.add("SignalFramer", [x], Tensor("int16", (2, 6 // step, size)), settings, is_valid)
        where_valid(model, frames, is_valid)
    frame = model.uniform("int16", -32768, 32767, 5)
    for left, right, step in [(0, 0, 1), (2, 0, 1), (2, 0, 3), (1, 2, 2), (0, 3, 1)]:
        is_valid = Tensor("bool", ())
        settings = custom(num_channels=5, stacker_left_context=left, stacker_right_context=right, stacker_step=step)
        stack = model.add("SignalStacker", [frame], Tensor("int16", (5 * (left + 1 + right),)), settings, is_valid)
        where_valid(model, stack, is_valid)
    for kind, code in [("int16", 7), ("float32", 0)]:
        for count, step in [(3, 2), (1, 4), (2, 11)]:
            frames = model.uniform(kind, -32768, 32767, 2, count, 11)
            model.add("SignalOverlapAdd", [frames], Tensor(kind, (2, count * step)), custom(T=code, frame_step=step))


def svdf_byte_state(model: Model) -> None:
    for rank, zero in [(1, 0), (2, -50)]:
        x = model.uniform("int8", -128, 127, 2, 16, scale=0.02, zero=3)
        features = constant("int8", model.random.integers(-127, 128, (8, 16)), [0.004])
        times = constant("int8", model.random.integers(-127, 128, (8, 5)), [0.005])
        bias = constant("int32", model.random.integers(-500, 500, 8 // rank), [0.00015])
        state = Tensor("int8", (2, 40), [0.03], zero, is_variable=True)
        result = Tensor("int8", (2, 8 // rank), [0.04], -20)
        settings = options("SVDF", rank=rank, fusedActivationFunction=1)
        model.add("SVDF", [x, features, times, bias, state], result, settings)


def answers(model: Model, path: Path) -> bytes:
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=1 << 22)
    outputs = []
    for call in range(model.calls):
        for index, values in enumerate(model.fed):
            interpreter.set_input(np.asarray(values[call]), index)
        interpreter.invoke()
        outputs += [interpreter.get_output(index).tobytes() for index in range(len(model.writer.graph.outputs))]
    return b"".join(outputs)


if __name__ == "__main__":
    cases = {signal_fft: 1, signal_spectrum: 9, signal_channels: 8, signal_streams: 9, svdf_byte_state: 8}
    for case, calls in cases.items():
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            written = Model(calls)
            case(written)
            file = written.save(case.__name__)
            file.with_suffix(".outputs").write_bytes(answers(written, file))
