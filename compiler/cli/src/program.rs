//! A model's generated code as a running program, and the calls that it is given.

use crate::arrays::{self, listed};
use crate::cache::{self, Toolchain};
use crate::media::{self, Medium, Preparation};
use crate::model::Model;
use crate::slots::{bytes_of, members};
use crate::{emulated, package};
use anyhow::{Context, Result, ensure};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use tflite_aot_compiler::{Compiled, Method, Slot};

/// One or more calls of one signature.
#[derive(Clone)]
pub struct Calls {
    /// Its position among the model's methods.
    method: usize,
    pub count: usize,
    /// What they were made from, unless that is arrays.
    pub medium: Option<Medium>,
    /// Call after call, and within each the inputs in order.
    bytes: Vec<u8>,
}

impl Calls {
    /// For each signature that is named, the calls in its file. Without files, it gets one call on zeros.
    pub fn of_each(
        model: &Model,
        compiled: &Compiled,
        files: &[PathBuf],
        sequence: bool,
        preparation: &Preparation,
    ) -> Result<Vec<Self>> {
        let chosen = chosen_methods(model, compiled)?;
        ensure!(files.is_empty() || files.len() == chosen.len(), "give one --input after each --signature");
        let calls = |(position, index): (usize, usize)| {
            let method = &compiled.api().methods[index];
            let call_bytes: usize = method.inputs.iter().map(bytes_of).sum();
            let Some(path) = files.get(position) else {
                return Ok(Self { method: index, count: 1, medium: None, bytes: vec![0; call_bytes] });
            };
            if let Some((medium, bytes)) = media::read(path, method, compiled.api().has_state, preparation)? {
                return Ok(Self { method: index, count: bytes.len() / call_bytes, medium: Some(medium), bytes });
            }
            let (count, bytes) = Self::read(path, method, sequence)?;
            Ok(Self { method: index, count, medium: None, bytes })
        };
        chosen.into_iter().enumerate().map(calls).collect()
    }

    pub fn method<'a>(&self, compiled: &'a Compiled) -> &'a Method {
        &compiled.api().methods[self.method]
    }

    pub fn repeat(&mut self, times: usize) {
        self.count *= times;
        self.bytes = self.bytes.repeat(times);
    }

    /// As programs read them: their number, and then their inputs.
    pub fn write_all(all: &[Self], to: &mut impl Write) -> Result<()> {
        all.iter().try_for_each(|calls| {
            to.write_all(&u32::try_from(calls.count)?.to_le_bytes())?;
            Ok(to.write_all(&calls.bytes)?)
        })
    }

    /// The number of calls, and their bytes. With `sequence`, the first axis of each array counts calls.
    fn read(path: &Path, method: &Method, sequence: bool) -> Result<(usize, Vec<u8>)> {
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
        Ok((count, bytes))
    }
}

/// The calls whose outputs are wanted, or which are timed.
pub fn last(all: &[Calls]) -> &Calls {
    all.last().expect("a signature is chosen")
}

/// The positions of the signatures that are named, or else that of the only one or the default one.
fn chosen_methods(model: &Model, compiled: &Compiled) -> Result<Vec<usize>> {
    let methods = &compiled.api().methods;
    let find = |name: &str| {
        methods.iter().position(|method| methods.len() == 1 || method.signature == name).with_context(|| {
            format!("choose a signature with --signature: {}", listed(methods.iter().map(|method| &method.signature)))
        })
    };
    match &model.signatures[..] {
        [] => Ok(vec![find("serving_default")?]),
        names => names.iter().map(|name| find(name)).collect(),
    }
}

/// The statement of the harness that serves the calls of one method.
fn glue(method: &Method, is_last: bool) -> String {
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
        "{{
            #[inline(never)]
            fn call(model: &mut Model, inputs: &[Input], outputs: &mut Outputs) -> Result<(), Error> {{
                // SAFETY: the command sends valid tensors, of the sizes below.
                let results = model.{name}({argument}){question_mark};
                {sends}
                Ok(())
            }}
            harness::serve(&{input_bytes:?}, {is_last}, |inputs, outputs| call(model, inputs, outputs));
        }}"
    )
}

/// Builds the model into the harness, and makes all the calls on one instance. Gives what `mode` makes of the last.
pub fn execute(model: &Model, compiled: &Compiled, mode: &str, all: &[Calls]) -> Result<Vec<u8>> {
    if let Some(triple) = emulated::foreign_target(model)? {
        return Ok(emulated::run(model, triple, compiled, all)?.outputs);
    }
    let statement = |(index, calls): (usize, &Calls)| glue(calls.method(compiled), index + 1 == all.len());
    let statements = String::from_iter(all.iter().enumerate().map(statement));
    let mut files = package::model(compiled, "Model")?;
    files.push(("main.rs".into(), include_bytes!("harness/main.rs.in").into()));
    files.push(("call.rs".into(), format!("fn serve_all(model: &mut Model) {{ {statements} }}").into()));
    let program = cache::build(&files, &Toolchain::host(model.threads > 1))?;

    let mut input = tempfile::tempfile()?;
    Calls::write_all(all, &mut input)?;
    input.rewind()?;
    let output =
        Command::new(program).env("RAYON_NUM_THREADS", model.threads.to_string()).arg(mode).stdin(input).output()?;
    ensure!(output.status.success(), "{} ({})", String::from_utf8_lossy(&output.stderr), output.status);
    Ok(output.stdout)
}
