//! Every operator that we know, and the function that lowers it.

use super::control::{self, list, variable};
use super::elementwise::{activation, arithmetic, convert, unary};
use super::linear::{conv, dense, transposed};
use super::lowering::Lowering;
use super::movement::{blocks, gather, join, scatter, shape, slice, strided_slice};
use super::prelude::*;
use super::recurrent::{lstm, rnn};
use super::{custom, detection, fft, normalize, pool, reduce, resize, selection};
use crate::error::printable;
use crate::options::Options;
use crate::tflite::Opcode::{self, Builtin, Custom};
use Lower::{Graph, Many, One, Special};

#[derive(Clone, Copy)]
pub enum Lower {
    One(fn(&mut Builder, &Call) -> Result<View>),
    Many(fn(&mut Builder, &Call) -> Result<Vec<View>>),
    /// Its result may be something other than a tensor.
    Special(fn(&mut Builder, &Call) -> Result<Item>),
    /// It needs subgraphs, variables or the user's options.
    Graph(fn(&mut Lowering, &Call) -> Result<Vec<Item>>),
}

/// A row: the name, and a lowering function or the reason for having none.
type Row = (Opcode<'static>, &'static str, Result<Lower, &'static str>);

macro_rules! rows {
    (builtin { $($code:literal $name:ident => $lower:expr,)* }
     custom { $($custom:literal => $custom_lower:expr,)* }
     refused { $($reason:literal: $($refused_code:literal $refused:ident)*;)* }) => {
        const ROWS: &[Row] = &[
            $((Builtin($code), stringify!($name), Ok($lower)),)*
            $((Custom($custom), $custom, Ok($custom_lower)),)*
            $($((Builtin($refused_code), stringify!($refused), Err($reason)),)*)*
        ];
    };
}

rows! {
    builtin {
        0 ADD => One(|builder, call| arithmetic::add_or_sub(builder, call, |a, b| a + b)),
        1 AVERAGE_POOL_2D => One(pool::average),
        2 CONCATENATION => One(join::concatenation),
        3 CONV_2D => One(conv::conv_2d),
        4 DEPTHWISE_CONV_2D => One(conv::depthwise_conv_2d),
        5 DEPTH_TO_SPACE => One(blocks::depth_to_space),
        6 DEQUANTIZE => Special(convert::dequantize),
        7 EMBEDDING_LOOKUP => One(gather::embedding_lookup),
        8 FLOOR => One(|builder, call| unary::float(builder, call, |x| x.then(Op::Floor))),
        9 FULLY_CONNECTED => One(dense::fully_connected),
        10 HASHTABLE_LOOKUP => Many(gather::hashtable_lookup),
        11 L2_NORMALIZATION => One(normalize::l2),
        12 L2_POOL_2D => One(pool::l2),
        13 LOCAL_RESPONSE_NORMALIZATION => One(normalize::local_response),
        14 LOGISTIC => One(activation::logistic),
        16 LSTM => Many(lstm::single_step),
        17 MAX_POOL_2D => One(pool::max),
        18 MUL => One(arithmetic::mul),
        19 RELU => One(|builder, call| activation::relu(builder, call, 0.0, f32::INFINITY)),
        20 RELU_N1_TO_1 => One(|builder, call| activation::relu(builder, call, -1.0, 1.0)),
        21 RELU6 => One(|builder, call| activation::relu(builder, call, 0.0, 6.0)),
        22 RESHAPE => One(shape::reshape),
        23 RESIZE_BILINEAR => One(resize::bilinear),
        24 RNN => One(rnn::single_step),
        25 SOFTMAX => One(normalize::softmax),
        26 SPACE_TO_DEPTH => One(blocks::space_to_depth),
        27 SVDF => One(rnn::svdf),
        28 TANH => One(activation::tanh),
        33 EMBEDDING_LOOKUP_SPARSE => One(scatter::embedding_lookup_sparse),
        34 PAD => One(join::pad),
        35 UNIDIRECTIONAL_SEQUENCE_RNN => One(rnn::sequence),
        36 GATHER => One(gather::gather),
        37 BATCH_TO_SPACE_ND => One(blocks::batch_to_space),
        38 SPACE_TO_BATCH_ND => One(blocks::space_to_batch),
        39 TRANSPOSE => One(shape::transpose),
        40 MEAN => One(|builder, call| reduce::sum_or_mean(builder, call, true)),
        41 SUB => One(|builder, call| arithmetic::add_or_sub(builder, call, |a, b| a - b)),
        42 DIV => One(arithmetic::div),
        43 SQUEEZE => One(shape::squeeze),
        44 UNIDIRECTIONAL_SEQUENCE_LSTM => One(lstm::sequence),
        45 STRIDED_SLICE => One(strided_slice::strided_slice),
        46 BIDIRECTIONAL_SEQUENCE_RNN => Many(rnn::bidirectional),
        47 EXP => One(|builder, call| unary::tabulated(builder, call, |x| x.then(Op::Exp), |x| f64::from(x).exp() as f32)),
        48 TOPK_V2 => Many(selection::top_k),
        49 SPLIT => Many(slice::split),
        50 LOG_SOFTMAX => One(normalize::log_softmax),
        52 BIDIRECTIONAL_SEQUENCE_LSTM => Many(lstm::bidirectional),
        53 CAST => One(convert::cast),
        54 PRELU => One(activation::prelu),
        55 MAXIMUM => One(|builder, call| arithmetic::plain(builder, call, |a, b| b.max(a))),
        56 ARG_MAX => One(|builder, call| reduce::arg(builder, call, Op::MAX)),
        57 MINIMUM => One(|builder, call| arithmetic::plain(builder, call, |a, b| b.min(a))),
        58 LESS => One(|builder, call| arithmetic::compare(builder, call, |a, b| a.less(b))),
        59 NEG => One(|builder, call| unary::plain(builder, call, |x| -x)),
        60 PADV2 => One(join::pad),
        61 GREATER => One(|builder, call| arithmetic::compare(builder, call, |a, b| b.less(a))),
        62 GREATER_EQUAL => One(|builder, call| arithmetic::compare(builder, call, |a, b| b.less_equal(a))),
        63 LESS_EQUAL => One(|builder, call| arithmetic::compare(builder, call, |a, b| a.less_equal(b))),
        64 SELECT => One(|builder, call| arithmetic::select(builder, call, true)),
        65 SLICE => Special(slice::slice),
        66 SIN => One(|builder, call| unary::float(builder, call, |x| x.then(Op::Sin))),
        67 TRANSPOSE_CONV => One(transposed::transpose_conv),
        68 SPARSE_TO_DENSE => One(scatter::sparse_to_dense),
        69 TILE => One(shape::tile),
        70 EXPAND_DIMS => One(shape::expand_dims),
        71 EQUAL => One(|builder, call| arithmetic::compare(builder, call, |a, b| a.equal(b))),
        72 NOT_EQUAL => One(|builder, call| arithmetic::compare(builder, call, |a, b| a.equal(b).not())),
        73 LOG => One(unary::log),
        74 SUM => One(|builder, call| reduce::sum_or_mean(builder, call, false)),
        75 SQRT => One(unary::sqrt),
        76 RSQRT => One(unary::rsqrt),
        77 SHAPE => One(|builder, call| builder.ints(call.output_dtype()?, call.view(0)?.dims.iter().map(|&dim| dim as i64))),
        78 POW => One(arithmetic::pow),
        79 ARG_MIN => One(|builder, call| reduce::arg(builder, call, Op::MIN)),
        80 FAKE_QUANT => One(convert::fake_quant),
        81 REDUCE_PROD => One(reduce::product),
        82 REDUCE_MAX => One(|builder, call| reduce::extreme(builder, call, Op::MAX)),
        83 PACK => One(join::pack),
        84 LOGICAL_OR => One(|builder, call| arithmetic::plain(builder, call, |a, b| a | b)),
        85 ONE_HOT => One(scatter::one_hot),
        86 LOGICAL_AND => One(|builder, call| arithmetic::plain(builder, call, |a, b| a & b)),
        87 LOGICAL_NOT => One(|builder, call| unary::plain(builder, call, Expr::not)),
        88 UNPACK => Many(slice::unpack),
        89 REDUCE_MIN => One(|builder, call| reduce::extreme(builder, call, Op::MIN)),
        90 FLOOR_DIV => One(arithmetic::floor_div),
        91 REDUCE_ANY => One(|builder, call| reduce::extreme(builder, call, Op::MAX)),
        92 SQUARE => One(|builder, call| unary::unquantized(builder, call, Expr::square)),
        93 ZEROS_LIKE => One(|builder, call| builder.zeros(call.output_dtype()?, &call.view(0)?.dims)),
        94 FILL => One(|builder, call| call.scalar(1)?.broadcast(&call.sizes(builder, 0)?)),
        95 FLOOR_MOD => One(arithmetic::floor_mod),
        96 RANGE => One(shape::range),
        97 RESIZE_NEAREST_NEIGHBOR => One(resize::nearest),
        98 LEAKY_RELU => One(activation::leaky_relu),
        99 SQUARED_DIFFERENCE => One(arithmetic::squared_difference),
        100 MIRROR_PAD => One(join::mirror_pad),
        101 ABS => One(unary::abs),
        102 SPLIT_V => Many(slice::split_v),
        104 CEIL => One(|builder, call| unary::float(builder, call, |x| -&(-x).then(Op::Floor))),
        105 REVERSE_V2 => One(shape::reverse),
        106 ADD_N => One(arithmetic::add_n),
        107 GATHER_ND => One(gather::gather_nd),
        108 COS => One(|builder, call| unary::float(builder, call, |x| x.then(Op::Cos))),
        110 RANK => One(|builder, call| builder.map(DType::I32, &Expr::int(call.view(0)?.rank() as i32))),
        111 ELU => One(activation::elu),
        112 REVERSE_SEQUENCE => One(gather::reverse_sequence),
        113 MATRIX_DIAG => One(scatter::matrix_diag),
        114 QUANTIZE => One(convert::quantize),
        115 MATRIX_SET_DIAG => One(scatter::matrix_set_diag),
        116 ROUND => One(|builder, call| unary::float(builder, call, |x| x.then(Op::RoundTiesEven))),
        117 HARD_SWISH => One(activation::hard_swish),
        118 IF => Graph(control::branch),
        119 WHILE => Graph(control::while_loop),
        120 NON_MAX_SUPPRESSION_V4 => Many(selection::non_max_suppression),
        121 NON_MAX_SUPPRESSION_V5 => Many(selection::non_max_suppression),
        122 SCATTER_ND => One(scatter::scatter_nd),
        123 SELECT_V2 => One(|builder, call| arithmetic::select(builder, call, false)),
        124 DENSIFY => One(|_, call| call.view(0)),
        125 SEGMENT_SUM => One(scatter::segment_sum),
        126 BATCH_MATMUL => One(dense::batch_matmul),
        128 CUMSUM => One(reduce::cumsum),
        129 CALL_ONCE => Graph(variable::call_once),
        130 BROADCAST_TO => One(|builder, call| call.view(0)?.broadcast(&call.sizes(builder, 1)?)),
        131 RFFT2D => One(fft::rfft_2d),
        132 CONV_3D => One(conv::conv_3d),
        133 IMAG => One(|_, call| Ok(fft::complex_input(call, 0)?.1)),
        134 REAL => One(|_, call| Ok(fft::complex_input(call, 0)?.0)),
        135 COMPLEX_ABS => One(fft::complex_abs),
        140 REDUCE_ALL => One(|builder, call| reduce::extreme(builder, call, Op::MIN)),
        141 CONV_3D_TRANSPOSE => One(transposed::conv_3d_transpose),
        142 VAR_HANDLE => Special(variable::handle),
        143 READ_VARIABLE => Graph(variable::read),
        144 ASSIGN_VARIABLE => Graph(variable::assign),
        145 BROADCAST_ARGS => One(shape::broadcast_args),
        147 BUCKETIZE => One(unary::bucketize),
        150 GELU => One(activation::gelu),
        151 DYNAMIC_UPDATE_SLICE => One(scatter::dynamic_update_slice),
        152 RELU_0_TO_1 => One(|builder, call| activation::relu(builder, call, 0.0, 1.0)),
        153 UNSORTED_SEGMENT_PROD => One(|builder, call| scatter::unsorted_segment(builder, call, Op::MUL)),
        154 UNSORTED_SEGMENT_MAX => One(|builder, call| scatter::unsorted_segment(builder, call, Op::MAX)),
        155 UNSORTED_SEGMENT_SUM => One(|builder, call| scatter::unsorted_segment(builder, call, Op::ADD)),
        156 ATAN2 => One(arithmetic::atan2),
        157 UNSORTED_SEGMENT_MIN => One(|builder, call| scatter::unsorted_segment(builder, call, Op::MIN)),
        158 SIGN => One(|builder, call| unary::unquantized(builder, call, |x| (x.greater(0) - x.less(0)).to(x.lane()))),
        159 BITCAST => One(convert::bitcast),
        160 BITWISE_XOR => One(|builder, call| arithmetic::plain(builder, call, |a, b| a ^ b)),
        161 RIGHT_SHIFT => One(arithmetic::right_shift),
        203 DILATE => One(join::dilate),
        205 REDUCE_WINDOW => One(pool::reduce_window),
        206 STABLEHLO_COMPOSITE => Graph(control::composite),
    }
    custom {
        "Convolution2DTransposeBias" => One(transposed::transpose_conv_with_bias),
        "FlexPad" => One(join::pad),
        "FlexPadV2" => One(join::pad),
        "FlexTensorListFromTensor" => One(|_, call| call.view(0)),
        "FlexTensorListGetItem" => One(list::get_item),
        "FlexTensorListLength" => One(list::length),
        "FlexTensorListReserve" => Special(list::reserve),
        "FlexTensorListSetItem" => One(list::set_item),
        "FlexTensorListStack" => One(|_, call| call.view(0)),
        "FlexTranspose" => One(shape::transpose),
        "TFLite_Detection_PostProcess" => Many(detection::post_process),
    }
    refused {
        "the size of its result depends on the data. Keep a fixed size, and mask with tf.where(condition, a, b)":
            103 UNIQUE 109 WHERE;
        "it draws random numbers. Pass the noise to the model as an input":
            146 RANDOM_STANDARD_NORMAL 148 RANDOM_UNIFORM 149 MULTINOMIAL 204 STABLEHLO_RNG_BIT_GENERATOR;
        "it works on strings or hash tables, which need a heap. Do that step outside the model":
            15 LSH_PROJECTION 30 SKIP_GRAM 136 HASHTABLE 137 HASHTABLE_FIND 138 HASHTABLE_IMPORT 139 HASHTABLE_SIZE;
        "LiteRT has no kernel for it either":
            29 CONCAT_EMBEDDINGS 31 CALL 51 DELEGATE;
        "StableHLO operators are not supported. Convert the model to builtin operators":
            162 STABLEHLO_LOGISTIC 163 STABLEHLO_ADD 164 STABLEHLO_DIVIDE 165 STABLEHLO_MULTIPLY 166 STABLEHLO_MAXIMUM
            167 STABLEHLO_RESHAPE 168 STABLEHLO_CLAMP 169 STABLEHLO_CONCATENATE 170 STABLEHLO_BROADCAST_IN_DIM
            171 STABLEHLO_CONVOLUTION 172 STABLEHLO_SLICE 173 STABLEHLO_CUSTOM_CALL 174 STABLEHLO_REDUCE
            175 STABLEHLO_ABS 176 STABLEHLO_AND 177 STABLEHLO_COSINE 178 STABLEHLO_EXPONENTIAL 179 STABLEHLO_FLOOR
            180 STABLEHLO_LOG 181 STABLEHLO_MINIMUM 182 STABLEHLO_NEGATE 183 STABLEHLO_OR 184 STABLEHLO_POWER
            185 STABLEHLO_REMAINDER 186 STABLEHLO_RSQRT 187 STABLEHLO_SELECT 188 STABLEHLO_SUBTRACT 189 STABLEHLO_TANH
            190 STABLEHLO_SCATTER 191 STABLEHLO_COMPARE 192 STABLEHLO_CONVERT 193 STABLEHLO_DYNAMIC_SLICE
            194 STABLEHLO_DYNAMIC_UPDATE_SLICE 195 STABLEHLO_PAD 196 STABLEHLO_IOTA 197 STABLEHLO_DOT_GENERAL
            198 STABLEHLO_REDUCE_WINDOW 199 STABLEHLO_SORT 200 STABLEHLO_WHILE 201 STABLEHLO_GATHER
            202 STABLEHLO_TRANSPOSE 207 STABLEHLO_SHIFT_LEFT 208 STABLEHLO_CBRT 209 STABLEHLO_CASE;
    }
}

fn row(opcode: Opcode) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.0 == opcode)
}

