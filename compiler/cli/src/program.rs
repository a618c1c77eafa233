//! A model's generated code as a running program, and the calls that it is given.

use crate::arrays::{self, listed};
use crate::cache::{self, Toolchain};
use crate::model::Model;
use crate::slots::{bytes_of, members};
use crate::{emulated, package};
use anyhow::{Context, Result, ensure};
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;
use tflite_aot_compiler::{Compiled, Method, Slot};

/// The inputs of one or more calls.
pub struct Calls {
    pub count: usize,
    /// Call after call, and within each the inputs in order.
    pub bytes: Vec<u8>,
}

impl Calls {
    pub fn zeros(method: &Method) -> Self {
        Self { count: 1, bytes: vec![0; method.inputs.iter().map(bytes_of).sum()] }
    }

    /// With `sequence`, the first axis of each array counts calls.
    pub fn read(path: &Path, method: &Method, sequence: bool) -> Result<Self> {
        let arrays = arrays::read(path)?;
        let matched = arrays::matched("input", &method.inputs, &arrays)?;
        let first_axis = matched.first().and_then(|array| array.dims.first());
        let count = if sequence { first_axis.copied().unwrap_or(1) } else { 1 };
        let arrays = arrays::fitted("input", &method.inputs, &arrays, sequence.then_some(count))?;
        let mut bytes = Vec::new();
        for call in 0..count {
            for (slot, array) in method.inputs.iter().zip(&arrays) {
                let size = bytes_of(slot);
                bytes.extend_from_slice(&array.data[call * size..][..size]);
            }
        }
        Ok(Self { count, bytes })
    }
}

/// The signature to run: the only one, or the default one.
pub fn method(compiled: &Compiled) -> Result<&Method> {
    let methods = &compiled.api().methods;
    let method = methods.iter().find(|method| methods.len() == 1 || method.signature == "serving_default");
    method.with_context(|| {
        format!("choose a signature with --signature: {}", listed(methods.iter().map(|method| &method.signature)))
    })
}

/// The part of the harness that knows the model's types.
fn glue(method: &Method) -> String {
    let input_bytes = Vec::from_iter(method.inputs.iter().map(bytes_of));
    let input = |index: usize| format!("unsafe {{ inputs[{index}].tensor() }}");
    let argument = match method.inputs.len() {
        0 => String::new(),
        1 => input(0),
        _ => {
            let field = |(index, slot): (usize, &Slot)| format!("{}: {},", slot.field, input(index));
            let fields = String::from_iter(method.inputs.iter().enumerate().map(field));
            format!("Model{}Inputs {{ {fields} }}", method.type_infix)
        }
    };
    let sends = String::from_iter(members("results", &method.outputs).map(|result| format!("outputs.send({result});")));
    let name = &method.name;
    let question_mark = if method.can_fail { "?" } else { "" };
    format!(
        "const INPUT_BYTES: &[usize] = &{input_bytes:?};
        #[inline(never)]
        fn call(model: &mut Model, inputs: &[Input], outputs: &mut Outputs) -> Result<(), Error> {{
            // SAFETY: the command sends valid tensors, of the sizes above.
            let results = model.{name}({argument}){question_mark};
            {sends}
            Ok(())
        }}"
    )
}

/// Builds the model into the harness, runs that in `mode`, and gives what it wrote.
pub fn execute(model: &Model, compiled: &Compiled, mode: &str, calls: &Calls) -> Result<Vec<u8>> {
    if let Some(triple) = emulated::foreign_target(model)? {
        return Ok(emulated::run(model, triple, compiled, calls)?.outputs);
    }
    let mut files = package::model(compiled, "Model")?;
    files.push(("main.rs".into(), include_bytes!("harness/main.rs.in").into()));
    files.push(("call.rs".into(), glue(method(compiled)?).into()));
    let program = cache::build(&files, &Toolchain::host(model.threads > 1))?;

    let mut input = tempfile::tempfile()?;
    input.write_all(&calls.bytes)?;
    input.rewind()?;
    let output = Command::new(program)
        .env("RAYON_NUM_THREADS", model.threads.to_string())
        .args([mode, &calls.count.to_string()])
        .stdin(input)
        .output()?;
    ensure!(output.status.success(), "{} ({})", String::from_utf8_lossy(&output.stderr), output.status);
    Ok(output.stdout)
}
