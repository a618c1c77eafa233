tflite_aot::include_model!(UnknownOperator, "models/median.tflite");
tflite_aot::include_model!(WrongShape, "models/sine.tflite", shape(x = [1, 2]));

fn main() {}
