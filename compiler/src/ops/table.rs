//! Every operator that we know, and the function that lowers it.

use super::audio::{channels, mfcc, spectrum, streams};
use super::bounded::sets;
use super::control::{self, list, variable};
use super::elementwise::{activation, arithmetic, comparison, convert, unary};
use super::flex::colour;
use super::linear::{conv, dense, transposed};
use super::lowering::Lowering;
use super::movement::{blocks, gather, join, scatter, shape, slice, strided_slice};
use super::prelude::*;
use super::recurrent::{lstm, rnn, svdf};
use super::stablehlo::{self, indexing, windows};
use super::{complex, custom, detection, fft, flex, hadamard, normalize, pool, reduce, resize, selection, unpool};
use crate::error::printable;
use crate::options::Options;
use crate::tflite::Opcode::{self, Builtin, Custom};
use crate::tflite::Operator;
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

struct Row {
    opcode: Opcode<'static>,
    name: &'static str,
    /// The highest that LiteRT 2.4.1 runs. A later one may have an option that we would ignore.
    newest_version: i32,
    /// The function, or the reason for having none.
    lower: Result<Lower, &'static str>,
}

macro_rules! rows {
    (builtin { $($code:literal $name:ident up to $version:literal => $lower:expr,)* }
     custom { $($custom:literal => $custom_lower:expr,)* }
     flex { $($flex:ident = $builtin:ident)* }
     refused { $($reason:literal: $($refused_code:literal $refused:ident)*;)* }) => {
        const ROWS: &[Row] = &[
            $(Row { opcode: Builtin($code), name: stringify!($name), newest_version: $version, lower: Ok($lower) },)*
            $(Row { opcode: Custom($custom), name: $custom, newest_version: 1, lower: Ok($custom_lower) },)*
            $($(Row {
                opcode: Builtin($refused_code),
                name: stringify!($refused),
                newest_version: 0,
                lower: Err($reason),
            },)*)*
        ];
        const FLEX_NAMES: &[(&str, &str)] = &[$((concat!("Flex", stringify!($flex)), stringify!($builtin))),*];
    };
}

