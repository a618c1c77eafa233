//! A tensor of the file: its type, its shape, its quantisation and its data.

use super::slots::{blockwise, quantization, tensor};
use super::sparse;
use super::table::Table;
use crate::error::{Result, printable};
use crate::ir::DType;
use crate::limits::{self, Budget, Cost};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TensorType {
    Plain(DType),
    /// Two to a byte, the low half first.
    Int4,
    UInt4,
    /// Four to a byte, the lowest bits first.
    Int2,
    /// It is kept in an `f32`.
    BFloat16,
    /// It is kept in an `i64`. Only the filter banks of audio front ends compute on it.
    UInt64,
    Complex64,
    Resource,
    /// A TensorList.
    Variant,
    Unsupported(&'static str),
}

impl TensorType {
    fn of(code: u8) -> Self {
        use DType::*;
        match code {
            0 => Self::Plain(F32),
            1 => Self::Plain(F16),
            2 => Self::Plain(I32),
            3 => Self::Plain(U8),
            4 => Self::Plain(I64),
            5 => Self::Unsupported("string"),
            6 => Self::Plain(Bool),
            7 => Self::Plain(I16),
            8 => Self::Complex64,
            9 => Self::Plain(I8),
            10 => Self::Plain(F64),
            11 => Self::Unsupported("complex128"),
            12 => Self::UInt64,
            13 => Self::Resource,
            14 => Self::Variant,
            15 => Self::Plain(U32),
            16 => Self::Plain(U16),
            17 => Self::Int4,
            18 => Self::BFloat16,
            19 => Self::Int2,
            20 => Self::UInt4,
            21 | 22 => Self::Unsupported("float8"),
            _ => Self::Unsupported("unknown"),
        }
    }

    /// The bits of an element, if the file packs several into a byte.
    pub fn packed_bits(self) -> Option<u32> {
        match self {
            Self::Int4 | Self::UInt4 => Some(4),
            Self::Int2 => Some(2),
            _ => None,
        }
    }
}

/// One scale and zero point, or one of each for every position along `axis`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    pub scales: Vec<f32>,
    pub zero_points: Vec<i32>,
    pub axis: usize,
}

/// Scales for each `size` neighbours along the last axis.
pub struct Blocks {
    pub size: usize,
    /// The index of the tensor that holds them.
    pub scales: usize,
}

pub struct Tensor<'a> {
    pub name: &'a str,
    pub kind: TensorType,
    /// As the converter stored it, which is wrong for computed tensors once an input has another shape.
    pub shape: Vec<usize>,
    /// The axes whose length is open.
    pub open_axes: Vec<usize>,
    pub has_rank: bool,
    pub is_variable: bool,
    /// Empty unless it is a constant.
    pub data: &'a [u8],
    pub scale_count: usize,
    table: Table<'a>,
}

/// What decides the elements of a constant: where its data and its sparsity lie in the file, its type and its shape.
#[derive(PartialEq, Eq, Hash)]
pub struct Contents<'a>(*const [u8], Option<usize>, TensorType, &'a [usize]);

