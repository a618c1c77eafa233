//! The attributes of a Flex operator: a TensorFlow `NodeDef`, as a protocol buffer. A crate for either format would
//! outweigh the macro's other dependencies.

use super::{Opcode, Operator, flexbuffer};
use crate::error::Result;
use crate::limits::RANK;

// The numbers of fields: of the node, of an entry of its map, and of a value or a list of values.
const ATTRIBUTE: u64 = 5;
const KEY: u64 = 1;
const VALUE: u64 = 2;
const LIST: u64 = 1;
const TEXT: u64 = 2;
const INT: u64 = 3;
const FLOAT: u64 = 4;
const BOOL: u64 = 5;

#[derive(Clone, Copy)]
enum Field<'a> {
    Int(u64),
    Bytes(&'a [u8]),
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..len)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

/// The fields of a message, each with its number.
fn fields(mut message: &[u8]) -> Option<Vec<(u64, Field<'_>)>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let tag = take_varint(&mut message)?;
        let len = match tag & 7 {
            0 => {
                fields.push((tag >> 3, Field::Int(take_varint(&mut message)?)));
                continue;
            }
            1 => 8,
            2 => usize::try_from(take_varint(&mut message)?).ok()?,
            5 => 4,
            _ => return None,
        };
        fields.push((tag >> 3, Field::Bytes(message.split_off(..len)?)));
    }
    Some(fields)
}

/// The fields with `number` that hold bytes.
fn parts(message: &[u8], number: u64) -> Option<Vec<&[u8]>> {
    let part = |(own, field)| if let (true, Field::Bytes(bytes)) = (own == number, field) { Some(bytes) } else { None };
    Some(fields(message)?.into_iter().filter_map(part).collect())
}

/// Each name with its value, which is a message.
pub struct Attributes<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> Operator<'a> {
    pub fn is_flex(&self) -> bool {
        matches!(self.opcode, Opcode::Custom(name) if name.starts_with("Flex"))
    }

    pub fn attributes(&self) -> Result<Attributes<'a>> {
        let entry = |entry| Some((*parts(entry, KEY)?.first()?, parts(entry, VALUE)?.pop().unwrap_or_default()));
        let entries =
            || parts(flexbuffer::second_string(self.custom_options)?, ATTRIBUTE)?.into_iter().map(entry).collect();
        let entries = if self.custom_options.is_empty() { Some(Vec::new()) } else { entries() };
        entries.map(Attributes).ok_or_else(|| error!("its attributes are damaged"))
    }
}

impl<'a> Attributes<'a> {
    fn value(&self, name: &str) -> Option<&'a [u8]> {
        self.0.iter().find(|(key, _)| *key == name.as_bytes()).map(|&(_, value)| value)
    }

    /// An integer, a float or a boolean.
    pub fn number(&self, name: &str) -> Option<f64> {
        match *fields(self.value(name)?)?.first()? {
            (INT | BOOL, Field::Int(value)) => Some(value as i64 as f64),
            (FLOAT, Field::Bytes(bytes)) => Some(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            _ => None,
        }
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.number(name).map(|number| number != 0.0)
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(parts(self.value(name)?, TEXT)?.pop()?).ok()
    }

    /// It is empty if it is absent.
    pub fn ints(&self, name: &str) -> Result<Vec<i64>> {
        let read = |value| {
            let mut ints = Vec::new();
            for (_, field) in fields(parts(value, LIST)?.pop()?)?.into_iter().filter(|(number, _)| *number == INT) {
                match field {
                    Field::Int(int) => ints.push(int as i64),
                    Field::Bytes(mut packed) => {
                        while !packed.is_empty() {
                            ints.push(take_varint(&mut packed)? as i64);
                        }
                    }
                }
            }
            (ints.len() <= 2 * RANK).then_some(ints)
        };
        self.value(name)
            .map_or(Some(Vec::new()), read)
            .ok_or_else(|| error!("its attribute `{name}` is no list of integers"))
    }

    /// What stands for the option `field` of the builtin that does the same.
    pub(super) fn option(&self, field: &str) -> Option<f64> {
        match field {
            "adjoint_x" => self.number("adj_x").or(self.number("transpose_a")),
            "adjoint_y" => self.number("adj_y").or(self.number("transpose_b")),
            "alpha" => self.number(field).or(Some(0.2)),
            "beta" => Some(1.0),
            _ => self.number(field),
        }
    }
}
