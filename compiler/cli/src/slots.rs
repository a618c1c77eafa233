//! The inputs and outputs of a generated method, as code that calls it sees them.

use tflite_aot_compiler::{DType, Slot};

pub fn elements_of(slot: &Slot) -> usize {
    slot.dims.iter().product()
}

pub fn bytes_of(slot: &Slot) -> usize {
    elements_of(slot) * slot.dtype.size()
}

pub fn is_float(slot: &Slot) -> bool {
    matches!(slot.dtype, DType::F16 | DType::F32 | DType::F64)
}

pub fn element_type(slot: &Slot) -> String {
    if slot.dtype == DType::F16 { "F16".to_owned() } else { slot.dtype.to_string() }
}

/// An expression for each slot within `variable`, which is a struct only if there are several.
pub fn members(variable: &str, slots: &[Slot]) -> impl Iterator<Item = String> {
    slots
        .iter()
        .map(move |slot| if slots.len() == 1 { variable.to_owned() } else { format!("{variable}.{}", slot.field) })
}
