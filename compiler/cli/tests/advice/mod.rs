//! Errors that say what to do, and reports that add up.

use crate::*;

#[test]
fn a_mistyped_target_gets_the_nearest() {
    Folder::new().fails(
        &["inspect", "my model.tflite", "--target", "thumbv7em-none-eabhf"],
        1,
        &["thumbv7em-none-eabihf"],
    );
}

#[test]
fn a_training_signature_can_be_left_out() {
    let graph = |signature: &str| {
        let mut g = Graph::default();
        let x = g.input(Tensor::f32(&[1]));
        let y = g.apply(NEG, &[], &[x], Tensor::f32(&[1]));
        if signature == "train" {
            g.custom("FlexReluGrad", &[], &[y], &[]);
        }
        g.returning(&[y]).signed(signature)
    };
    let folder = Folder::new();
    fs::write(folder.path("my model.tflite"), write(&["train", "infer"].map(graph), Layout::default())).unwrap();
    folder.fails(&["compile", "my model.tflite", "--out", "out"], 1, &["FlexReluGrad", "--signature infer"]);
    folder.succeeds(&["inspect", "my model.tflite", "--signature", "infer"]);
}

#[test]
fn a_dynamic_range_model_explains_its_differences() {
    let mut g = Graph::default();
    let inputs = [g.input(Tensor::f32(&[1, 2])), g.tensor(Tensor::i8(&[1, 2], 0.5, 0).holding(&[-2_i8, 3]))];
    let y = g.apply(FULLY_CONNECTED, &[], &inputs, Tensor::f32(&[1, 1]));
    let folder = Folder::with(g.returning(&[y]));
    folder.input(&[("arr_0", floats(&[1, 2], &[1.0, 10.0]))]);
    fs::write(folder.path("y.npy"), floats(&[1, 1], &[13.98])).unwrap();
    let output = folder.command(&[&RUN[..4], &["--expect", "y.npy"]].concat());
    assert!(!output.status.success() && String::from_utf8(output.stderr).unwrap().contains("dynamic-range"));
}

#[test]
fn reports_count_the_work_of_the_operators() {
    // With so few channels, a kernel multiplies by more than the model's weights.
    let mut g = Graph::default();
    let inputs = [g.input(Tensor::f32(&[1, 32, 32, 2])), g.tensor(Tensor::f32(&[2, 3, 3, 2]).holding(&[0.5_f32; 36]))];
    let options = [test_models::Field::Byte(0), test_models::Field::Int(1), test_models::Field::Int(1)];
    let y = g.apply(CONV_2D, &options, &inputs, Tensor::f32(&[1, 32, 32, 2]));
    let folder = Folder::with(g.returning(&[y]));
    for flags in [&[][..], &["--max-ram", "100"]] {
        let json = folder.command(&[&["inspect", "my model.tflite", "--json"], flags].concat()).stdout;
        let report: serde_json::Value = serde_json::from_slice(&json).unwrap();
        assert_eq!((&report["macs"], &report["operators"][0]["fate"]), (&(32 * 32 * 36).into(), &"kept".into()));
    }
    let profile = folder.text(&["bench", "my model.tflite", "--profile"]);
    let (steps, totals) = profile.split_once("\n\n").unwrap();
    assert!(steps.contains("padding and copies (CONV_2D)") && totals.contains("  CONV_2D\n"), "{profile}");
}
