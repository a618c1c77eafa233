//! The operations of element-wise formulas. Each is one method of the runtime, which both generated code and
//! constant folding call.

use super::{Lane, Number};
use tflite_aot_runtime::prelude::{Fixed, Float, Scalar, Simd};

macro_rules! ops {
    ($($op:ident = $method:ident($($operand:ident: $lane:ident),*) -> $result:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($op),*
        }

        impl Op {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$op),*];

            pub fn method(self) -> &'static str {
                match self {
                    $(Self::$op => stringify!($method)),*
                }
            }

            pub fn operands(self) -> &'static [Lane] {
                match self {
                    $(Self::$op => &[$(Lane::$lane),*]),*
                }
            }

            pub fn result(self) -> Lane {
                match self {
                    $(Self::$op => Lane::$result),*
                }
            }

            /// `None` if the operands have the wrong types.
            pub fn evaluate(self, operands: &[Number]) -> Option<Number> {
                match (self, operands) {
                    $((Self::$op, &[$(Number::$lane($operand)),*]) => Some(Number::$result(Scalar.$method($($operand),*))),)*
                    _ => None,
                }
            }
        }
    };
}

ops! {
    Add = add(a: F32, b: F32) -> F32;
    Sub = sub(a: F32, b: F32) -> F32;
    Mul = mul(a: F32, b: F32) -> F32;
    Div = div(a: F32, b: F32) -> F32;
    Rem = rem(a: F32, b: F32) -> F32;
    MulAdd = mul_add(a: F32, b: F32, c: F32) -> F32;
    Min = min(a: F32, b: F32) -> F32;
    Max = max(a: F32, b: F32) -> F32;
    Negate = negate(a: F32) -> F32;
    Abs = abs(a: F32) -> F32;
    Sqrt = sqrt(a: F32) -> F32;
    ReciprocalSqrt = reciprocal_sqrt(a: F32) -> F32;
    Floor = floor(a: F32) -> F32;
    Round = round(a: F32) -> F32;
    RoundTiesEven = round_ties_even(a: F32) -> F32;
    Exp = exp(a: F32) -> F32;
    FractionalPowerOfTwo = fractional_power_of_two(a: F32) -> F32;
    ExpMinusOne = exp_minus_one(a: F32) -> F32;
    Log = log(a: F32) -> F32;
    Tanh = tanh(a: F32) -> F32;
    Sigmoid = sigmoid(a: F32) -> F32;
    GateTanh = gate_tanh(a: F32) -> F32;
    GateSigmoid = gate_sigmoid(a: F32) -> F32;
    NormalCdf = normal_cdf(a: F32) -> F32;
    Sin = sin(a: F32) -> F32;
    Cos = cos(a: F32) -> F32;
    Pow = pow(a: F32, b: F32) -> F32;
    Atan2 = atan2(a: F32, b: F32) -> F32;
    Less = less(a: F32, b: F32) -> I32;
    LessEqual = less_equal(a: F32, b: F32) -> I32;
    Equal = equal(a: F32, b: F32) -> I32;
    Select = select(c: I32, a: F32, b: F32) -> F32;

    AddI32 = add_i32(a: I32, b: I32) -> I32;
    SubI32 = sub_i32(a: I32, b: I32) -> I32;
    MulI32 = mul_i32(a: I32, b: I32) -> I32;
    DivI32 = div_i32(a: I32, b: I32) -> I32;
    RemI32 = rem_i32(a: I32, b: I32) -> I32;
    MinI32 = min_i32(a: I32, b: I32) -> I32;
    MaxI32 = max_i32(a: I32, b: I32) -> I32;
    And = and(a: I32, b: I32) -> I32;
    Or = or(a: I32, b: I32) -> I32;
    Xor = xor(a: I32, b: I32) -> I32;
    ShiftLeft = shift_left(a: I32, b: I32) -> I32;
    ShiftRight = shift_right(a: I32, b: I32) -> I32;
    LessI32 = less_i32(a: I32, b: I32) -> I32;
    EqualI32 = equal_i32(a: I32, b: I32) -> I32;
    SelectI32 = select_i32(c: I32, a: I32, b: I32) -> I32;
    LeadingZeros = leading_zeros(a: I32) -> I32;

    MulHigh = mul_high(a: I32, b: I32) -> I32;
    MulQ31 = mul_q31(a: I32, b: I32) -> I32;
    RoundingShift = rounding_shift(a: I32, b: I32) -> I32;
    ScaleByF64 = scale_by_f64(a: I32, high: I32, low: I32) -> I32;
    ReciprocalOfOnePlus = reciprocal_of_one_plus(a: I32) -> I32;

    LogQ12 = log_q12(a: I32) -> I32;
    SigmoidQ3 = sigmoid_q3(a: I32) -> I32;
    TanhQ = tanh_q(a: I32, integer_bits: I32) -> I32;
    InverseSqrtMultiplier = inverse_sqrt_multiplier(a: I32) -> I32;
    InverseSqrtShift = inverse_sqrt_shift(a: I32) -> I32;

    AddI64 = add_i64(a: I64, b: I64) -> I64;
    SubI64 = sub_i64(a: I64, b: I64) -> I64;
    MulI64 = mul_i64(a: I64, b: I64) -> I64;
    DivI64 = div_i64(a: I64, b: I64) -> I64;
    RemI64 = rem_i64(a: I64, b: I64) -> I64;
    MinI64 = min_i64(a: I64, b: I64) -> I64;
    MaxI64 = max_i64(a: I64, b: I64) -> I64;
    AndI64 = and_i64(a: I64, b: I64) -> I64;
    XorI64 = xor_i64(a: I64, b: I64) -> I64;
    ShiftLeftI64 = shift_left_i64(a: I64, b: I64) -> I64;
    ShiftRightI64 = shift_right_i64(a: I64, b: I64) -> I64;
    LessI64 = less_i64(a: I64, b: I64) -> I32;
    EqualI64 = equal_i64(a: I64, b: I64) -> I32;
    SelectI64 = select_i64(c: I32, a: I64, b: I64) -> I64;

    AddF64 = add_f64(a: F64, b: F64) -> F64;
    SubF64 = sub_f64(a: F64, b: F64) -> F64;
    MulF64 = mul_f64(a: F64, b: F64) -> F64;
    DivF64 = div_f64(a: F64, b: F64) -> F64;
    MinF64 = min_f64(a: F64, b: F64) -> F64;
    MaxF64 = max_f64(a: F64, b: F64) -> F64;
    RoundF64 = round_f64(a: F64) -> F64;
    Atan2F64 = atan2_f64(a: F64, b: F64) -> F64;
    LessF64 = less_f64(a: F64, b: F64) -> I32;
    LessEqualF64 = less_equal_f64(a: F64, b: F64) -> I32;
    EqualF64 = equal_f64(a: F64, b: F64) -> I32;
    SelectF64 = select_f64(c: I32, a: F64, b: F64) -> F64;

    Truncate = truncate(a: F32) -> I32;
    TruncateToByte = truncate_to_byte(a: F32) -> I32;
    RoundToInt = round_to_int(a: F32) -> I32;
    ToFloat = to_float(a: I32) -> F32;
    DecodeF16 = decode_f16(a: I32) -> F32;
    EncodeF16 = encode_f16(a: F32) -> I32;
    I32ToI64 = i32_to_i64(a: I32) -> I64;
    I64ToI32 = i64_to_i32(a: I64) -> I32;
    I64ToF32 = i64_to_f32(a: I64) -> F32;
    I64ToF64 = i64_to_f64(a: I64) -> F64;
    F32ToF64 = f32_to_f64(a: F32) -> F64;
    F64ToF32 = f64_to_f32(a: F64) -> F32;
    F64ToI64 = f64_to_i64(a: F64) -> I64;
}

