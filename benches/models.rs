//! Whole trained models, through the macro and through build.rs.

use criterion::{Criterion, criterion_group, criterion_main};
use std::hint::black_box;

tflite_aot::include_model!(Digits, "../models/digits.tflite");
tflite_aot::include_model!(Forecast, "../models/forecast.tflite");
tflite_aot::include_model!(Sines, "../models/sine.tflite", shape(x = [4, 1]));

macro_rules! bench {
    ($criterion:ident, $name:ident.$method:ident($input:expr)) => {
        let mut group = $criterion.benchmark_group(stringify!($name));
        let (mut included, mut built, input) = ($name::new(), build_script_example::$name::new(), $input);
        group.bench_function("macro", |bencher| bencher.iter(|| *included.$method(black_box(&input))));
        group.bench_function("build.rs", |bencher| bencher.iter(|| *built.$method(black_box(&input))));
        group.finish();
    };
}

fn models(criterion: &mut Criterion) {
    bench!(criterion, Digits.predict([[[[17]; 8]; 8]]));
    bench!(criterion, Forecast.step([[[0.5]]]));
    bench!(criterion, Sines.predict([[0.5], [1.5], [3.0], [4.5]]));
}

criterion_group!(benches, models);
criterion_main!(benches);
