//! Convolutions give their sums, integers exactly, whichever method an instruction set takes.

use test_suite::{Array, Model, assert_close, assert_ignores_old_arena, run};

fn check<M: Model>(case: &str) {
    let expected =
        Array { is_float: case.contains("whole_floats"), bytes: std::fs::read(format!("{case}.expected")).unwrap() };
    assert_close(std::any::type_name::<M>(), &run::<M>(case, 0), &[expected], 2e-5);
    assert_ignores_old_arena::<M>(case);
}

macro_rules! tests {
    ($case:literal, $ends:tt) => {
        #[test]
        fn gives_the_sums_of_the_definition() {
            crate::check::<Sse2>($case);
            crate::check::<Avx2>($case);
            crate::check::<AvxVnni>($case);
            crate::check::<Widest>($case);
            crate::check::<Threaded>($case);
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/whole_sums.rs"));
