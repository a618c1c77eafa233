//! Single kernels, as the one-operator models of the tests.

use criterion::{Criterion, criterion_group, criterion_main};
use std::hint::black_box;
use tflite_aot::Tensor;

macro_rules! kernels {
    ($($name:ident: $path:literal,)*) => {
        $(fn $name(criterion: &mut Criterion) {
            tflite_aot::include_model!(Kernel, $path);
            let values = Vec::from_iter((-9_i8..9).cycle().take(Kernel::INPUT_LEN).map(Into::into));
            let (mut kernel, input) = (Kernel::boxed(), KernelInput::from_flat(&values).unwrap());
            criterion.bench_function(stringify!($name), |bencher| {
                bencher.iter(|| _ = black_box(kernel.predict(black_box(input))));
            });
        })*

        criterion_group!(benches, $($name),*);
    };
}

kernels! {
    conv_3x3_f32: "../tests/suite/recorded/conv_3x3_f32.tflite",
    conv_3x3_int8: "../tests/suite/recorded/conv_3x3_int8.tflite",
    conv_1x1_f32: "../tests/suite/recorded/conv_1x1_f32.tflite",
    conv_1x1_int8: "../tests/suite/recorded/conv_1x1_int8.tflite",
    depthwise_3x3_f32: "../tests/suite/recorded/depthwise_3x3_f32.tflite",
    depthwise_3x3_int8: "../tests/suite/recorded/depthwise_3x3_int8.tflite",
    dense_vector_f32: "../tests/suite/recorded/dense_vector_f32.tflite",
    dense_vector_int8: "../tests/suite/recorded/dense_vector_int8.tflite",
    softmax_f32: "../tests/suite/recorded/softmax_f32.tflite",
    softmax_int8: "../tests/suite/recorded/softmax_int8.tflite",
}

criterion_main!(benches);