rows! {
    // The number in the schema, the name, and the versions.
    builtin {
        0 ADD up to 6 => One(|builder, call| complex::add_or_sub(builder, call, |x, y| x + y)),
        1 AVERAGE_POOL_2D up to 3 => One(pool::average),
        2 CONCATENATION up to 7 => One(join::concatenation),
        3 CONV_2D up to 8 => One(conv::conv_2d),
        4 DEPTHWISE_CONV_2D up to 7 => One(conv::depthwise_conv_2d),
        5 DEPTH_TO_SPACE up to 2 => One(blocks::depth_to_space),
        6 DEQUANTIZE up to 10 => Special(convert::dequantize),
        7 EMBEDDING_LOOKUP up to 6 => One(gather::embedding_lookup),
        8 FLOOR up to 1 => One(|builder, call| unary::float(builder, call, |x| x.then(Op::Floor))),
        9 FULLY_CONNECTED up to 17 => One(dense::fully_connected),
        10 HASHTABLE_LOOKUP up to 1 => Many(gather::hashtable_lookup),
        11 L2_NORMALIZATION up to 2 => One(normalize::l2),
        12 L2_POOL_2D up to 1 => One(pool::l2),
        13 LOCAL_RESPONSE_NORMALIZATION up to 1 => One(normalize::local_response),
        14 LOGISTIC up to 3 => One(activation::logistic),
        16 LSTM up to 4 => Many(lstm::single_step),
        17 MAX_POOL_2D up to 3 => One(pool::max),
        18 MUL up to 8 => One(arithmetic::mul),
        19 RELU up to 3 => One(|builder, call| activation::relu(builder, call, 0.0, f32::INFINITY)),
        20 RELU_N1_TO_1 up to 1 => One(|builder, call| activation::relu(builder, call, -1.0, 1.0)),
        21 RELU6 up to 3 => One(|builder, call| activation::relu(builder, call, 0.0, 6.0)),
        22 RESHAPE up to 1 => One(shape::reshape),
        23 RESIZE_BILINEAR up to 4 => One(resize::bilinear),
        24 RNN up to 3 => One(rnn::single_step),
        25 SOFTMAX up to 4 => One(normalize::softmax),
        26 SPACE_TO_DEPTH up to 2 => One(blocks::space_to_depth),
        27 SVDF up to 4 => One(svdf::svdf),
        28 TANH up to 3 => One(activation::tanh),
        33 EMBEDDING_LOOKUP_SPARSE up to 1 => One(scatter::embedding_lookup_sparse),
        34 PAD up to 6 => One(join::pad),
        35 UNIDIRECTIONAL_SEQUENCE_RNN up to 3 => One(rnn::sequence),
        36 GATHER up to 8 => One(gather::gather),
        37 BATCH_TO_SPACE_ND up to 4 => One(blocks::batch_to_space),
        38 SPACE_TO_BATCH_ND up to 4 => One(blocks::space_to_batch),
        39 TRANSPOSE up to 9 => One(shape::transpose),
        40 MEAN up to 3 => One(reduce::mean),
        41 SUB up to 5 => One(|builder, call| complex::add_or_sub(builder, call, |x, y| x - y)),
        42 DIV up to 2 => One(arithmetic::div),
        43 SQUEEZE up to 2 => One(shape::squeeze),
        44 UNIDIRECTIONAL_SEQUENCE_LSTM up to 4 => One(lstm::sequence),
        45 STRIDED_SLICE up to 8 => One(strided_slice::strided_slice),
        46 BIDIRECTIONAL_SEQUENCE_RNN up to 3 => Many(rnn::bidirectional),
        47 EXP up to 2 => One(unary::exp),
        48 TOPK_V2 up to 3 => Many(selection::top_k),
        49 SPLIT up to 5 => Many(slice::split),
        50 LOG_SOFTMAX up to 2 => One(normalize::log_softmax),
        52 BIDIRECTIONAL_SEQUENCE_LSTM up to 3 => Many(lstm::bidirectional),
        53 CAST up to 10 => One(convert::cast),
        54 PRELU up to 1 => One(activation::prelu),
        55 MAXIMUM up to 4 => One(|builder, call| arithmetic::extreme(builder, call, Op::MAX)),
        56 ARG_MAX up to 3 => One(|builder, call| reduce::arg(builder, call, Op::MAX)),
        57 MINIMUM up to 4 => One(|builder, call| arithmetic::extreme(builder, call, Op::MIN)),
        58 LESS up to 3 => One(|builder, call| comparison::order(builder, call, |x, y| x.less(y))),
        59 NEG up to 1 => One(|builder, call| unary::plain(builder, call, |x| -x)),
        60 PADV2 up to 6 => One(join::pad),
        61 GREATER up to 3 => One(|builder, call| comparison::order(builder, call, |x, y| y.less(x))),
        62 GREATER_EQUAL up to 3 => One(|builder, call| comparison::order(builder, call, |x, y| y.less_equal(x))),
        63 LESS_EQUAL up to 2 => One(|builder, call| comparison::order(builder, call, |x, y| x.less_equal(y))),
        64 SELECT up to 4 => One(comparison::select),
        65 SLICE up to 8 => Special(slice::slice),
        66 SIN up to 2 => One(|builder, call| unary::float(builder, call, |x| x.then(Op::Sin))),
        67 TRANSPOSE_CONV up to 5 => One(transposed::transpose_conv),
        68 SPARSE_TO_DENSE up to 3 => One(scatter::sparse_to_dense),
        69 TILE up to 3 => One(shape::tile),
        70 EXPAND_DIMS up to 1 => One(shape::expand_dims),
        71 EQUAL up to 5 => One(|builder, call| comparison::compare(builder, call, |x, y| x.equal(y))),
        72 NOT_EQUAL up to 4 => One(|builder, call| comparison::compare(builder, call, |x, y| x.equal(y).not())),
        73 LOG up to 2 => One(unary::log),
        74 SUM up to 2 => One(reduce::sum),
        75 SQRT up to 2 => One(unary::sqrt),
        76 RSQRT up to 3 => One(unary::rsqrt),
        77 SHAPE up to 1 => One(shape::shape),
        78 POW up to 1 => One(arithmetic::pow),
        79 ARG_MIN up to 3 => One(|builder, call| reduce::arg(builder, call, Op::MIN)),
        80 FAKE_QUANT up to 2 => One(convert::fake_quant),
        81 REDUCE_PROD up to 2 => One(reduce::product),
        82 REDUCE_MAX up to 3 => One(|builder, call| reduce::extreme(builder, call, Op::MAX)),
        83 PACK up to 5 => One(join::pack),
        84 LOGICAL_OR up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x | y)),
        85 ONE_HOT up to 1 => One(scatter::one_hot),
        86 LOGICAL_AND up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x & y)),
        87 LOGICAL_NOT up to 1 => One(|builder, call| unary::plain(builder, call, Expr::not)),
        88 UNPACK up to 6 => Many(slice::unpack),
        89 REDUCE_MIN up to 3 => One(|builder, call| reduce::extreme(builder, call, Op::MIN)),
        90 FLOOR_DIV up to 3 => One(arithmetic::floor_div),
        91 REDUCE_ANY up to 1 => One(|builder, call| reduce::extreme(builder, call, Op::MAX)),
        92 SQUARE up to 1 => One(|builder, call| unary::unquantized(builder, call, Expr::square)),
        93 ZEROS_LIKE up to 1 => One(|builder, call| builder.zeros(call.output_dtype()?, &call.view(0)?.dims)),
        94 FILL up to 5 => One(|builder, call| call.scalar(1)?.broadcast(&call.sizes(builder, 0)?)),
        95 FLOOR_MOD up to 2 => One(arithmetic::floor_mod),
        96 RANGE up to 2 => One(shape::range),
        97 RESIZE_NEAREST_NEIGHBOR up to 4 => One(resize::nearest),
        98 LEAKY_RELU up to 2 => One(activation::leaky_relu),
        99 SQUARED_DIFFERENCE up to 2 => One(arithmetic::squared_difference),
        100 MIRROR_PAD up to 3 => One(join::mirror_pad),
        101 ABS up to 5 => One(unary::abs),
        102 SPLIT_V up to 3 => Many(slice::split_v),
        103 UNIQUE up to 1 => Graph(sets::unique),
        104 CEIL up to 1 => One(|builder, call| unary::float(builder, call, |x| -&(-x).then(Op::Floor))),
        105 REVERSE_V2 up to 4 => One(shape::reverse),
        106 ADD_N up to 1 => One(arithmetic::add_n),
        107 GATHER_ND up to 6 => One(gather::gather_nd),
        108 COS up to 2 => One(|builder, call| unary::float(builder, call, |x| x.then(Op::Cos))),
        109 WHERE up to 2 => Graph(sets::coordinates),
        110 RANK up to 1 => One(shape::rank),
        111 ELU up to 1 => One(activation::elu),
        112 REVERSE_SEQUENCE up to 1 => One(gather::reverse_sequence),
        113 MATRIX_DIAG up to 1 => One(scatter::matrix_diag),
        114 QUANTIZE up to 6 => One(convert::quantize),
        115 MATRIX_SET_DIAG up to 1 => One(scatter::matrix_set_diag),
        116 ROUND up to 1 => One(unary::round),
        117 HARD_SWISH up to 1 => One(activation::hard_swish),
        118 IF up to 1 => Graph(control::branch),
        119 WHILE up to 1 => Graph(control::while_loop),
        120 NON_MAX_SUPPRESSION_V4 up to 1 => Many(selection::non_max_suppression),
        121 NON_MAX_SUPPRESSION_V5 up to 1 => Many(selection::non_max_suppression),
        122 SCATTER_ND up to 1 => One(scatter::scatter_nd),
        123 SELECT_V2 up to 2 => One(comparison::select_v2),
        124 DENSIFY up to 1 => One(|_, call| call.view(0)),
        125 SEGMENT_SUM up to 1 => One(scatter::segment_sum),
        126 BATCH_MATMUL up to 5 => One(dense::batch_matmul),
        128 CUMSUM up to 1 => One(reduce::cumsum),
        129 CALL_ONCE up to 1 => Graph(variable::call_once),
        130 BROADCAST_TO up to 5 => One(|builder, call| call.view(0)?.broadcast(&call.sizes(builder, 1)?)),
        131 RFFT2D up to 1 => One(|builder, call| fft::rfft(builder, call, 2)),
        132 CONV_3D up to 1 => One(conv::conv_3d),
        133 IMAG up to 1 => One(|_, call| Ok(complex::complex_input(call, 0)?.imaginary)),
        134 REAL up to 1 => One(|_, call| Ok(complex::complex_input(call, 0)?.real)),
        135 COMPLEX_ABS up to 1 => One(complex::complex_abs),
        140 REDUCE_ALL up to 1 => One(|builder, call| reduce::extreme(builder, call, Op::MIN)),
        141 CONV_3D_TRANSPOSE up to 1 => One(transposed::conv_3d_transpose),
        142 VAR_HANDLE up to 1 => Special(variable::handle),
        143 READ_VARIABLE up to 1 => Graph(variable::read),
        144 ASSIGN_VARIABLE up to 1 => Graph(variable::assign),
        145 BROADCAST_ARGS up to 1 => One(shape::broadcast_args),
        147 BUCKETIZE up to 1 => One(unary::bucketize),
        150 GELU up to 3 => One(activation::gelu),
        151 DYNAMIC_UPDATE_SLICE up to 6 => One(scatter::dynamic_update_slice),
        152 RELU_0_TO_1 up to 1 => One(|builder, call| activation::relu(builder, call, 0.0, 1.0)),
        153 UNSORTED_SEGMENT_PROD up to 1 => One(|builder, call| scatter::unsorted_segment(builder, call, Op::MUL)),
        154 UNSORTED_SEGMENT_MAX up to 1 => One(|builder, call| scatter::unsorted_segment(builder, call, Op::MAX)),
        155 UNSORTED_SEGMENT_SUM up to 1 => One(|builder, call| scatter::unsorted_segment(builder, call, Op::ADD)),
        156 ATAN2 up to 1 => One(arithmetic::atan2),
        157 UNSORTED_SEGMENT_MIN up to 1 => One(|builder, call| scatter::unsorted_segment(builder, call, Op::MIN)),
        158 SIGN up to 2 => One(unary::sign),
        159 BITCAST up to 1 => One(convert::bitcast),
        160 BITWISE_XOR up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x ^ y)),
        161 RIGHT_SHIFT up to 1 => One(arithmetic::right_shift),
        163 STABLEHLO_ADD up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x + y)),
        165 STABLEHLO_MULTIPLY up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x * y)),
        166 STABLEHLO_MAXIMUM up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x.max(y))),
        176 STABLEHLO_AND up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x & y)),
        181 STABLEHLO_MINIMUM up to 1 => One(|builder, call| arithmetic::plain(builder, call, |x, y| x.min(y))),
        190 STABLEHLO_SCATTER up to 1 => Graph(indexing::scatter),
        195 STABLEHLO_PAD up to 1 => One(windows::pad),
        198 STABLEHLO_REDUCE_WINDOW up to 1 => Graph(windows::reduce_window),
        201 STABLEHLO_GATHER up to 1 => One(indexing::gather),
        203 DILATE up to 1 => One(join::dilate),
        205 REDUCE_WINDOW up to 1 => One(pool::reduce_window),
        206 STABLEHLO_COMPOSITE up to 1 => Graph(control::composite),
        207 STABLEHLO_SHIFT_LEFT up to 1 => One(stablehlo::shift_left),
        209 STABLEHLO_CASE up to 1 => Graph(control::case),
    }
    custom {
        "AudioSpectrogram" => One(mfcc::spectrogram),
        "Convolution2DTransposeBias" => One(transposed::transpose_conv_with_bias),
        "FlexAdjustContrastv2" => One(colour::adjust_contrast),
        "FlexAdjustHue" => One(colour::adjust_hue),
        "FlexAdjustSaturation" => One(colour::adjust_saturation),
        "FlexAngle" => One(complex::angle),
        "FlexAtan" => One(|builder, call| unary::float(builder, call, |x| x.with(Op::Atan2, 1))),
        "FlexAvgPool" => One(flex::sliding::average_pool),
        "FlexAvgPool3D" => One(flex::sliding::average_pool),
        "FlexBiasAdd" => One(flex::math::bias_add),
        "FlexBincount" => One(|builder, call| flex::indexing::bincount(builder, call, false)),
        "FlexBitwiseAnd" => One(|builder, call| arithmetic::plain(builder, call, |x, y| x & y)),
        "FlexBitwiseOr" => One(flex::math::bitwise_or),
        "FlexCombinedNonMaxSuppression" => Many(flex::suppression::combined),
        "FlexComplex" => One(complex::from_parts),
        "FlexConcatV2" => One(flex::indexing::concat),
        "FlexConj" => One(complex::conjugate),
        "FlexConv2D" => One(flex::sliding::conv),
        "FlexConv2DBackpropInput" => One(flex::sliding::transposed_conv),
        "FlexConv3D" => One(flex::sliding::conv),
        "FlexConv3DBackpropInputV2" => One(flex::sliding::transposed_conv),
        "FlexCosh" => One(|builder, call| unary::float(builder, call, flex::math::cosh)),
        "FlexCropAndResize" => One(flex::indexing::crop_and_resize),
        "FlexCumprod" => One(flex::math::cumprod),
        "FlexCumulativeLogsumexp" => One(flex::math::cumulative_logsumexp),
        "FlexDenseBincount" => One(|builder, call| flex::indexing::bincount(builder, call, true)),
        "FlexDepthwiseConv2dNative" => One(flex::sliding::depthwise_conv),
        "FlexDilation2D" => One(flex::sliding::dilation),
        "FlexErf" => One(|builder, call| unary::float(builder, call, flex::math::erf)),
        "FlexExtractImagePatches" => One(flex::sliding::extract_patches),
        "FlexFFT" => One(|builder, call| fft::fft(builder, call, 1, false)),
        "FlexFFT2D" => One(|builder, call| fft::fft(builder, call, 2, false)),
        "FlexFFT3D" => One(|builder, call| fft::fft(builder, call, 3, false)),
        "FlexHSVToRGB" => One(|builder, call| colour::converted(builder, call, colour::to_rgb)),
        "FlexIFFT" => One(|builder, call| fft::fft(builder, call, 1, true)),
        "FlexIFFT2D" => One(|builder, call| fft::fft(builder, call, 2, true)),
        "FlexIFFT3D" => One(|builder, call| fft::fft(builder, call, 3, true)),
        "FlexIRFFT" => One(|builder, call| fft::irfft(builder, call, 1)),
        "FlexIRFFT2D" => One(|builder, call| fft::irfft(builder, call, 2)),
        "FlexIRFFT3D" => One(|builder, call| fft::irfft(builder, call, 3)),
        "FlexIdentity" => Special(|_, call| call.item(0).cloned()),
        "FlexMatrixDiagPartV3" => One(flex::indexing::diagonal),
        "FlexMaxPool" => One(flex::sliding::max_pool),
        "FlexMaxPool3D" => One(flex::sliding::max_pool),
        "FlexRFFT" => One(|builder, call| fft::rfft(builder, call, 1)),
        "FlexRFFT2D" => One(|builder, call| fft::rfft(builder, call, 2)),
        "FlexRFFT3D" => One(|builder, call| fft::rfft(builder, call, 3)),
        "FlexRGBToHSV" => One(|builder, call| colour::converted(builder, call, colour::to_hsv)),
        "FlexReciprocal" => One(|builder, call| unary::float(builder, call, |x| Expr::float(1.0) / x)),
        "FlexResizeBicubic" => One(resize::bicubic),
        "FlexSelu" => One(|builder, call| unary::float(builder, call, flex::math::selu)),
        "FlexSinh" => One(|builder, call| unary::float(builder, call, flex::math::sinh)),
        "FlexSoftplus" => One(|builder, call| unary::float(builder, call, flex::math::softplus)),
        "FlexSoftsign" => One(|builder, call| unary::float(builder, call, |x| x / (x.abs() + 1))),
        "FlexTan" => One(|builder, call| unary::float(builder, call, |x| x.then(Op::Sin) / x.then(Op::Cos))),
        "FlexTensorListFromTensor" => One(|_, call| call.view(0)),
        "FlexTensorListGetItem" => One(list::get_item),
        "FlexTensorListLength" => One(list::length),
        "FlexTensorListReserve" => Special(list::reserve),
        "FlexTensorListSetItem" => One(list::set_item),
        "FlexTensorListStack" => One(|_, call| call.view(0)),
        "FlexTensorScatterAdd" => One(|builder, call| flex::indexing::tensor_scatter(builder, call, |x, y| x + y)),
        "FlexTensorScatterMax" => One(|builder, call| flex::indexing::tensor_scatter(builder, call, |x, y| x.max(y))),
        "FlexTensorScatterMin" => One(|builder, call| flex::indexing::tensor_scatter(builder, call, |x, y| x.min(y))),
        "FlexTensorScatterSub" => One(|builder, call| flex::indexing::tensor_scatter(builder, call, |x, y| x - y)),
        "FlexTensorScatterUpdate" => One(|builder, call| flex::indexing::tensor_scatter(builder, call, |_, y| y)),
        "MaxPoolingWithArgmax2D" => Many(unpool::max_with_positions),
        "MaxUnpooling2D" => One(unpool::unpool),
        "Mfcc" => One(mfcc::mfcc),
        "SignalDelay" => Graph(streams::delay),
        "SignalEnergy" => One(spectrum::energy),
        "SignalFftAutoScale" => Many(spectrum::auto_scale),
        "SignalFilterBank" => One(channels::filter_bank),
        "SignalFilterBankLog" => One(channels::log),
        "SignalFilterBankSpectralSubtraction" => Graph(channels::spectral_subtraction),
        "SignalFilterBankSquareRoot" => One(channels::square_root),
        "SignalFramer" => Graph(streams::framer),
        "SignalIrfft" => One(spectrum::irfft),
        "SignalOverlapAdd" => Graph(streams::overlap_add),
        "SignalPCAN" => One(channels::pcan),
        "SignalRfft" => One(spectrum::rfft),
        "SignalStacker" => Graph(streams::stacker),
        "SignalWindow" => One(spectrum::window),
        "TFLite_Detection_PostProcess" => Many(detection::post_process),
        "aeq.hadamard_rotation" => One(hadamard::rotate),
    }
    // TensorFlow's names for builtins, whose options its attributes stand for.
    flex {
        Abs=ABS Add=ADD AddN=ADD_N AddV2=ADD All=REDUCE_ALL Any=REDUCE_ANY ArgMax=ARG_MAX ArgMin=ARG_MIN Atan2=ATAN2
        BatchMatMul=BATCH_MATMUL BatchMatMulV2=BATCH_MATMUL BatchToSpaceND=BATCH_TO_SPACE_ND BitwiseXor=BITWISE_XOR
        BroadcastTo=BROADCAST_TO Cast=CAST Ceil=CEIL ComplexAbs=COMPLEX_ABS Cos=COS Cumsum=CUMSUM Elu=ELU Equal=EQUAL
        Exp=EXP ExpandDims=EXPAND_DIMS Fill=FILL Floor=FLOOR FloorDiv=FLOOR_DIV FloorMod=FLOOR_MOD GatherNd=GATHER_ND
        GatherV2=GATHER Greater=GREATER GreaterEqual=GREATER_EQUAL Imag=IMAG LeakyRelu=LEAKY_RELU Less=LESS
        LessEqual=LESS_EQUAL Log=LOG LogSoftmax=LOG_SOFTMAX LogicalAnd=LOGICAL_AND LogicalNot=LOGICAL_NOT
        LogicalOr=LOGICAL_OR MatMul=BATCH_MATMUL Max=REDUCE_MAX Maximum=MAXIMUM Mean=MEAN Min=REDUCE_MIN Minimum=MINIMUM
        Mul=MUL Neg=NEG NotEqual=NOT_EQUAL Pack=PACK Pad=PAD PadV2=PADV2 Pow=POW Prod=REDUCE_PROD Range=RANGE Real=REAL
        RealDiv=DIV Relu=RELU Relu6=RELU6 Reshape=RESHAPE ResizeBilinear=RESIZE_BILINEAR
        ResizeNearestNeighbor=RESIZE_NEAREST_NEIGHBOR ReverseV2=REVERSE_V2 Round=ROUND Rsqrt=RSQRT ScatterNd=SCATTER_ND
        Select=SELECT SelectV2=SELECT_V2 Shape=SHAPE Sigmoid=LOGISTIC Sign=SIGN Sin=SIN Slice=SLICE Softmax=SOFTMAX
        SpaceToBatchND=SPACE_TO_BATCH_ND Split=SPLIT SplitV=SPLIT_V Sqrt=SQRT Square=SQUARE
        SquaredDifference=SQUARED_DIFFERENCE StridedSlice=STRIDED_SLICE Sub=SUB Sum=SUM Tanh=TANH Tile=TILE
        TopKV2=TOPK_V2 Transpose=TRANSPOSE Unique=UNIQUE Unpack=UNPACK UnsortedSegmentSum=UNSORTED_SEGMENT_SUM
        Where=WHERE ZerosLike=ZEROS_LIKE
    }
    refused {
        "it draws random numbers. Pass the noise to the model as an input":
            146 RANDOM_STANDARD_NORMAL 148 RANDOM_UNIFORM 149 MULTINOMIAL 204 STABLEHLO_RNG_BIT_GENERATOR;
        "it works on strings or hash tables, which need a heap. Do that step outside the model":
            15 LSH_PROJECTION 30 SKIP_GRAM 136 HASHTABLE 137 HASHTABLE_FIND 138 HASHTABLE_IMPORT 139 HASHTABLE_SIZE;
        "LiteRT has no kernel for it either":
            29 CONCAT_EMBEDDINGS 31 CALL 51 DELEGATE
            162 STABLEHLO_LOGISTIC 164 STABLEHLO_DIVIDE 167 STABLEHLO_RESHAPE 168 STABLEHLO_CLAMP
            169 STABLEHLO_CONCATENATE 170 STABLEHLO_BROADCAST_IN_DIM 171 STABLEHLO_CONVOLUTION 172 STABLEHLO_SLICE
            173 STABLEHLO_CUSTOM_CALL 174 STABLEHLO_REDUCE 175 STABLEHLO_ABS 177 STABLEHLO_COSINE
            178 STABLEHLO_EXPONENTIAL 179 STABLEHLO_FLOOR 180 STABLEHLO_LOG 182 STABLEHLO_NEGATE 183 STABLEHLO_OR
            184 STABLEHLO_POWER 185 STABLEHLO_REMAINDER 186 STABLEHLO_RSQRT 187 STABLEHLO_SELECT 188 STABLEHLO_SUBTRACT
            189 STABLEHLO_TANH 191 STABLEHLO_COMPARE 192 STABLEHLO_CONVERT 193 STABLEHLO_DYNAMIC_SLICE
            194 STABLEHLO_DYNAMIC_UPDATE_SLICE 196 STABLEHLO_IOTA 197 STABLEHLO_DOT_GENERAL 199 STABLEHLO_SORT
            200 STABLEHLO_WHILE 202 STABLEHLO_TRANSPOSE 208 STABLEHLO_CBRT;
    }
}

