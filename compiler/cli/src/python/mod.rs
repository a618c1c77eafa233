//! A model's crate as a Python package, which maturin builds.

use crate::package::{Files, Names};
use crate::slots::members;
use anyhow::{Result, ensure};
use tflite_aot_compiler::{Compiled, DType, Method, Slot, printable};

/// It continues the dependencies.
pub fn manifest(package: &str) -> String {
    format!("{DEPENDENCIES}\n[lib]\nname = \"{}\"\n{END_OF_MANIFEST}", package.replace('-', "_"))
}

const DEPENDENCIES: &str = "numpy = \"0.30\"\npyo3 = \"0.30\"\n";
const END_OF_MANIFEST: &str = r#"crate-type = ["cdylib", "rlib"]

# The package builds on its own, wherever it lies.
[workspace]
exclude = ["runtime"]
"#;

pub fn files(compiled: &Compiled, Names { name, package }: &Names) -> Result<Files> {
    let api = compiled.api();
    for slot in api.methods.iter().flat_map(|method| method.inputs.iter().chain(&method.outputs)) {
        let is_plain = slot.dtype != DType::F16 && !slot.complex;
        ensure!(is_plain, "--python takes no float16 or complex input or output, such as `{}`", printable(&slot.name));
    }
    let project = format!(
        "[build-system]\nrequires = [\"maturin>=1.9.4,<2\"]\nbuild-backend = \"maturin\"\n\n\
         [project]\nname = \"{package}\"\nversion = \"0.1.0\"\ndependencies = [\"numpy\"]\n"
    );
    let methods = String::from_iter(api.methods.iter().map(|own| method(name, own) + &constants(name, own)));
    let reset = if api.has_state {
        "\n    /// Returns the state to that of a new instance.\n    fn reset(&mut self) {\n        self.0.reset();\n    }\n"
    } else {
        ""
    };
    let module = package.replace('-', "_");
    let source = format!(
        r#"//! The Python module.

#![allow(unsafe_code, unused, non_snake_case)]

mod arrays;

use pyo3::prelude::*;
use tflite_aot_runtime::Tensor;

/// A compiled model, with all the memory that it needs to run. Give each thread its own.
#[pyclass(name = "{name}", module = "{module}")]
struct Instance(Box<crate::{name}>);

#[pymethods]
impl Instance {{
    #[new]
    fn new() -> Self {{
        Self(crate::{name}::boxed())
    }}
{methods}{reset}}}

#[pymodule]
fn {module}(module: &Bound<PyModule>) -> PyResult<()> {{
    module.add_class::<Instance>()
}}
"#
    );
    Ok(vec![
        ("pyproject.toml".into(), project.into()),
        ("src/python/mod.rs".into(), source.into()),
        ("src/python/arrays.rs".into(), include_bytes!("arrays.rs.in").into()),
    ])
}

/// The labels and the quantisation, as attributes of the class.
fn constants(name: &str, method: &Method) -> String {
    let mut text = String::new();
    for (role, slots) in [("input", &method.inputs), ("output", &method.outputs)] {
        for slot in slots {
            let stem = method.constant_stem(role, slots, slot);
            if !slot.metadata.labels.is_empty() {
                text += &format!(
                    "\n    #[classattr]\n    const {stem}_LABELS: &'static [&'static str] = crate::{name}::{stem}_LABELS;\n"
                );
            }
            if let Some(pair) = slot.quantization {
                text += &format!("\n    #[classattr]\n    const {stem}_QUANTIZATION: (f32, i32) = {pair:?};\n");
            }
        }
    }
    text
}

fn method(name: &str, method: &Method) -> String {
    let Method { name: function, type_infix, inputs, outputs, .. } = method;
    let each = |text: fn(&Slot) -> String| String::from_iter(inputs.iter().map(text));
    let described = |slots: &[Slot]| {
        Vec::from_iter(slots.iter().map(|slot| format!("{}: {}{:?}", slot.field, slot.dtype, slot.dims))).join(", ")
    };
    let doc = format!("({}) -> ({})", described(inputs), described(outputs));
    let parameters = each(|slot| format!(", {}: &Bound<'py, PyAny>", slot.field));
    let checks = each(|Slot { field, dtype, dims, .. }| {
        format!(
            "        let {field} = arrays::input::<{dtype}>({field:?}, {field}, &{dims:?})?;\n        let {field} = arrays::shaped(&{field})?;\n"
        )
    });
    let fields = each(|slot| format!("{},", slot.field));
    let argument = if inputs.len() > 1 { format!("crate::{name}{type_infix}Inputs {{ {fields} }}") } else { fields };
    let check = if method.can_fail { ".map_err(arrays::exception)?" } else { "" };
    let array = |(slot, tensor): (&Slot, String)| format!("arrays::output(_py, {tensor}.flat(), &{:?})", slot.dims);
    let arrays = Vec::from_iter(outputs.iter().zip(members("_outputs", outputs)).map(array));
    let result = match &arrays[..] {
        [] => "Ok(_py.None().into_bound(_py))".to_owned(),
        [only] => only.clone(),
        _ => {
            let entry = |(key, array): (String, &String)| format!("        dict.set_item({key:?}, {array}?)?;\n");
            let keys = crate::arrays::keys(outputs.iter().map(|slot| &slot.name));
            let entries = String::from_iter(keys.into_iter().zip(&arrays).map(entry));
            format!("let dict = pyo3::types::PyDict::new(_py);\n{entries}        Ok(dict.into_any())")
        }
    };
    format!(
        "
    /// {doc}
    fn {function}<'py>(&mut self, _py: Python<'py>{parameters}) -> PyResult<Bound<'py, PyAny>> {{
{checks}        let _model = &mut *self.0;
        let _outputs = _py.detach(move || _model.{function}({argument})){check};
        {result}
    }}
"
    )
}
