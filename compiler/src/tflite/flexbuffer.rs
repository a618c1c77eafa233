//! The options of custom operators: a FlexBuffers map of numbers. The `flexbuffers` crate would triple the macro's
//! dependencies for this one shape of data.

// The types of values.
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const BOOL: u8 = 26;

/// The number or boolean stored under `key`.
pub fn number(bytes: &[u8], key: &str) -> Option<f64> {
    let unsigned = |at: usize, width: usize| {
        let field = bytes.get(at..at.checked_add(width)?).filter(|_| (1..=8).contains(&width))?;
        Some(field.iter().rev().fold(0_u64, |value, &byte| value << 8 | u64::from(byte)))
    };
    // Offsets point backwards.
    let follow = |at: usize, width: usize| at.checked_sub(unsigned(at, width)? as usize);
    let [.., root_type, root_width] = *bytes else { return None };
    let values = follow(bytes.len().checked_sub(2 + usize::from(root_width))?, root_width.into())?;
    let width = 1 << (root_type & 3);
    // Before the values lie the offset of the keys, their width and their number. After them lie their types.
    let header = values.checked_sub(3 * width).filter(|_| root_type >> 2 == MAP)?;
    let keys = follow(header, width)?;
    let key_width = unsigned(header + width, width)?.min(8) as usize;
    let len = (unsigned(header + 2 * width, width)? as usize).min(bytes.len());
    let is_key = |at: usize| bytes[at..].strip_prefix(key.as_bytes()).is_some_and(|rest| rest.starts_with(&[0]));
    let entry = (0..len).find(|entry| follow(keys + entry * key_width, key_width).is_some_and(is_key))?;
    let value = unsigned(values + entry * width, width)?;
    match (bytes.get(values + len * width + entry)? >> 2, width) {
        (INT, _) => Some(((value << (64 - 8 * width)) as i64 >> (64 - 8 * width)) as f64),
        (UINT | BOOL, _) => Some(value as f64),
        (FLOAT, 4) => Some(f32::from_bits(value as u32).into()),
        (FLOAT, 8) => Some(f64::from_bits(value)),
        _ => None,
    }
}
