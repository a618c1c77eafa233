//! The error of the float functions at every SIMD level, against `f64` arithmetic.

use tflite_aot_runtime::prelude::{Float, Level, Scalar, Simd, dispatch};

#[derive(Clone, Copy, Debug)]
enum Function {
    Exp,
    ExpMinusOne,
    ReciprocalSqrt,
    Log,
    Sin,
    Cos,
    Tanh,
    Sigmoid,
    GateTanh,
    GateSigmoid,
    FractionalPowerOfTwo,
    NormalCdf,
    ToThe(f32),
    PowerOf(f32),
}

impl Function {
    fn exact(self, x: f64) -> f64 {
        match self {
            Self::Exp => x.exp(),
            Self::ExpMinusOne => x.exp_m1(),
            Self::ReciprocalSqrt => 1.0 / x.sqrt(),
            Self::Log => x.ln(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tanh | Self::GateTanh => x.tanh(),
            Self::Sigmoid | Self::GateSigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::FractionalPowerOfTwo => (-x.abs()).exp2(),
            Self::ToThe(exponent) => x.powf(exponent.into()),
            Self::PowerOf(base) => f64::from(base).powf(x),
            Self::NormalCdf => libm::erfc(-x / 2_f64.sqrt()) / 2.0,
        }
    }
}

#[inline(always)]
fn apply<S: Simd>(simd: S, function: Function, values: &mut [f32]) {
    for chunk in values.chunks_mut(S::LANES) {
        let bytes = bytemuck::cast_slice_mut(chunk);
        let x = simd.with_bits(simd.load_bytes(bytes));
        let y = match function {
            Function::Exp => simd.exp(x),
            Function::ExpMinusOne => simd.exp_minus_one(x),
            Function::ReciprocalSqrt => simd.reciprocal_sqrt(x),
            Function::Log => simd.log(x),
            Function::Sin => simd.sin(x),
            Function::Cos => simd.cos(x),
            Function::Tanh => simd.tanh(x),
            Function::Sigmoid => simd.sigmoid(x),
            Function::GateTanh => simd.gate_tanh(x),
            Function::GateSigmoid => simd.gate_sigmoid(x),
            Function::FractionalPowerOfTwo => simd.fractional_power_of_two(simd.negate(simd.abs(x))),
            Function::ToThe(exponent) => simd.pow(x, simd.float(exponent)),
            Function::PowerOf(base) => simd.pow(simd.float(base), x),
            Function::NormalCdf => simd.normal_cdf(x),
        };
        simd.store_bytes(simd.bits(y), bytes);
    }
}

fn results(function: Function, lanes: usize, arguments: &[f32]) -> Vec<f32> {
    let mut results = arguments.to_vec();
    let values = &mut results[..];
    match lanes {
        1 => apply(Scalar, function, values),
        _ => dispatch!(Level::up_to(lanes), apply(function, values)),
    }
    results
}

/// Bit patterns from all over the type, a dense grid where the functions bend, and the special values.
fn arguments() -> Vec<f32> {
    let special = [
        0.0,
        f32::from_bits(1),
        f32::MIN_POSITIVE.next_down(),
        f32::MIN_POSITIVE,
        1.0,
        88.72,
        88.73,
        103.9,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    let (patterns, grid) = ((0..u32::MAX).step_by(65_521), (-40_000..40_000).map(|step| step as f32 / 3_999.0));
    patterns.map(f32::from_bits).chain(grid).chain(special).chain(special.map(|x| -x)).collect()
}

/// The distance from `x` to the next `f32` away from zero.
fn ulp(x: f32) -> f64 {
    f64::from(x.abs().next_up() - x.abs())
}

/// Finite results may be off by `ulps` units in the last place, or by `absolute`. Others must be exact.
fn sweep(function: Function, ulps: f64, absolute: f64) {
    let arguments = arguments();
    for lanes in [1, 4, 8, 16] {
        for (&x, y) in arguments.iter().zip(results(function, lanes, &arguments)) {
            let exact = function.exact(x.into());
            let (nearest, error) = (exact as f32, (f64::from(y) - exact).abs());
            let is_right = match nearest {
                _ if nearest.is_nan() => y.is_nan(),
                _ if nearest.is_infinite() => y == nearest,
                _ => error <= absolute.max(ulps * ulp(nearest)),
            };
            assert!(
                is_right,
                "{function:?}({x:e}) on {lanes} lanes is {y:e}: {:.1} ULP from {exact:e}",
                error / ulp(nearest)
            );
        }
    }
}

#[test]
fn exp() {
    sweep(Function::Exp, 2.0, 0.0);
}

#[test]
fn exp_minus_one() {
    sweep(Function::ExpMinusOne, 4.0, 0.0);
}

#[test]
fn reciprocal_sqrt() {
    sweep(Function::ReciprocalSqrt, 1.5, 0.0);
}

#[test]
fn fractional_power_of_two() {
    sweep(Function::FractionalPowerOfTwo, 3.0, f32::MIN_POSITIVE.into());
}

#[test]
fn normal_cdf() {
    sweep(Function::NormalCdf, 0.0, 4e-7);
    // The tail keeps its first digits as far as -6.
    sweep(Function::NormalCdf, 70_000.0, 1e-11);
}

#[test]
fn pow() {
    for function in [Function::ToThe(5.0), Function::ToThe(-0.7), Function::PowerOf(10_000.0), Function::PowerOf(1.0)] {
        sweep(function, 1.0, 0.0);
    }
    assert_eq!(results(Function::PowerOf(3.0), 16, &[0.0, 2.0, 15.0]), [1.0, 9.0, 14_348_907.0]);
}

#[test]
fn log() {
    sweep(Function::Log, 4.0, 0.0);
}

#[test]
fn sin_and_cos() {
    // Next to a zero far from the origin, the last bits of π show.
    sweep(Function::Sin, 2.0, 1e-10);
    sweep(Function::Cos, 2.0, 1e-10);
}

#[test]
fn tanh() {
    sweep(Function::Tanh, 7.0, 0.0);
}

#[test]
fn sigmoid() {
    // Subnormal results may be flushed to zero.
    sweep(Function::Sigmoid, 4.0, f32::MIN_POSITIVE.into());
}

#[test]
fn limits_are_reached_exactly() {
    for lanes in [1, 4, 8, 16] {
        for (function, ends) in
            [(Function::Tanh, [-1.0, 1.0]), (Function::Sigmoid, [0.0, 1.0]), (Function::NormalCdf, [0.0, 1.0])]
        {
            assert_eq!(results(function, lanes, &[-100.0, 100.0]), ends, "{function:?} on {lanes} lanes");
        }
    }
}

#[test]
fn recurrent_gates() {
    sweep(Function::GateTanh, 7.0, 0.0);
    sweep(Function::GateSigmoid, 0.0, 3e-7);
    // A closed gate must not let a large value through.
    sweep(Function::GateSigmoid, 100.0, f32::MIN_POSITIVE.into());
}

#[test]
fn gates_stay_within_their_ranges() {
    let near_one = Vec::from_iter((7.9_f32.to_bits()..8.13_f32.to_bits()).map(f32::from_bits));
    for lanes in [1, 4, 8, 16] {
        assert!(results(Function::GateTanh, lanes, &near_one).iter().all(|&y| y <= 1.0));
        let gates = results(Function::GateSigmoid, lanes, &arguments());
        assert!(gates.iter().all(|y| y.is_nan() || (0.0..=1.0).contains(y)));
    }
}
