//! `extern "C"` entry points for a model's crate, and their header.

use crate::slots::{element_type, elements_of, members};
use tflite_aot_compiler::{Compiled, DType, Method, Slot};

/// Statuses other than zero, by their number less one.
const STATUSES: [&str; 4] = ["BAD_POINTER", "INDEX_OUT_OF_RANGE", "DIVISION_BY_ZERO", "PENDING"];

/// What one function does of a call.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Whole,
    Begin,
    Resume,
}

impl Entry {
    fn suffix(self) -> &'static str {
        match self {
            Self::Whole => "",
            Self::Begin => "_begin",
            Self::Resume => "_resume",
        }
    }

    fn comment(self) -> &'static str {
        match self {
            Self::Whole => "Returns 0, or one of the statuses above. Tensors are in row-major order.",
            Self::Begin => {
                "Takes the inputs of a call in slices. It abandons a call that is under way, and then resets any state."
            }
            Self::Resume => {
                "Runs one short slice, and returns PENDING. After the last it writes the outputs, and returns 0."
            }
        }
    }
}

pub struct CApi<'a> {
    pub compiled: &'a Compiled,
    /// The model's Rust type.
    pub name: &'a str,
    /// What every C name starts with.
    pub prefix: &'a str,
    pub is_bare_metal: bool,
}

fn c_type(dtype: DType) -> String {
    match dtype {
        DType::Bool => "bool".to_owned(),
        DType::F32 => "float".to_owned(),
        DType::F64 => "double".to_owned(),
        DType::F16 | DType::U8 | DType::U16 | DType::U32 => format!("uint{}_t", 8 * dtype.size()),
        _ => format!("int{}_t", 8 * dtype.size()),
    }
}

/// An input or an output, as a pointer that an entry point takes.
struct Parameter<'a> {
    name: String,
    is_input: bool,
    slot: &'a Slot,
    /// The tensor that it is copied to or from, as an expression in the entry point.
    tensor: String,
}

/// Inputs and then outputs.
fn parameters(method: &Method, entry: Entry) -> Vec<Parameter<'_>> {
    let mut parameters = Vec::new();
    for (slot, tensor) in method.inputs.iter().zip(members("places", &method.inputs)) {
        parameters.push(Parameter { name: format!("in_{}", slot.field), is_input: true, slot, tensor });
    }
    for (slot, tensor) in method.outputs.iter().zip(members("outputs", &method.outputs)) {
        parameters.push(Parameter { name: format!("out_{}", slot.field), is_input: false, slot, tensor });
    }
    parameters.retain(|parameter| entry != if parameter.is_input { Entry::Resume } else { Entry::Begin });
    parameters
}

impl Parameter<'_> {
    fn in_c(&self) -> String {
        let qualifier = if self.is_input { "const " } else { "" };
        format!(", {qualifier}{} *{}", c_type(self.slot.dtype), self.name)
    }

    fn in_rust(&self) -> String {
        let qualifier = if self.is_input { "const" } else { "mut" };
        format!(", {}: *{qualifier} {}", self.name, element_type(self.slot))
    }

    /// The header's macros for its length and quantisation.
    fn constants(&self, function: &str) -> String {
        let stem = format!("{function}_{}", self.name).to_uppercase();
        let mut text = format!("#define {stem}_LEN {} /* {:?} */\n", elements_of(self.slot), self.slot.dims);
        if let Some((scale, zero_point)) = self.slot.quantization {
            text += &format!("#define {stem}_SCALE {scale:e}f\n#define {stem}_ZERO_POINT ({zero_point})\n");
        }
        text
    }

    fn copy_statement(&self) -> String {
        let Self { name, tensor, .. } = self;
        let len = elements_of(self.slot);
        if self.is_input {
            format!("        core::ptr::copy({name}, {tensor}.flat_mut().as_mut_ptr(), {len});\n")
        } else {
            format!("        core::ptr::copy({tensor}.flat().as_ptr(), {name}, {len});\n")
        }
    }
}

