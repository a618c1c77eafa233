use bytemuck::pod_read_unaligned;
use std::fmt;
use std::hash::{Hash, Hasher};

/// The type of an element in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum DType {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    F16,
    F32,
    F64,
}

/// The type that an element has while it is computed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::I64 | Self::F64)
    }

    pub fn dtype(self) -> DType {
        match self {
            Self::I32 => DType::I32,
            Self::I64 => DType::I64,
            Self::F32 => DType::F32,
            Self::F64 => DType::F64,
        }
    }
}

impl DType {
    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// What a load gives. `F16` loads as its bits.
    pub(crate) fn lane(self) -> Lane {
        match self {
            Self::F32 => Lane::F32,
            Self::F64 => Lane::F64,
            Self::U32 | Self::I64 => Lane::I64,
            _ => Lane::I32,
        }
    }

    pub(crate) fn range(self) -> (i64, i64) {
        match self {
            Self::Bool => (0, 1),
            Self::I8 | Self::I16 | Self::I32 => (-1 << (8 * self.size() - 1), (1 << (8 * self.size() - 1)) - 1),
            Self::U8 | Self::U16 | Self::U32 | Self::F16 => (0, (1 << (8 * self.size())) - 1),
            Self::I64 | Self::F32 | Self::F64 => (i64::MIN, i64::MAX),
        }
    }

    /// Whether `data` has an element at `index`.
    pub(crate) fn holds(self, data: &[u8], index: isize) -> bool {
        index >= 0 && (index as usize) < data.len() / self.size()
    }

    pub(crate) fn read(self, data: &[u8], index: usize) -> Number {
        let bytes = &data[index * self.size()..][..self.size()];
        match self {
            Self::Bool => Number::I32((bytes[0] != 0).into()),
            Self::U8 => Number::I32(bytes[0].into()),
            Self::I8 => Number::I32((bytes[0] as i8).into()),
            Self::I16 => Number::I32(pod_read_unaligned::<i16>(bytes).into()),
            Self::U16 | Self::F16 => Number::I32(pod_read_unaligned::<u16>(bytes).into()),
            Self::I32 => Number::I32(pod_read_unaligned(bytes)),
            Self::U32 => Number::I64(pod_read_unaligned::<u32>(bytes).into()),
            Self::I64 => Number::I64(pod_read_unaligned(bytes)),
            Self::F32 => Number::F32(pod_read_unaligned(bytes)),
            Self::F64 => Number::F64(pod_read_unaligned(bytes)),
        }
    }

    pub(crate) fn write(self, data: &mut [u8], index: usize, value: Number) {
        data[index * self.size()..][..self.size()].copy_from_slice(&value.bits().to_le_bytes()[..self.size()]);
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The value of one lane. Two are equal if their bits are.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
}

impl Number {
    pub fn of_int(lane: Lane, value: i64) -> Self {
        match lane {
            Lane::I32 => Self::I32(value as i32),
            Lane::I64 => Self::I64(value),
            Lane::F32 => Self::F32(value as f32),
            Lane::F64 => Self::F64(value as f64),
        }
    }

    pub fn of_float(lane: Lane, value: f64) -> Self {
        match lane {
            Lane::I32 => Self::I32(value as i32),
            Lane::I64 => Self::I64(value as i64),
            Lane::F32 => Self::F32(value as f32),
            Lane::F64 => Self::F64(value),
        }
    }

    pub fn lane(self) -> Lane {
        match self {
            Self::I32(_) => Lane::I32,
            Self::I64(_) => Lane::I64,
            Self::F32(_) => Lane::F32,
            Self::F64(_) => Lane::F64,
        }
    }

    pub fn int(self) -> i64 {
        match self {
            Self::I32(value) => value.into(),
            Self::I64(value) => value,
            Self::F32(value) => value as i64,
            Self::F64(value) => value as i64,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::F32(value) => value.into(),
            Self::F64(value) => value,
            _ => self.int() as f64,
        }
    }

    fn bits(self) -> u64 {
        match self {
            Self::F32(value) => value.to_bits().into(),
            Self::F64(value) => value.to_bits(),
            _ => self.int() as u64,
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.lane() == other.lane() && self.bits() == other.bits()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}