pub fn name(opcode: Opcode) -> String {
    match (opcode, row(opcode)) {
        (Custom(name), _) => printable(name),
        (_, Some(row)) => row.1.to_owned(),
        (Builtin(code), None) => format!("builtin {code}"),
    }
}

pub fn find(opcode: Opcode, options: &Options) -> Result<Lower> {
    match (opcode, row(opcode)) {
        (Custom(name), _) if options.custom_operators.iter().any(|custom| custom.name == name) => {
            Ok(Graph(custom::call))
        }
        (_, Some(row)) => row.2.map_err(|reason| error!("{reason}")),
        (Custom("edgetpu-custom-op" | "ethos-u"), _) => {
            bail!("the model was already compiled for an accelerator. Use the .tflite file from before that step")
        }
        (Custom(name), _) if name.starts_with("Flex") => bail!(
            "a TensorFlow operator. Convert without SELECT_TF_OPS, or supply a Rust function with the `custom` option"
        ),
        (Custom(_), _) => bail!("a custom operator. Supply a Rust function for it with the `custom` option"),
        (Builtin(_), None) => bail!("it is newer than this version of tflite-aot"),
    }
}

/// The lists of `docs/operators.md`.
pub fn operators_markdown() -> String {
    let list = |keep: &dyn Fn(&Row) -> bool| {
        let mut names = Vec::from_iter(ROWS.iter().filter(|row| keep(row)).map(|row| format!("`{}`", row.1)));
        names.sort();
        (names.len(), names.join(", "))
    };
    let (count, builtin) = list(&|row| matches!(row, (Builtin(_), _, Ok(_))));
    let (_, custom) = list(&|row| matches!(row, (Custom(_), _, Ok(_))));
    let mut reasons = Vec::from_iter(ROWS.iter().filter_map(|row| row.2.err()));
    reasons.dedup();
    let refused = String::from_iter(
        reasons.iter().map(|&reason| format!("| {} | {reason} |\n", list(&|row| row.2.err() == Some(reason)).1)),
    );
    format!(
        "## Builtin ({count})\n\n{builtin}\n\n## Custom and Flex\n\n{custom}\n\n\
         ## Refused\n\n| operators | why, and what to do |\n| --- | --- |\n{refused}"
    )
}