impl CApi<'_> {
    fn alignment(&self) -> usize {
        if self.is_bare_metal { 8 } else { 64 }
    }

    fn entries(&self) -> &'static [Entry] {
        if self.compiled.api().is_resumable() { &[Entry::Whole, Entry::Begin, Entry::Resume] } else { &[Entry::Whole] }
    }

    fn declaration(&self, method: &Method) -> String {
        let prefix = self.prefix;
        let function = format!("{prefix}_{}", method.name);
        let constants =
            String::from_iter(parameters(method, Entry::Whole).iter().map(|parameter| parameter.constants(&function)));
        let prototype = |&entry: &Entry| {
            let signature = String::from_iter(parameters(method, entry).iter().map(Parameter::in_c));
            format!("/* {} */\nint32_t {function}{}({prefix}_t *model{signature});\n", entry.comment(), entry.suffix())
        };
        format!("\n{constants}{}", String::from_iter(self.entries().iter().map(prototype)))
    }

    pub fn header(&self) -> String {
        let prefix = self.prefix;
        let upper = prefix.to_uppercase();
        let alignment = self.alignment();
        let bytes = self.compiled.report().arena_bytes;
        let statuses =
            String::from_iter(STATUSES.iter().zip(1..).map(|(name, code)| format!("#define {upper}_{name} {code}\n")));
        let declarations = String::from_iter(self.compiled.api().methods.iter().map(|method| self.declaration(method)));
        format!(
            r#"/* Generated by tflite-aot. Edits will be lost. */
#ifndef {upper}_H
#define {upper}_H

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* All the memory of one instance. Zeroed memory, such as a static variable, is a new instance. */
typedef struct {{
    alignas({alignment}) uint8_t bytes[{bytes}];
}} {prefix}_t;

/* BAD_POINTER is for a pointer that is null or misaligned. Only a resumable call is PENDING. */
{statuses}
/* Makes any memory a new instance, and so forgets any state. */
int32_t {prefix}_init({prefix}_t *model);
{declarations}
#ifdef __cplusplus
}}
#endif

#endif
"#
        )
    }

    fn entry_point(&self, method: &Method, entry: Entry) -> String {
        let mut parameters = parameters(method, entry);
        let signature = String::from_iter(parameters.iter().map(Parameter::in_rust));
        // The pointer to an empty tensor may be anything.
        parameters.retain(|parameter| elements_of(parameter.slot) > 0);
        let checks = String::from_iter(parameters.iter().map(|parameter| format!(" || is_bad({})", parameter.name)));
        let (inputs, outputs): (Vec<_>, Vec<_>) = parameters.iter().partition(|parameter| parameter.is_input);
        let copies_in = String::from_iter(inputs.into_iter().map(Parameter::copy_statement));
        let copies_out = String::from_iter(outputs.into_iter().map(Parameter::copy_statement));
        let mut call = match entry {
            Entry::Whole => format!("model.{}()", method.in_place()),
            Entry::Begin => "()".to_owned(),
            Entry::Resume => format!(
                "match model.{}() {{ Poll::Ready(result) => result, Poll::Pending => return 4 }}",
                method.resume()
            ),
        };
        if method.can_fail && entry != Entry::Begin {
            call = format!(
                "match {call} {{
            Ok(outputs) => outputs,
            Err(error) => return status(error),
        }}"
            );
        }
        let Self { name, prefix, .. } = self;
        let function = format!("{}{}", method.name, entry.suffix());
        let places = if entry == Entry::Resume { "()".to_owned() } else { format!("model.{}()", method.accessor()) };
        format!(
            r#"
#[unsafe(no_mangle)]
unsafe extern "C" fn {prefix}_{function}(model: *mut crate::{name}{signature}) -> i32 {{
    if is_bad(model){checks} {{
        return 1;
    }}
    // SAFETY: the header gives the size of everything that the pointers point to.
    unsafe {{
        let model = &mut *model;
        let places = {places};
{copies_in}        let outputs = {call};
{copies_out}    }}
    0
}}
"#
        )
    }

    pub fn source(&self) -> String {
        let Self { name, prefix, .. } = self;
        let methods = &self.compiled.api().methods;
        let entry_points = String::from_iter(
            methods.iter().flat_map(|method| self.entries().iter().map(|&entry| self.entry_point(method, entry))),
        );
        let alignment = self.alignment();
        format!(
            r#"//! The functions of `include/{prefix}.h`.

#![allow(unsafe_code, unused)]

use core::task::Poll;
use tflite_aot_runtime::{{Error, F16, Tensor}};

#[cfg(not(target_os = "none"))]
extern crate std;

#[cfg(all(target_os = "none", feature = "panic-handler"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {{
    loop {{}}
}}

// With a larger alignment, an instance would be larger than the header says.
const _: () = assert!(align_of::<crate::{name}>() <= {alignment}, "give `tflite-aot compile` and Cargo the same target");

fn is_bad<T>(pointer: *const T) -> bool {{
    pointer.is_null() || !pointer.is_aligned()
}}

fn status(error: Error) -> i32 {{
    if error == Error::IndexOutOfRange {{ 2 }} else {{ 3 }}
}}

#[unsafe(no_mangle)]
unsafe extern "C" fn {prefix}_init(model: *mut crate::{name}) -> i32 {{
    if is_bad(model) {{
        return 1;
    }}
    // SAFETY: the header gives the size, and zeroed memory is a new instance.
    unsafe {{ model.write_bytes(0, 1) }};
    0
}}
{entry_points}"#
        )
    }
}
