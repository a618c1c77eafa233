tflite_aot::include_model!(Sine, "models/sine.tflite");

fn main() {
    let (integers, two_rows) = ([[1_i32]], [[0.5_f32], [1.5]]);
    Sine::predict(&mut Sine::new(), &integers);
    Sine::predict(&mut Sine::new(), &two_rows);
}
