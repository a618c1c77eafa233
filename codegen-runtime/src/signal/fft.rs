//! Fourier transforms of real rows, through a complex one of half the length, whose factors are 2, 3 and 5.
//!
//! Fractions round at every step, so the order of the steps decides their bits.

use super::sample::{Complex, Sample, add, conjugate, multiply, scale, shrink, subtract, times_i};

/// How many bits all `samples` can be shifted up by.
pub fn headroom([]: [u32; 0], samples: &[i16], bits: &mut [i32]) {
    // TFLite Micro's search wraps at -32768, and then starts anew.
    let larger = |peak: i16, &sample: &i16| match sample {
        _ if sample > peak => sample,
        _ if -i32::from(sample) > peak.into() => sample.wrapping_neg(),
        _ => peak,
    };
    let peak = samples.iter().fold(0, larger);
    bits.fill(if peak > 0 { peak.leading_zeros() as i32 - 1 } else { 0 });
}

/// For rows of `2 * half` samples, `half + 1` complex frequencies each. `roots` are the `half` roots of unity, and
/// `turns` what untangles each pair of frequencies.
pub fn real_fft<T: Sample>([]: [u32; 0], samples: &[T], roots: &[T], turns: &[T], spectra: &mut [T]) {
    let (roots, turns) = (roots.as_chunks().0, turns.as_chunks().0);
    let half = roots.len();
    let rows = samples.as_chunks().0.chunks_exact(half);
    for (row, spectrum) in rows.zip(spectra.as_chunks_mut().0.chunks_exact_mut(half + 1)) {
        transform::<T, false>(row, 1, roots, &mut spectrum[..half]);
        let [even, odd] = shrink(spectrum[0], 2);
        spectrum[0] = [even.plus(odd), T::zeroed()];
        spectrum[half] = [even.minus(odd), T::zeroed()];
        for (at, &turn) in (1..).zip(turns) {
            let (even, odd) = untangled(spectrum[at], spectrum[half - at], turn);
            spectrum[at] = [even[0].half_sum(odd[0]), even[1].half_sum(odd[1])];
            spectrum[half - at] = [even[0].half_difference(odd[0]), odd[1].half_difference(even[1])];
        }
    }
}

/// The way back, with the conjugates of those tables. Floats come out `2 * half` times too large.
pub fn inverse_real_fft<T: Sample>(
    []: [u32; 0],
    spectra: &[T],
    roots: &[T],
    turns: &[T],
    samples: &mut [T],
    scratch: &mut [T],
) {
    let (roots, turns, tangled) = (roots.as_chunks().0, turns.as_chunks().0, scratch.as_chunks_mut().0);
    let half = roots.len();
    let rows = samples.as_chunks_mut().0.chunks_exact_mut(half);
    for (row, spectrum) in rows.zip(spectra.as_chunks::<2>().0.chunks_exact(half + 1)) {
        let (lowest, highest) = (spectrum[0][0], spectrum[half][0]);
        tangled[0] = shrink([lowest.plus(highest), lowest.minus(highest)], 2);
        for (at, &turn) in (1..).zip(turns) {
            let (even, odd) = untangled(spectrum[at], spectrum[half - at], turn);
            tangled[at] = add(even, odd);
            tangled[half - at] = conjugate(subtract(even, odd));
        }
        transform::<T, true>(tangled, 1, roots, row);
    }
}

/// The shares of the even and of the odd samples in a frequency and its mirror image.
#[inline(always)]
fn untangled<T: Sample>(frequency: Complex<T>, mirrored: Complex<T>, turn: Complex<T>) -> (Complex<T>, Complex<T>) {
    let (frequency, mirrored) = (shrink(frequency, 2), shrink(conjugate(mirrored), 2));
    (add(frequency, mirrored), multiply(subtract(frequency, mirrored), turn))
}

/// The transform of every `stride`th element of `input`.
fn transform<T: Sample, const INVERSE: bool>(
    input: &[Complex<T>],
    stride: usize,
    roots: &[Complex<T>],
    output: &mut [Complex<T>],
) {
    let radix = [4, 2, 3, 5].into_iter().find(|&radix| output.len().is_multiple_of(radix)).unwrap_or(1);
    let len = output.len() / radix;
    for (part, output) in output.chunks_exact_mut(len).enumerate() {
        match output {
            [only] => *only = input[part * stride],
            _ => transform::<T, INVERSE>(&input[part * stride..], stride * radix, roots, output),
        }
    }
    match radix {
        2 => join(output, stride, roots, |[a, b]| [add(a, b), subtract(a, b)]),
        3 => join(output, stride, roots, |parts| three(parts, roots[stride * len])),
        4 => join(output, stride, roots, four::<T, INVERSE>),
        5 => join(output, stride, roots, |parts| five(parts, roots[stride * len], roots[2 * stride * len])),
        _ => {}
    }
}

/// Makes one transform of the `RADIX` that lie one after another in `data`.
#[inline(always)]
fn join<T: Sample, const RADIX: usize>(
    data: &mut [Complex<T>],
    stride: usize,
    roots: &[Complex<T>],
    butterfly: impl Fn([Complex<T>; RADIX]) -> [Complex<T>; RADIX],
) {
    let len = data.len() / RADIX;
    for at in 0..len {
        let mut parts = [shrink(data[at], RADIX as u8); RADIX];
        for part in 1..RADIX {
            parts[part] = multiply(shrink(data[at + part * len], RADIX as u8), roots[at * part * stride]);
        }
        let joined = butterfly(parts);
        for part in 0..RADIX {
            data[at + part * len] = joined[part];
        }
    }
}

#[inline(always)]
fn three<T: Sample>([a, b, c]: [Complex<T>; 3], [_, sine]: Complex<T>) -> [Complex<T>; 3] {
    let sum = add(b, c);
    let along = subtract(a, sum.map(|part| part.half_sum(T::zeroed())));
    let across = times_i(scale(subtract(b, c), sine));
    [add(a, sum), add(along, across), subtract(along, across)]
}

#[inline(always)]
fn four<T: Sample, const INVERSE: bool>([a, b, c, d]: [Complex<T>; 4]) -> [Complex<T>; 4] {
    let (even, odd) = (add(a, c), add(b, d));
    let (along, across) = (subtract(a, c), times_i(subtract(b, d)));
    let (ahead, behind) = (add(along, across), subtract(along, across));
    let (second, fourth) = if INVERSE { (ahead, behind) } else { (behind, ahead) };
    [add(even, odd), second, subtract(even, odd), fourth]
}

/// `first` and `second` are the fifth roots of unity after 1.
#[inline(always)]
fn five<T: Sample>([a, b, c, d, e]: [Complex<T>; 5], first: Complex<T>, second: Complex<T>) -> [Complex<T>; 5] {
    let (outer, inner) = (add(b, e), add(c, d));
    let (outer_gap, inner_gap) = (subtract(b, e), subtract(c, d));
    let near = add(add(a, scale(outer, first[0])), scale(inner, second[0]));
    let far = add(add(a, scale(outer, second[0])), scale(inner, first[0]));
    let near_across = times_i(add(scale(outer_gap, first[1]), scale(inner_gap, second[1])));
    let far_across = times_i(subtract(scale(outer_gap, second[1]), scale(inner_gap, first[1])));
    [
        add(a, add(outer, inner)),
        add(near, near_across),
        add(far, far_across),
        subtract(far, far_across),
        subtract(near, near_across),
    ]
}
