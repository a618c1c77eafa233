//! Operators at the edges of their definitions, and where LiteRT's reference kernels are broken.

use test_suite::{Array, Model, TOLERANCE, assert_close, run};

fn assert_gives_the_answer<M: Model>(case: &str) {
    let got = run::<M>(case, 0);
    let answer = Array { bytes: std::fs::read(format!("{case}.outputs")).unwrap(), ..got[0] };
    assert_close(std::any::type_name::<M>(), &got, &[answer], TOLERANCE);
}

macro_rules! tests {
    ($case:literal, $ends:tt) => {
        #[test]
        fn gives_the_answer() {
            crate::assert_gives_the_answer::<Scalar>($case);
            crate::assert_gives_the_answer::<Widest>($case);
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/edges.rs"));
