//! The options of builtin operators: the fields that we read, each with its slot in the schema.

use super::{Operator, Table};
use crate::error::Result;
use crate::limits::RANK;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    #[default]
    None,
    Relu,
    ReluN1To1,
    Relu6,
    Tanh,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Padding {
    #[default]
    Same,
    Valid,
}

/// A list that the file stores in 64 bits.
#[derive(Clone, Debug, Default)]
pub struct Longs(pub Vec<i64>);

trait Field: Sized {
    fn read(table: Table, slot: u16, default: Self) -> Result<Self>;

    /// From a Flex operator's attribute. Only plain numbers carry over.
    fn of_number(_: f64) -> Option<Self> {
        None
    }
}

macro_rules! fields {
    ($($type:ty: |$table:ident, $slot:ident, $default:pat_param| $read:expr $(, $of_number:expr)?;)*) => {$(
        impl Field for $type {
            fn read($table: Table, $slot: u16, $default: Self) -> Result<Self> {
                Ok($read)
            }

            $(fn of_number(number: f64) -> Option<Self> {
                Some($of_number(number))
            })?
        }
    )*};
}

fields! {
    u8: |table, slot, default| table.get_or(slot, default)?;
    i32: |table, slot, default| table.get_or(slot, default)?, |number| number as i32;
    i64: |table, slot, default| table.get_or(slot, default)?;
    f32: |table, slot, default| table.get_or(slot, default)?, |number| number as f32;
    bool: |table, slot, default| table.get_or(slot, u8::from(default))? != 0, |number| number != 0.0;
    usize: |table, slot, default| {
        let value = table.get_or(slot, default as i32)?;
        usize::try_from(value).map_err(|_| error!("an option that counts something is {value}"))?
    };
    String: |table, slot, _| table.text(slot)?.to_owned();
    Vec<u8>: |table, slot, _| table.bytes(slot)?.to_vec();
    Vec<i64>: |table, slot, _| {
        let axes = table.vector::<i32>(slot)?;
        ensure!(axes.len() <= RANK, "an option is past the limit of {RANK} axes");
        axes.iter().map(i64::from).collect()
    };
    Longs: |table, slot, _| {
        let list = table.vector::<i64>(slot)?;
        ensure!(list.len() <= 2 * RANK, "an option is past the limit of {RANK} axes");
        Longs(list.iter().collect())
    };
    Vec<usize>: |table, slot, _| table.vector::<u32>(slot)?.iter().map(|index| index as usize).collect();
    Vec<f32>: |table, slot, _| table.vector(slot)?.iter().collect();
    Padding: |table, slot, _| match table.get::<u8>(slot)? {
        0 => Padding::Same,
        1 => Padding::Valid,
        other => bail!("padding {other} is unknown"),
    };
    Activation: |table, slot, _| match table.get::<u8>(slot)? {
        0 => Activation::None,
        1 => Activation::Relu,
        2 => Activation::ReluN1To1,
        3 => Activation::Relu6,
        4 => Activation::Tanh,
        other => bail!("fused activation {other} is not supported"),
    };
}

pub trait Options: Sized {
    fn read(operator: &Operator) -> Result<Self>;
}

/// `Name(its numbers in the union) { slot field: type = default }`
macro_rules! options {
    (@default) => { Default::default() };
    (@default $default:literal) => { $default };
    ($($name:ident($($code:literal),*) { $($slot:literal $field:ident: $type:ty $(= $default:literal)?),* })*) => {
        #[cfg(fuzzing)]
        pub(super) fn read_as_each(operator: &Operator) {
            $(_ = $name::read(operator);)*
        }
    $(
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Options for $name {
            fn read(operator: &Operator) -> Result<Self> {
                if operator.is_flex() {
                    let attributes = operator.attributes()?;
                    let number = |field| attributes.option(field);
                    return Ok(Self { $($field: number(stringify!($field)).and_then(Field::of_number).unwrap_or_default()),* });
                }
                let table = operator.options;
                // Without a table the reference has zeros, not the schema's defaults.
                if !matches!(operator.options_type, $($code)|*) || table.position().is_none() {
                    return Ok(Self::default());
                }
                Ok(Self { $($field: Field::read(table, $slot, options!(@default $($default)?))?),* })
            }
        }
    )*};
}

