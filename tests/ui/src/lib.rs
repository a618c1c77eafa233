//! Each file in `cases/` must fail to compile, with the error beside it.

#[test]
fn mistakes_are_compile_errors() {
    // The macro's paths start at the crate that trybuild makes.
    let program = std::env::current_exe().unwrap();
    let models = program.ancestors().nth(3).unwrap().join("tests/trybuild/test-ui/models");
    std::fs::create_dir_all(&models).unwrap();
    for name in ["forecast.tflite", "median.tflite", "sine.tflite"] {
        std::fs::copy(format!("../../models/{name}"), models.join(name)).unwrap();
    }
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
