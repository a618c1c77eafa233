//! An output depends on the inputs in its window, and on no others.

use test_suite::Model;

const SIDE: usize = 24;

fn answer<M: Model>(input: &[f32]) -> Vec<f32> {
    let outputs = M::filled_with(0).call(&mut bytemuck::cast_slice(input)).unwrap();
    outputs[0].bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect()
}

/// Puts each odd value into one pixel of an image of zeros. All weights are 1.
fn check_one_pixel<M: Model>(channels: usize) {
    for odd in [1.0, 1e30, f32::INFINITY, f32::NAN] {
        for (line, row) in [(0, 0), (9, 14), (12, 12), (SIDE - 1, 7)] {
            let mut image = vec![0.0; SIDE * SIDE * channels];
            image[(line * SIDE + row) * channels] = odd;
            for (pixel, got) in answer::<M>(&image).into_iter().step_by(channels).enumerate() {
                let is_inside = (pixel / SIDE).abs_diff(line) <= 1 && (pixel % SIDE).abs_diff(row) <= 1;
                let expected = if is_inside { odd } else { 0.0 };
                let is_right = got == expected || got.is_nan() && expected.is_nan();
                assert!(is_right, "{odd} at line {line}, row {row} gives {got} at pixel {pixel}");
            }
        }
    }
}

#[test]
fn with_enough_channels_for_winograd() {
    check_one_pixel::<window_wide::Widest>(32);
}

#[test]
fn with_so_few_channels_that_pixels_share_a_vector() {
    check_one_pixel::<window_narrow::Widest>(2);
    check_one_pixel::<window_depthwise::Widest>(2);
}

#[test]
fn an_update_of_a_whole_tensor_leaves_nothing_of_it() {
    assert_eq!(answer::<window_update::Widest>(&[1.0, 2.0, 3.0, 4.0]), [-3.0, -4.0]);
}

macro_rules! tests {
    ($case:literal, $ends:tt) => {};
}

include!(concat!(env!("OUT_DIR"), "/windows.rs"));
