//! On inputs that 8 bits hold exactly, dynamic-range layers give the float answer.

use test_suite::{Array, Model, assert_close, assert_ignores_old_arena, run};

fn check<M: Model>(case: &str) {
    let expected = Array { is_float: true, bytes: std::fs::read(format!("{case}.expected")).unwrap() };
    let name = std::any::type_name::<M>();
    // Attention after such layers may round to 16 bits.
    let tolerance = if name.contains("long_attention") && !name.ends_with("Float") { 1e-3 } else { 1e-5 };
    assert_close(name, &run::<M>(case, 0), &[expected], tolerance);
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

#[test]
fn low_bit_weights_stay_packed() {
    // Beside them lie a few numbers for each column, and the padding of panels.
    const { assert!(int4_dense::ForDsp::WEIGHT_BYTES < 50 * 67 * 3 / 4) };
    const { assert!(int4_lookup::Widest::WEIGHT_BYTES < 96 * 96 * 2 / 3) };
    const { assert!(int2_tied_lookup::Widest::WEIGHT_BYTES < 96 * 96 / 2) };
    const { assert!(int4_blocks_tied_lookup::Widest::WEIGHT_BYTES < 96 * 96 * 2 / 3) };
}