/// One operation for each of `I32`, `I64`, `F32` and `F64`.
pub type Family = [Op; 4];

impl Op {
    pub const ADD: Family = [Self::AddI32, Self::AddI64, Self::Add, Self::AddF64];
    pub const SUB: Family = [Self::SubI32, Self::SubI64, Self::Sub, Self::SubF64];
    pub const MUL: Family = [Self::MulI32, Self::MulI64, Self::Mul, Self::MulF64];
    pub const DIV: Family = [Self::DivI32, Self::DivI64, Self::Div, Self::DivF64];
    pub const MIN: Family = [Self::MinI32, Self::MinI64, Self::Min, Self::MinF64];
    pub const MAX: Family = [Self::MaxI32, Self::MaxI64, Self::Max, Self::MaxF64];

    pub fn of(family: Family, lane: Lane) -> Self {
        family[lane as usize]
    }

    pub fn is_wide(self) -> bool {
        self.result().is_wide() || self.operands().iter().any(|lane| lane.is_wide())
    }

    /// The right operand that leaves the left one unchanged.
    pub fn identity(self) -> Option<Number> {
        let value = match self {
            _ if Self::ADD.contains(&self) || Self::SUB.contains(&self) => 0.0,
            _ if Self::MUL.contains(&self) || Self::DIV.contains(&self) => 1.0,
            _ if Self::MIN.contains(&self) => f64::INFINITY,
            _ if Self::MAX.contains(&self) => f64::NEG_INFINITY,
            Self::ShiftLeft | Self::ShiftRight | Self::RoundingShift | Self::Xor | Self::Or => 0.0,
            _ => return None,
        };
        Some(Number::of_float(self.result(), value))
    }