fn row(opcode: Opcode) -> Option<&'static Row> {
    let builtin = || FLEX_NAMES.iter().find(|(flex, _)| opcode == Custom(flex)).map(|&(_, builtin)| builtin);
    let of_builtin = |builtin| ROWS.iter().find(|row| row.name == builtin);
    ROWS.iter().find(|row| row.opcode == opcode).or_else(|| builtin().and_then(of_builtin))
}

/// The name of the row that lowers it, which for a Flex operator may be a builtin's.
pub fn kind(opcode: Opcode) -> &'static str {
    row(opcode).map_or("", |row| row.name)
}

pub fn name(opcode: Opcode) -> String {
    match (opcode, row(opcode)) {
        (Custom(name), _) => printable(name),
        (_, Some(row)) => row.name.to_owned(),
        (Builtin(code), None) => format!("builtin {code}"),
    }
}

pub fn find(operator: &Operator, options: &Options) -> Result<Lower> {
    match (operator.opcode, row(operator.opcode)) {
        (Custom(name), _) if options.custom_operators.iter().any(|custom| custom.name == name) => {
            Ok(Graph(custom::call))
        }
        (_, Some(row)) => {
            let lower = row.lower.map_err(|reason| error!("{reason}"))?;
            ensure!(
                operator.version <= row.newest_version,
                "it has version {}, and the newest known is {}. Update tflite-aot, or use an older converter",
                operator.version,
                row.newest_version
            );
            Ok(lower)
        }
        (Custom("edgetpu-custom-op" | "ethos-u" | "DISPATCH_OP"), _) => {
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
    let entry = |row: &Row| match row.newest_version {
        ..=1 => format!("`{}`", row.name),
        version => format!("`{}` ({version})", row.name),
    };
    let entries = |keep: &dyn Fn(&Row) -> bool| {
        let mut entries = Vec::from_iter(ROWS.iter().filter(|row| keep(row)).map(entry));
        entries.sort();
        entries
    };
    let builtin = entries(&|row| row.lower.is_ok() && matches!(row.opcode, Builtin(_)));
    let is_flex = |row: &Row| row.name.starts_with("Flex");
    let custom = entries(&|row| matches!(row.opcode, Custom(_)) && !is_flex(row));
    let mut flex = [entries(&is_flex), Vec::from_iter(FLEX_NAMES.iter().map(|(flex, _)| format!("`{flex}`")))].concat();
    flex.sort();
    let mut reasons = Vec::from_iter(ROWS.iter().filter_map(|row| row.lower.err()));
    reasons.dedup();
    let refusal = |reason| format!("| {} | {reason} |\n", entries(&|row| row.lower.err() == Some(reason)).join(", "));
    format!(
        "## Builtin ({})\n\n{}\n\n## Custom\n\n{}\n\n## Flex\n\n{}\n\n\
         ## Refused\n\n| operators | why, and what to do |\n| --- | --- |\n{}",
        builtin.len(),
        builtin.join(", "),
        custom.join(", "),
        flex.join(", "),
        String::from_iter(reasons.into_iter().map(refusal))
    )
}
