tflite_aot::include_model!(Forecast, "models/forecast.tflite");

fn main() {
    Forecast::new().predict(&[[[0.5]]]);
}
