fn main() -> Result<(), tflite_aot_compiler::Error> {
    tflite_aot_compiler::Builder::new("BuiltDigits", "../../models/digits.tflite").compile()?;
    tflite_aot_compiler::Builder::new("BuiltSine", "../../models/sine.tflite").compile()?;
    Ok(())
}
