//! On inputs that 8 bits hold exactly, dynamic-range and blockwise layers give the float answer.

use test_suite::{Array, Model, assert_close, assert_ignores_old_arena, run};

fn check<M: Model>(case: &str) {
    let expected = Array { is_float: true, bytes: std::fs::read(format!("{case}.expected")).unwrap() };
    assert_close(std::any::type_name::<M>(), &run::<M>(case, 0), &[expected], 1e-5);
    assert_ignores_old_arena::<M>(case);
}

macro_rules! tests {
    ($case:literal, $ends:tt) => {
        #[test]
        fn gives_the_float_answer() {
            crate::check::<Scalar>($case);
            crate::check::<Sse2>($case);
            crate::check::<Avx2>($case);
            crate::check::<AvxVnni>($case);
            crate::check::<Widest>($case);
            crate::check::<ForDsp>($case);
            crate::check::<Float>($case);
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/narrow_weights.rs"));
