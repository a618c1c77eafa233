//! Where the schema puts the fields of its tables. Those of operators' options are in [`super::options`].

/// `table { slot FIELD }`
macro_rules! slots {
    ($($table:ident { $($slot:literal $field:ident),* })*) => {$(
        pub mod $table {
            $(pub const $field: u16 = $slot;)*
        }
    )*};
}

// The type of a union is in the slot before its value, and the size of outside data in the slot after its offset.
slots! {
    model { 0 VERSION, 1 OPCODES, 2 SUBGRAPHS, 4 BUFFERS, 7 SIGNATURES }
    buffer { 0 DATA, 1 OFFSET }
    opcode { 0 OLD_CODE, 1 CUSTOM_NAME, 2 VERSION, 3 CODE }
    subgraph { 0 TENSORS, 1 INPUTS, 2 OUTPUTS, 3 OPERATORS }
    operator {
        0 OPCODE, 1 INPUTS, 2 OUTPUTS, 3 OPTIONS_TYPE, 4 OPTIONS, 5 CUSTOM_OPTIONS, 8 INTERMEDIATES,
        9 CUSTOM_OPTIONS_OFFSET, 11 SECOND_OPTIONS_TYPE, 12 SECOND_OPTIONS
    }
    signature { 0 INPUTS, 1 OUTPUTS, 2 NAME, 4 SUBGRAPH }
    alias { 0 NAME, 1 TENSOR }
    tensor {
        0 SHAPE, 1 TYPE, 2 BUFFER, 3 NAME, 4 QUANTIZATION, 5 IS_VARIABLE, 6 SPARSITY, 7 SHAPE_SIGNATURE, 8 HAS_RANK,
        10 EXTERNAL_BUFFER
    }
    quantization { 2 SCALES, 3 ZERO_POINTS, 4 DETAILS_TYPE, 5 DETAILS, 6 AXIS }
    blockwise { 0 SCALES, 1 ZERO_POINTS, 2 BLOCK_SIZE, 3 BLOCK_SHAPE }
    sparsity { 0 ORDER, 1 BLOCKED_AXES, 2 LEVELS }
    level { 0 FORMAT, 1 DENSE_LEN, 2 SEGMENTS_TYPE, 4 INDICES_TYPE }
    indices { 0 VALUES }
}
