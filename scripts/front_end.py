"""TFLite Micro's operators for the channels of an audio front end, with their tables."""

import numpy as np

from sweep_bundle import Array, Tensor
from written_model import Model, constant, custom

SHARE_BITS = 14
NOISE_BITS = 10


def mel_bands(channels: int, bins: int, rate: int, lowest: float, highest: float) -> list[Tensor]:
    """The operands of SignalFilterBank, for triangles that are evenly spaced in mel."""
    edges = np.linspace(np.log1p(lowest / 700), np.log1p(highest / 700), channels + 2)
    mel = np.log1p(np.linspace(0, rate / 2, bins) / 700)
    starts = np.searchsorted(mel, edges)
    rise = np.interp(mel[starts[0] : starts[-1]], edges, np.arange(channels + 2)) % 1
    unweights = np.round(rise * 4096)
    columns = [4096 - unweights, unweights, starts[:-1], starts[:-1] - starts[0], np.diff(starts)]
    return [constant("int16", column) for column in columns]


def filter_bank(model: Model, energy: Tensor, bits: Tensor, bands: list[Tensor]) -> Tensor:
    """The magnitude of each channel, where `energy` comes from samples that were shifted up by `bits`."""
    shape = (bands[-1].size - 1,)
    sums = model.add("SignalFilterBank", [energy, *bands], Tensor("uint64", shape), custom(num_channels=shape[0]))
    return model.add("SignalFilterBankSquareRoot", [sums, bits], Tensor("uint32", shape), b"")


def subtract_noise(model: Model, signal: Tensor, clamping: bool) -> tuple[Tensor, Tensor]:
    """The cleaned signal, and the noise."""
    one = 1 << SHARE_BITS
    even, odd = one // 9, one // 3
    settings = custom(
        alternate_one_minus_smoothing=one - odd,
        alternate_smoothing=odd,
        clamping=clamping,
        min_signal_remaining=one // 20,
        num_channels=signal.size,
        one_minus_smoothing=one - even,
        smoothing=even,
        smoothing_bits=NOISE_BITS,
        spectral_subtraction_bits=SHARE_BITS,
    )
    cleaned, noise = Tensor("uint32", signal.shape), Tensor("uint32", signal.shape)
    return model.add("SignalFilterBankSpectralSubtraction", [signal], cleaned, settings, noise), noise


def logarithm(model: Model, x: Tensor, bits: int, scale: int) -> Tensor:
    settings = custom(input_correction_bits=bits, output_scale=scale)
    return model.add("SignalFilterBankLog", [x], Tensor("int16", x.shape), settings)


def fft(model: Model, operator: str, x: Tensor, length: int) -> Tensor:
    row = length + 2 if operator == "SignalRfft" else length
    kind = {"float32": 0, "int32": 2, "int16": 7}[x.kind]
    return model.add(operator, [x], Tensor(x.kind, (*x.shape[:-1], row)), custom(T=kind, fft_length=length))


def auto_scale(model: Model, x: Tensor) -> tuple[Tensor, Tensor]:
    bits = Tensor("int32", ())
    return model.add("SignalFftAutoScale", [x], Tensor("int16", x.shape), b"", bits), bits


def window(model: Model, x: Tensor, weights: Array, shift: int) -> Tensor:
    return model.add("SignalWindow", [x, constant("int16", weights)], Tensor("int16", x.shape), custom(shift=shift))


def energy(model: Model, spectrum: Tensor, start: int, end: int) -> Tensor:
    settings = custom(end_index=end, start_index=start)
    return model.add("SignalEnergy", [spectrum], Tensor("uint32", (spectrum.size // 2,)), settings)
