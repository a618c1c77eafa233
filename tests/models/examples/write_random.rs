//! Writes a harsh random graph and its inputs, for `scripts/compare_random.py`.
//!
//! With a draw, it writes the model that LiteRT runs in that draw.

use std::{env, error::Error, fs};
use test_models::random::{Size, harsh_case};

const USAGE: &str = "usage: write_random small|large SEED STEM [DRAW]";

fn main() -> Result<(), Box<dyn Error>> {
    let [_, size, seed, stem, draw @ ..] = &Vec::from_iter(env::args())[..] else { return Err(USAGE.into()) };
    let size = match size.as_str() {
        "small" => Size::Small,
        "large" => Size::Large,
        _ => return Err(USAGE.into()),
    };
    let case = harsh_case(seed.parse()?, size);
    let model = match draw {
        [] => &case.model,
        [draw] => &case.reference(draw.parse()?),
        _ => return Err(USAGE.into()),
    };
    fs::write(format!("{stem}.tflite"), model)?;
    fs::write(format!("{stem}.inputs"), &case.inputs)?;
    Ok(())
}
