//! How far outputs are from the arrays that the user expects.

use crate::arrays::Array;
use anyhow::{Result, ensure};
use std::io::Write;
use tabwriter::TabWriter;
use tflite_aot_compiler::printable;
use tflite_aot_runtime::prelude::{Scalar, Simd};

/// The default tolerance of floats, as a share of the largest expected value.
const RELATIVE_TOLERANCE: f64 = 1e-4;

/// Integers stay integers, because `f64` cannot tell all of `i64` apart.
#[derive(Clone, Copy)]
enum Value {
    Integer(i128),
    Float(f64),
}

impl Value {
    fn distance(self, other: Self) -> f64 {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.abs_diff(b) as f64,
            (Self::Float(a), Self::Float(b)) if a == b || (a.is_nan() && b.is_nan()) => 0.0,
            (Self::Float(a), Self::Float(b)) if !(a - b).is_nan() => (a - b).abs(),
            _ => f64::INFINITY,
        }
    }

    fn text(self) -> String {
        match self {
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => format!("{value:.6e}"),
        }
    }
}

fn sign_extended(bits: u64, bytes: usize) -> i128 {
    let unused_bits = 128 - 8 * bytes;
    i128::from(bits) << unused_bits >> unused_bits
}

/// A complex number is two values.
fn values(array: &Array) -> impl Iterator<Item = Value> {
    let (kind, size) = if array.code == "c8" { ("f", "4") } else { array.code.split_at(1) };
    let size = size.parse().unwrap_or(1);
    array.data.chunks(size).map(move |bytes| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match (kind, size) {
            ("f", 2) => Value::Float(Scalar.decode_f16(bits as i32).into()),
            ("f", 4) => Value::Float(f32::from_bits(bits as u32).into()),
            ("f", _) => Value::Float(f64::from_bits(bits)),
            ("i", _) => Value::Integer(sign_extended(bits, size)),
            _ => Value::Integer(bits.into()),
        }
    })
}

pub fn reals(array: &Array) -> impl Iterator<Item = f64> {
    values(array).map(|value| match value {
        Value::Integer(value) => value as f64,
        Value::Float(value) => value,
    })
}

fn default_tolerance(expected: &Array) -> f64 {
    let magnitude = |value| if let Value::Float(value) = value { value.abs() } else { 0.0 };
    RELATIVE_TOLERANCE * values(expected).map(magnitude).filter(|value| value.is_finite()).fold(0.0, f64::max)
}

fn coordinates(array: &Array, index: usize) -> Vec<usize> {
    let element = if array.code == "c8" { index / 2 } else { index };
    let coordinate = |axis: usize| element / array.dims[axis + 1..].iter().product::<usize>() % array.dims[axis];
    (0..array.dims.len()).map(coordinate).collect()
}

fn rounded(error: f64) -> String {
    if error.fract() == 0.0 && error < 1e6 { error.to_string() } else { format!("{error:.2e}") }
}

/// One value of an output, beside the one that is expected.
struct Difference {
    index: usize,
    found: Value,
    wanted: Value,
    error: f64,
}

fn differences(output: &Array, expected: &Array) -> impl Iterator<Item = Difference> {
    let pairs = values(output).zip(values(expected)).enumerate();
    pairs.map(|(index, (found, wanted))| Difference { index, found, wanted, error: found.distance(wanted) })
}

/// Writes the output's row of the table, and tells whether it is within `tolerance`.
fn write_row(table: &mut impl Write, output: &Array, expected: &Array, tolerance: f64) -> Result<bool> {
    let worst = differences(output, expected).reduce(|worst, next| if next.error > worst.error { next } else { worst });
    let largest_error = worst.as_ref().map_or(0.0, |worst| worst.error);
    write!(table, "{}\t{}\t{}\t", printable(&output.name), rounded(largest_error), rounded(tolerance))?;
    let Some(worst) = worst.filter(|worst| worst.error > tolerance) else {
        writeln!(table, "ok")?;
        return Ok(true);
    };
    let wrong = differences(output, expected).filter(|difference| difference.error > tolerance).count();
    let all = values(output).count();
    let at = coordinates(output, worst.index);
    writeln!(table, "{wrong} of {all} differ; at {at:?} it is {}, not {}", worst.found.text(), worst.wanted.text())?;
    Ok(false)
}

/// Prints a row for each output, and fails if any is out of tolerance. The arrays agree in type and shape.
pub fn check(outputs: &[Array], expected: &[&Array], tolerance: Option<f64>) -> Result<()> {
    let mut table = TabWriter::new(std::io::stdout().lock());
    writeln!(table, "output\tlargest error\ttolerance\tresult")?;
    let mut differing = Vec::new();
    for (output, expected) in outputs.iter().zip(expected) {
        let tolerance = tolerance.unwrap_or_else(|| default_tolerance(expected));
        let passes = write_row(&mut table, output, expected, tolerance)?;
        if !passes {
            differing.push(format!("`{}`", printable(&output.name)));
        }
    }
    // The verdict comes first: it must reach the exit status even if nobody reads the table.
    let printed = table.flush();
    ensure!(differing.is_empty(), "not as expected: {}", differing.join(", "));
    Ok(printed?)
}
