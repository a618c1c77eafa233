//! The options of custom operators: a FlexBuffers map of numbers, or two strings. The `flexbuffers` crate would triple
//! the macro's dependencies for these two shapes of data.

// The types of values.
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const BOOL: u8 = 26;

fn unsigned(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    let field = bytes.get(at..at.checked_add(width)?).filter(|_| (1..=8).contains(&width))?;
    Some(field.iter().rev().fold(0_u64, |value, &byte| value << 8 | u64::from(byte)))
}

/// Offsets point backwards.
fn follow(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    at.checked_sub(unsigned(bytes, at, width)? as usize)
}

/// Where the values of the root start, and their width, if it has type `kind`.
fn root(bytes: &[u8], kind: u8) -> Option<(usize, usize)> {
    let [.., root_type, root_width] = *bytes else { return None };
    let values = follow(bytes, bytes.len().checked_sub(2 + usize::from(root_width))?, root_width.into())?;
    (root_type >> 2 == kind).then_some((values, 1 << (root_type & 3)))
}

/// The second of a vector of two strings.
pub fn second_string(bytes: &[u8]) -> Option<&[u8]> {
    let (values, width) = root(bytes, VECTOR)?;
    let start = follow(bytes, values + width, width)?;
    // The type after the values tells the width of the length, which lies before the string.
    let len_width = 1 << (bytes.get(values + 2 * width + 1)? & 3);
    bytes[start..].get(..unsigned(bytes, start.checked_sub(len_width)?, len_width)? as usize)
}

/// The number or boolean stored under `key`.
pub fn number(bytes: &[u8], key: &str) -> Option<f64> {
    let unsigned = |at: usize, width: usize| unsigned(bytes, at, width);
    let follow = |at: usize, width: usize| follow(bytes, at, width);
    let (values, width) = root(bytes, MAP)?;
    // Before the values lie the offset of the keys, their width and their number. After them lie their types.
    let header = values.checked_sub(3 * width)?;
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