options! {
    Conv2D(1) {
        0 padding: Padding, 1 stride_w: usize, 2 stride_h: usize, 3 activation: Activation,
        4 dilation_w: usize = 1, 5 dilation_h: usize = 1, 6 bias_type: u8
    }
    DepthwiseConv2D(2) {
        0 padding: Padding, 1 stride_w: usize, 2 stride_h: usize, 4 activation: Activation,
        5 dilation_w: usize = 1, 6 dilation_h: usize = 1
    }
    Conv3D(106) {
        0 padding: Padding, 1 stride_d: usize, 2 stride_w: usize, 3 stride_h: usize, 4 activation: Activation,
        5 dilation_d: usize = 1, 6 dilation_w: usize = 1, 7 dilation_h: usize = 1
    }
    TransposeConv(49) { 0 padding: Padding, 1 stride_w: usize, 2 stride_h: usize, 3 activation: Activation, 4 bias_type: u8 }
    Pool2D(5) {
        0 padding: Padding, 1 stride_w: usize, 2 stride_h: usize, 3 width: usize, 4 height: usize, 5 activation: Activation
    }
    FullyConnected(8) { 0 activation: Activation, 1 weights_format: u8, 2 keep_dims: bool, 5 quant_spec: Vec<u8> }
    BatchMatMul(101) { 0 adjoint_x: bool, 1 adjoint_y: bool }
    Fused(7, 12, 21, 29) { 0 activation: Activation }
    AddOrSub(11, 28) { 0 activation: Activation, 1 power_of_two_scales: bool = true }
    Softmax(9) { 0 beta: f32 }
    LeakyRelu(75) { 0 alpha: f32 }
    Gelu(116) { 0 approximate: bool }
    FakeQuant(58) { 0 min: f32, 1 max: f32, 2 bits: usize, 3 narrow_range: bool }
    LocalResponseNormalization(13) { 0 radius: usize, 1 bias: f32, 2 alpha: f32, 3 beta: f32 }
    Bucketize(115) { 0 boundaries: Vec<f32> }
    Concatenation(10) { 0 axis: i32, 1 activation: Activation }
    PackOrUnpack(59, 64) { 1 axis: i32 }
    Reshape(17) { 0 new_shape: Vec<i64> }
    Squeeze(30) { 0 axes: Vec<i64> }
    StridedSlice(32) {
        0 begin_mask: i32, 1 end_mask: i32, 2 ellipsis_mask: i32, 3 new_axis_mask: i32, 4 shrink_axis_mask: i32, 5 offset: bool
    }
    BlockSize(19, 94) { 0 size: usize }
    MirrorPad(77) { 0 symmetric: bool }
    Gather(23) { 0 axis: i32, 1 batch_dims: i32 }
    OneHot(61) { 0 axis: i32 }
    ReverseSequence(87) { 0 sequence_axis: i32, 1 batch_axis: i32 }
    EmbeddingLookupSparse(20) { 0 combiner: u8 }
    Reducer(27) { 0 keep_dims: bool }
    Cumsum(102) { 0 exclusive: bool, 1 reverse: bool }
    ReduceWindow(276) { 0 function: i32 }
    ResizeBilinear(15) { 2 align_corners: bool, 3 half_pixel_centers: bool }
    ResizeNearest(74) { 0 align_corners: bool, 1 half_pixel_centers: bool }
    Svdf(6) { 0 rank: usize, 1 activation: Activation }
    SequenceRnn(31) { 0 time_major: bool, 1 activation: Activation }
    BidirectionalRnn(70) { 0 time_major: bool, 1 activation: Activation, 2 merge_outputs: bool }
    LstmCell(14, 69, 71) { 0 activation: Activation, 1 cell_clip: f32, 2 projection_clip: f32 }
    Lstm(14) { 3 is_basic: bool }
    SequenceLstm(71) { 3 time_major: bool }
    BidirectionalLstm(69) { 3 merge_outputs: bool, 4 time_major: bool = true }
    If(92) { 0 then: usize, 1 otherwise: usize }
    While(93) { 0 condition: usize, 1 body: usize }
    CallOnce(103) { 0 subgraph: usize }
    Composite(277) { 1 decomposition: usize }
    Case(279) { 0 branches: Vec<usize> }
    StablehloGather(272) { 0 inside: Longs, 1 dropped: Longs, 2 indexed: Longs, 3 vector_axis: i64, 4 sizes: Longs }
    StablehloScatter(263) { 1 inside: Longs, 2 dropped: Longs, 3 indexed: Longs, 4 vector_axis: i64, 6 subgraph: usize }
    StablehloPad(266) { 0 before: Longs, 1 after: Longs, 2 between: Longs }
    StablehloReduceWindow(269) {
        0 sizes: Longs, 1 strides: Longs, 2 factors: Longs, 3 dilations: Longs, 4 margins: Longs, 5 subgraph: usize
    }
    VarHandle(111) { 0 container: String, 1 name: String }
}
