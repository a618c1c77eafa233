//! TensorFlow's own operators, which a conversion with SELECT_TF_OPS leaves in a file.
//!
//! Most are a builtin under another name, and are only listed in the table. These are the rest.

pub mod colour;
pub mod indexing;
pub mod math;
pub mod sliding;
pub mod suppression;

use super::prelude::*;

/// An input of type f16 or f32.
fn floats(call: &Call, input: usize) -> Result<View> {
    let view = call.input(input)?.view;
    ensure!(matches!(view.dtype, DType::F16 | DType::F32), "operands of type {} are not supported", view.dtype);
    Ok(view)
}

/// Whether the channels follow the batch, in place of coming last.
fn has_channels_first(call: &Call) -> Result<bool> {
    match call.operator.attributes()?.text("data_format").unwrap_or("NHWC") {
        "NHWC" | "NDHWC" => Ok(false),
        "NCHW" | "NCDHW" => Ok(true),
        _ => bail!("its data format is not supported"),
    }
}