    pub fn commutes(self) -> bool {
        Self::ADD.contains(&self) || Self::MUL.contains(&self)
    }

    /// The values that an integer result can take, given those of the operands.
    pub fn range(self, operands: &[(i64, i64)]) -> (i64, i64) {
        let whole = self.result().dtype().range();
        let corners = |function: fn(i128, i128) -> i128| {
            let a = operands[0];
            let b = operands[1];
            let values = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| function(a.into(), b.into()));
            let (low, high) = values.iter().fold((i128::MAX, i128::MIN), |(low, high), &v| (low.min(v), high.max(v)));
            if low < whole.0.into() || high > whole.1.into() { whole } else { (low as i64, high as i64) }
        };
        let is_count = || operands[1].0 >= 0 && operands[1].1 < 8 * self.result().dtype().size() as i64;
        match self {
            Self::AddI32 | Self::AddI64 => corners(|a, b| a + b),
            Self::SubI32 | Self::SubI64 => corners(|a, b| a - b),
            Self::MulI32 | Self::MulI64 => corners(|a, b| a * b),
            Self::DivI32 | Self::DivI64 if operands[1].0 > 0 => corners(|a, b| a / b),
            Self::MinI32 | Self::MinI64 => corners(i128::min),
            Self::MaxI32 | Self::MaxI64 => corners(i128::max),
            Self::MulHigh => corners(|a, b| (a * b) >> 32),
            Self::MulQ31 => corners(|a, b| (a * b + (1 << 30)) >> 31),
            Self::ShiftLeft | Self::ShiftLeftI64 if is_count() => corners(|a, b| a << b),
            Self::ShiftRight | Self::ShiftRightI64 if is_count() => corners(|a, b| a >> b),
            Self::RoundingShift if is_count() => corners(|a, b| a.signum() * ((a.abs() + (1 << b >> 1)) >> b)),
            Self::And | Self::AndI64 if operands[1].0 >= 0 => (0, operands[1].1),
            Self::Or | Self::Xor if operands.iter().all(|range| range.0 >= 0 && range.1 <= 1) => (0, 1),
            Self::SelectI32 | Self::SelectI64 => (operands[1].0.min(operands[2].0), operands[1].1.max(operands[2].1)),
            Self::I32ToI64 | Self::I64ToI32 if operands[0].0 >= whole.0 && operands[0].1 <= whole.1 => operands[0],
            Self::Less | Self::LessEqual | Self::Equal | Self::LessI32 | Self::EqualI32 => (0, 1),
            Self::LessI64 | Self::EqualI64 | Self::LessF64 | Self::LessEqualF64 | Self::EqualF64 => (0, 1),
            Self::ScaleByF64 => (-1 << 30, 1 << 30),
            Self::LeadingZeros => (0, 32),
            Self::SigmoidQ3 => (0, 32767),
            Self::TanhQ => (-32767, 32767),
            Self::EncodeF16 => (0, 65535),
            _ => whole,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Number, Op};
    use crate::ir::for_each_index;

    const INTEGERS: [i64; 12] = [0, 1, -1, 2, 31, 32, -32768, 32767, 1 << 30, (1 << 31) - 1, -1 << 31, i64::MIN];
    const FLOATS: [f64; 12] =
        [0.0, -0.0, 1.0, -1.0, 1e-45, 3e38, -3e38, 3e9, -3e9, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

    /// Checks of indices are left out where the range allows, so it must hold.
    #[test]
    fn extreme_operands_neither_panic_nor_leave_the_range() {
        // The lowering gives these 16-bit numbers.
        for op in Op::ALL.iter().filter(|op| !matches!(op, Op::SigmoidQ3 | Op::TanhQ)) {
            for_each_index(&vec![12; op.operands().len()], |choices| {
                let operands =
                    Vec::from_iter(op.operands().iter().zip(choices).map(|(&lane, &choice)| match lane.is_float() {
                        true => Number::of_float(lane, FLOATS[choice]),
                        false => Number::of_int(lane, INTEGERS[choice]),
                    }));
                assert_within_range(*op, &operands);
                Some(())
            });
        }
        for x in (-32768..32768).map(Number::I32) {
            assert_within_range(Op::SigmoidQ3, &[x]);
            (0..=6).for_each(|bits| assert_within_range(Op::TanhQ, &[x, Number::I32(bits)]));
        }
    }

    fn assert_within_range(op: Op, operands: &[Number]) {
        let result = op.evaluate(operands).unwrap().int();
        let (low, high) = op.range(&Vec::from_iter(operands.iter().map(|operand| (operand.int(), operand.int()))));
        assert!((low..=high).contains(&result), "{op:?} of {operands:?} is {result}, outside {low}..={high}");
    }
}
