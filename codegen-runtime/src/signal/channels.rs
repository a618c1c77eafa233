//! From the energy of each frequency to a feature for each channel. An `i64` here holds the bits of a `u64`.

/// Each band of frequencies falls into one channel by `weights`, and rises into the next by `unweights`.
/// `bands` has the first frequency, the first weight and the width of each.
pub fn filter_bank([]: [u32; 0], energy: &[u32], weights: &[i16], unweights: &[i16], bands: &[i16], sums: &mut [i64]) {
    let sum = |band: &[i16; 3], weights: &[i16]| {
        let [frequency, weight, width] = band.map(|number| number as usize);
        let terms = energy[frequency..][..width].iter().zip(&weights[weight..]);
        terms.map(|(&energy, &weight)| i64::from(energy) * i64::from(weight)).sum::<i64>()
    };
    for (total, bands) in sums.iter_mut().zip(bands.as_chunks().0.windows(2)) {
        *total = sum(&bands[0], unweights) + sum(&bands[1], weights);
    }
}

/// The nearest root that fits half the bits of its square, shifted down by `bits`.
pub fn square_root([]: [u32; 0], squares: &[i64], bits: &[i32], roots: &mut [u32]) {
    for (result, &square) in roots.iter_mut().zip(squares) {
        let square = square as u64;
        let below = square.isqrt();
        let nearest = below + u64::from(square - below * below > below);
        let highest = if square >> 32 == 0 { u16::MAX.into() } else { u32::MAX.into() };
        *result = (nearest.min(highest) as u32).wrapping_shr(bits[0] as u32);
    }
}

/// Follows the noise of each channel, and takes it from the signal. `shares` has those of the signal and of the old
/// noise, for even and then for odd channels. They and `least_share` are fractions of `share_bits`.
pub fn subtract_noise(
    [noise_bits, share_bits, least_share, clamps]: [u32; 4],
    signal: &[u32],
    old_noise: &[u32],
    shares: &[u32],
    cleaned: &mut [u32],
    estimates: &mut [u32],
) {
    let times = |value: u32, share: u32| u64::from(value) * u64::from(share);
    let inputs = signal.iter().zip(old_noise).zip(shares.as_chunks().0.iter().cycle());
    for (((&signal, &old), &[new_share, old_share]), (cleaned, estimate)) in
        inputs.zip(cleaned.iter_mut().zip(estimates))
    {
        let scaled = signal << noise_bits;
        let noise = (times(scaled, new_share).wrapping_add(times(old, old_share)) >> share_bits) as u32;
        *estimate = if clamps != 0 { noise.min(scaled) } else { noise };
        let least = (times(signal, least_share) >> share_bits) as u32;
        *cleaned = least.max(scaled.saturating_sub(noise) >> noise_bits);
    }
}

/// Divides each channel by a power of its noise, which `gains` tabulates, and squashes small results.
pub fn control_gain([shift]: [u32; 1], signal: &[u32], noise: &[u32], gains: &[i16], results: &mut [u32]) {
    for (result, (&signal, &noise)) in results.iter_mut().zip(signal.iter().zip(noise)) {
        let ratio = ((u64::from(signal) * u64::from(gain(noise, gains) as u32)) >> shift) as u32;
        // The ratio has 12 bits after the point, and the result 6. Below 2 it is a quarter of the square.
        *result = if ratio < 2 << 12 { (ratio * ratio) >> 20 } else { (ratio >> 6) - (1 << 6) };
    }
}

/// The table starts with the gains for 0, 1 and 2. Each octave from there on has a parabola, in four entries.
fn gain(noise: u32, table: &[i16]) -> i16 {
    if noise <= 2 {
        return table[noise as usize];
    }
    let parabola = &table[4 * noise.ilog2() as usize - 2..][..3];
    let position = after_leading_one(noise, 10) as i32;
    let slope = ((i32::from(parabola[2]) * position) >> 5) + (i32::from(parabola[1]) << 5);
    parabola[0].wrapping_add((slope.wrapping_mul(position).wrapping_add(1 << 14) >> 15) as i16)
}

/// The next `bits` of a positive number.
fn after_leading_one(value: u32, bits: u32) -> u32 {
    value << value.leading_zeros() << 1 >> (32 - bits)
}

/// `scale` times the natural logarithm of each value, once that is shifted up by `bits`. `bulges` tells how far the
/// binary logarithm lies above a straight line, at 129 points of an octave. Fractions have 16 bits.
pub fn logarithm([bits, scale]: [u32; 2], values: &[u32], bulges: &[u16], results: &mut [i16]) {
    const LN_2: u64 = 45426;
    const HALF: u32 = 1 << 15;
    for (result, &value) in results.iter_mut().zip(values) {
        let value = (value << bits).max(1);
        let position = after_leading_one(value, 16) as i32;
        let [left, right] = [0, 1].map(|next| i32::from(bulges[(position >> 9) as usize + next]));
        let bulge = left + (((right - left) * (position & 511)) >> 16);
        let binary = (value.ilog2() << 16) + (position + bulge) as u32;
        let natural = ((LN_2 * u64::from(binary) + u64::from(HALF)) >> 16) as u32;
        *result = (scale.wrapping_mul(natural).wrapping_add(HALF) >> 16).min(i16::MAX as u32) as i16;
    }
}