impl<'a> Tensor<'a> {
    pub(super) fn read(table: Table<'a>, buffers: &[&'a [u8]]) -> Result<Self> {
        let name = table.text(tensor::NAME)?;
        let shape = table.vector::<i32>(tensor::SHAPE)?;
        let signature = table.vector::<i32>(tensor::SHAPE_SIGNATURE)?;
        ensure!(
            shape.len().max(signature.len()) <= limits::RANK,
            "tensor `{}` has more than {} axes",
            printable(name),
            limits::RANK
        );
        // Some writers mark an open axis in the shape itself.
        let is_open =
            |axis: &usize| [shape, signature].iter().any(|dims| dims.iter().nth(*axis).is_some_and(|dim| dim < 0));
        Ok(Self {
            name,
            kind: TensorType::of(table.get(tensor::TYPE)?),
            shape: shape.iter().map(|dim| usize::try_from(dim).unwrap_or(1)).collect(),
            open_axes: (0..shape.len()).filter(is_open).collect(),
            has_rank: shape.len() > 0 || table.flag(tensor::HAS_RANK)?,
            is_variable: table.flag(tensor::IS_VARIABLE)?,
            scale_count: table.table(tensor::QUANTIZATION)?.vector::<f32>(quantization::SCALES)?.len(),
            data: match table.get::<u32>(tensor::BUFFER)? {
                0 => &[],
                buffer => buffers[super::index(buffer, buffers.len(), "buffer")?],
            },
            table,
        })
    }

    /// The type of its elements in our buffers. A complex number moves as one 64-bit element.
    pub fn dtype(&self) -> Result<DType> {
        match self.kind {
            TensorType::Plain(dtype) => Ok(dtype),
            TensorType::Int4 | TensorType::Int2 => Ok(DType::I8),
            TensorType::UInt4 => Ok(DType::U8),
            TensorType::BFloat16 => Ok(DType::F32),
            TensorType::UInt64 | TensorType::Complex64 => Ok(DType::I64),
            TensorType::Resource | TensorType::Variant => bail!("`{}` is not a plain tensor", printable(self.name)),
            TensorType::Unsupported(name) => {
                bail!("tensor `{}` has type {name}, which is not supported", printable(self.name))
            }
        }
    }

    /// The lowest and the highest value of an integer type.
    pub fn range(&self) -> Result<(i64, i64)> {
        Ok(match self.kind {
            TensorType::Int4 => (-8, 7),
            TensorType::UInt4 => (0, 15),
            TensorType::Int2 => (-2, 1),
            _ => self.dtype()?.range(),
        })
    }

    pub fn quantization(&self) -> Result<Option<Quantization>> {
        let table = self.table.table(tensor::QUANTIZATION)?;
        let name = || printable(self.name);
        ensure!(
            table.get::<u8>(quantization::DETAILS_TYPE)? == 0,
            "tensor `{}` has blockwise or custom quantisation, which is supported only for the int4 weights of FULLY_CONNECTED and EMBEDDING_LOOKUP",
            name()
        );
        let scales = Vec::from_iter(table.vector::<f32>(quantization::SCALES)?.iter());
        let dtype = self.dtype()?;
        if scales.is_empty() || dtype.is_float() || dtype == DType::Bool {
            return Ok(None);
        }
        let (low, high) = dtype.range();
        let mut zero_points = Vec::from_iter(table.vector::<i64>(quantization::ZERO_POINTS)?.iter().take(scales.len()));
        zero_points.resize(scales.len(), zero_points.first().copied().unwrap_or(0));
        ensure!(
            scales.iter().all(|scale| scale.is_finite() && *scale >= 0.0),
            "tensor `{}` has an invalid scale",
            name()
        );
        ensure!(
            zero_points.iter().all(|zero| (low..=high).contains(zero)),
            "tensor `{}` has a zero point outside its type",
            name()
        );
        let zero_points = zero_points.into_iter().map(|zero| zero as i32).collect();
        Ok(Some(Quantization { scales, zero_points, axis: table.get::<u32>(quantization::AXIS)? as usize }))
    }

    /// `None` unless its quantisation is blockwise.
    pub fn blocks(&self) -> Result<Option<Blocks>> {
        const BLOCKWISE: u8 = 2;
        let table = self.table.table(tensor::QUANTIZATION)?;
        if table.get::<u8>(quantization::DETAILS_TYPE)? != BLOCKWISE {
            return Ok(None);
        }
        let details = table.table(quantization::DETAILS)?;
        let name = printable(self.name);
        ensure!(
            details.get::<i32>(blockwise::ZERO_POINTS)? < 0,
            "the blocks of `{name}` have zero points, which is not supported"
        );
        ensure!(
            details.vector::<i32>(blockwise::BLOCK_SHAPE)?.len() == 0,
            "the blocks of `{name}` have a shape, which is not supported"
        );
        let [size, scales] = [blockwise::BLOCK_SIZE, blockwise::SCALES].map(|slot| details.get::<u32>(slot));
        Ok(Some(Blocks { size: size? as usize, scales: scales? as usize }))
    }

    /// The first scale and zero point, or zeros, whatever the tensor's type.
    pub fn first_quantization(&self) -> Result<(f32, i32)> {
        let table = self.table.table(tensor::QUANTIZATION)?;
        let zero = table.vector::<i64>(quantization::ZERO_POINTS)?.iter().next().unwrap_or(0).clamp(-1 << 15, 1 << 15);
        Ok((table.vector(quantization::SCALES)?.iter().next().unwrap_or(0.0), zero as i32))
    }

    pub fn is_external(&self) -> Result<bool> {
        Ok(self.table.get::<u32>(tensor::EXTERNAL_BUFFER)? != 0)
    }

    pub fn contents(&self) -> Result<Contents<'_>> {
        Ok(Contents(self.data, self.table.table(tensor::SPARSITY)?.position(), self.kind, &self.shape))
    }

    /// A constant's elements, dense, in row-major order and in whole bytes.
    pub fn elements(&self, budget: &Budget) -> Result<Vec<u8>> {
        let size = self.dtype()?.size();
        let sparsity = self.table.table(tensor::SPARSITY)?;
        let bytes = self.shape.iter().fold(size, |bytes, &dim| bytes.saturating_mul(dim));
        let stored = &self.data[..self.data.len().min(bytes)];
        let mut data = match self.kind {
            TensorType::Int4 => stored.iter().copied().flat_map(widened_halves).collect(),
            TensorType::UInt4 => stored.iter().flat_map(|byte| [byte & 0xf, byte >> 4]).collect(),
            TensorType::Int2 => stored.iter().copied().flat_map(widened_quarters).collect(),
            TensorType::BFloat16 => stored.as_chunks().0.iter().flat_map(|&[low, high]| [0, 0, low, high]).collect(),
            TensorType::Plain(DType::Bool) => stored.iter().map(|&byte| u8::from(byte != 0)).collect(),
            _ => stored.to_vec(),
        };
        budget.work(data.len() / 16, 1)?;
        if sparsity.position().is_some() {
            budget.spend(Cost::Constants, bytes)?;
            let dense = sparse::densify(sparsity, &self.shape, &data, size, budget);
            return budget
                .check()
                .and(dense.ok_or_else(|| error!("the sparse tensor `{}` is damaged", printable(self.name))));
        }
        ensure!(
            data.len() >= bytes,
            "tensor `{}` has shape {:?} but only {} bytes of data",
            printable(self.name),
            self.shape,
            self.data.len()
        );
        data.truncate(bytes);
        Ok(data)
    }
}

/// The two int4 of a byte, each as the bits of an `i8`.
fn widened_halves(byte: u8) -> [u8; 2] {
    let low = (byte << 4) as i8 >> 4;
    let high = byte as i8 >> 4;
    [low as u8, high as u8]
}

/// The four int2 of a byte, likewise.
fn widened_quarters(byte: u8) -> [u8; 4] {
    [6, 4, 2, 0].map(|to_top| ((byte << to_top) as i8 >> 6) as u8)
}
