//! The numbers that the .tflite schema gives to types and operators.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    F32 = 0,
    F16 = 1,
    I32 = 2,
    U8 = 3,
    I64 = 4,
    String = 5,
    Bool = 6,
    I16 = 7,
    I8 = 9,
    Resource = 13,
    I4 = 17,
    I2 = 19,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Builtin {
    pub code: i32,
    /// Which member of the union its options are, or 0 if we write none.
    pub options: u8,
}

macro_rules! builtins {
    ($($name:ident($code:literal, $options:literal))*) => {
        $(pub const $name: Builtin = Builtin { code: $code, options: $options };)*
    };
}

builtins! {
    DEQUANTIZE(6, 0) LOCAL_RESPONSE_NORMALIZATION(13, 13) PRELU(54, 0) POW(78, 0) ARG_MIN(79, 0) SIGN(158, 0)
    ADD(0, 11) AVERAGE_POOL_2D(1, 5) CONCATENATION(2, 10) CONV_2D(3, 1) DEPTHWISE_CONV_2D(4, 2) FULLY_CONNECTED(9, 8)
    LOGISTIC(14, 0) MAX_POOL_2D(17, 5) MUL(18, 21) RELU(19, 0) RELU6(21, 0) RESHAPE(22, 0) RESIZE_BILINEAR(23, 15)
    SOFTMAX(25, 9) TANH(28, 0) CUSTOM(32, 0) PAD(34, 0) GATHER(36, 23) TRANSPOSE(39, 0) MEAN(40, 27) SUB(41, 28)
    STRIDED_SLICE(45, 32) MAXIMUM(55, 0) LESS(58, 0) NEG(59, 0) TRANSPOSE_CONV(67, 49) TILE(69, 0) SUM(74, 27)
    REDUCE_MAX(82, 27) FLOOR_DIV(90, 0) FILL(94, 0) RESIZE_NEAREST_NEIGHBOR(97, 74) LEAKY_RELU(98, 75)
    MIRROR_PAD(100, 77) WHERE(109, 0) QUANTIZE(114, 0) HARD_SWISH(117, 0) WHILE(119, 93) CUMSUM(128, 102)
    L2_NORMALIZATION(11, 12) LOG_SOFTMAX(50, 0) UNIDIRECTIONAL_SEQUENCE_RNN(35, 31) BROADCAST_TO(130, 0)
    LOG(73, 0) IF(118, 92) RANGE(96, 0) ADD_N(106, 0) BATCH_MATMUL(126, 101)
    DYNAMIC_UPDATE_SLICE(151, 0) MATRIX_SET_DIAG(115, 0) SCATTER_ND(122, 0) SQRT(75, 0) RSQRT(76, 0) SQUARE(92, 0)
    DIV(42, 29) GREATER(61, 0) SELECT_V2(123, 0) CAST(53, 0) ABS(101, 0) EXP(47, 0) FLOOR_MOD(95, 0) SVDF(27, 6)
    UNIDIRECTIONAL_SEQUENCE_LSTM(44, 71) SLICE(65, 0) EMBEDDING_LOOKUP(7, 0) REVERSE_V2(105, 0) RANDOM_UNIFORM(148, 0)
    CALL_ONCE(129, 103) VAR_HANDLE(142, 111) READ_VARIABLE(143, 0) ASSIGN_VARIABLE(144, 0)
}
