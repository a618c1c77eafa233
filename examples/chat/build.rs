//! Compiles the model that `MODEL` names, whose prefill takes `PREFILL` tokens.

use std::env::var;
use std::error::Error;
use tflite_aot_compiler::Builder;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=MODEL\ncargo::rerun-if-env-changed=PREFILL");
    let path = var("MODEL").map_err(|_| "set MODEL to the absolute path of a .tflite file")?;
    let length = var("PREFILL").unwrap_or("64".to_owned());
    let signature = format!("prefill_{length}");
    let source = Builder::new("Model", path).signature(&signature).signature("decode").state("kv_cache_*").compile()?;
    // The exporter puts the length into the signature's name.
    let names = format!(
        "const PREFILL: usize = {length};
        use ModelPrefill{length}Inputs as PrefillInputs;
        fn prefill(model: &mut Model, inputs: PrefillInputs) -> Result<(), tflite_aot::Error> {{
            model.{signature}(inputs).map(drop)
        }}"
    );
    Ok(std::fs::write(source.with_file_name("prefill.rs"), names)?)
}
