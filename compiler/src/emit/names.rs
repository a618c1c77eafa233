//! Rust names for what a model names freely.

use super::borrowed::borrowed_inputs;
use crate::ir::{BufferId, DType, Port};
use crate::metadata::{Metadata, TensorMetadata};
use crate::plan::Plan;
use crate::tflite::Model;
use std::collections::{HashMap, HashSet};

/// What the generated type offers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Api {
    /// Whether results depend on earlier calls.
    pub has_state: bool,
    /// One for each signature.
    pub methods: Vec<Method>,
    /// What the model's author says about it.
    pub metadata: Metadata,
    /// Where a resumable call has got to.
    pub(super) cursor: Option<BufferId>,
}

/// One signature of the generated type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Method {
    /// Its name in the model, which is empty if the model has no signatures.
    pub signature: String,
    /// The method that runs it.
    pub name: String,
    /// What stands between the model's name and `Inputs` in the name of its struct.
    pub type_infix: String,
    /// In the order of the subgraph's list.
    pub inputs: Vec<Slot>,
    /// In the order of the subgraph's list.
    pub outputs: Vec<Slot>,
    /// Whether it returns a `Result`.
    pub can_fail: bool,
    /// The positions of the inputs that it does not copy.
    pub(super) borrowed: Vec<usize>,
}

impl Method {
    /// What the names of its constants and helpers start with.
    pub(super) fn prefix(&self) -> String {
        if self.type_infix.is_empty() { String::new() } else { format!("{}_", self.name.trim_end_matches('_')) }
    }

    /// What the names of a slot's constants start with. It is one of `slots`, and `role` is `input` or `output`.
    pub fn constant_stem(&self, role: &str, slots: &[Slot], slot: &Slot) -> String {
        let field = if slots.len() > 1 { format!("_{}", slot.field.trim_end_matches('_')) } else { String::new() };
        format!("{}{role}{field}", self.prefix()).to_uppercase()
    }

    /// The method that gives the place of its inputs.
    pub fn accessor(&self) -> String {
        format!("{}input{}_mut", self.prefix(), if self.inputs.len() == 1 { "" } else { "s" })
    }

    /// The method that runs one slice of it, if the model is resumable.
    pub fn resume(&self) -> String {
        format!("{}resume", self.prefix())
    }

    /// The method that runs it on the inputs in that place.
    pub fn in_place(&self) -> String {
        format!("{}_in_place", self.name.trim_end_matches('_'))
    }
}

/// An input or an output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slot {
    /// Its name in the model.
    pub name: String,
    /// Its name in Rust.
    pub field: String,
    /// The type of its elements.
    pub dtype: DType,
    /// Its shape. That of a complex tensor ends in an axis for the two parts.
    pub dims: Vec<usize>,
    /// Whether it holds complex numbers.
    pub complex: bool,
    /// Its scale and zero point.
    pub quantization: Option<(f32, i32)>,
    /// What the model's author says about it.
    pub metadata: TensorMetadata,
}

/// A function's or a file's name from any text.
pub fn snake_case(text: &str) -> String {
    let mut name = String::new();
    let mut previous = '_';
    for c in text.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }) {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            name.push('_');
        }
        if c != '_' || previous != '_' {
            name.push(c.to_ascii_lowercase());
        }
        previous = c;
    }
    name.trim_end_matches('_').to_owned()
}

/// A type's name from any text.
pub fn camel_case(text: &str) -> String {
    let word = |word: &str| {
        word.chars().take(1).map(|c| c.to_ascii_uppercase()).chain(word.chars().skip(1)).collect::<String>()
    };
    snake_case(text).split('_').map(word).collect()
}

/// Hands out identifiers that are valid and differ from each other, also with any of `suffixes` or without underscores.
struct Namer {
    taken: HashSet<String>,
    /// Where to go on numbering each name.
    numbers: HashMap<String, usize>,
    suffixes: &'static [&'static str],
}

/// Those of every edition of Rust, and the words that it reserves.
const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super
    trait true try type typeof unsafe unsized use virtual where while yield";

impl Namer {
    fn name(&mut self, text: &str, fallback: &str) -> String {
        let mut base = snake_case(text);
        if !base.starts_with(|c: char| c.is_ascii_lowercase()) {
            base = snake_case(&format!("{fallback}_{base}"));
        }
        if KEYWORDS.split_whitespace().any(|keyword| keyword == base) {
            base.push('_');
        }
        let forms =
            |name: &str| Vec::from_iter(self.suffixes.iter().map(|suffix| format!("{name}{suffix}").replace('_', "")));
        let number = self.numbers.entry(base.clone()).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *number += 1;
            format!("{}_{number}", base.trim_end_matches('_'))
        });
        let mut candidates = [base.clone()].into_iter().chain(numbered);
        let name =
            candidates.find(|name| forms(name).iter().all(|form| !self.taken.contains(form))).unwrap_or_default();
        self.taken.extend(forms(&name));
        name
    }
}

fn slots(ports: &[Port], fallback: &str) -> Vec<Slot> {
    let mut namer = Namer { taken: HashSet::new(), numbers: HashMap::new(), suffixes: &[""] };
    let slot = |port: &Port| Slot {
        name: port.name.clone(),
        field: namer.name(&port.name, fallback),
        dtype: port.view.dtype,
        dims: port.view.dims.to_vec(),
        complex: port.complex,
        quantization: port.quantization,
        metadata: TensorMetadata::default(),
    };
    ports.iter().map(slot).collect()
}

/// Beside a signature `a`, the constants of `a_input` could have the names of those of `a`'s inputs.
fn unambiguous(signature: &str, plan: &Plan) -> String {
    let name = snake_case(signature);
    let is_signature = |stem: &str| plan.program.functions.iter().any(|other| snake_case(&other.name) == stem);
    let clashes = |role: &&str| name.match_indices(role).any(|(at, _)| is_signature(&name[..at]));
    ["_input", "_output"].into_iter().filter(clashes).fold(name.clone(), |name, role| name.replace(role, &role[1..]))
}

impl Api {
    /// Whether a call can be made in slices.
    pub fn is_resumable(&self) -> bool {
        self.cursor.is_some()
    }

    pub(crate) fn of(plan: &Plan, cursor: Option<BufferId>) -> Self {
        const SUFFIXES: &[&str] =
            &["", "in_place", "from_start", "input_mut", "inputs_mut", "begin", "resume", "async"];
        let has_state = plan.program.buffers.iter().filter(|buffer| buffer.is_state()).count() > cursor.iter().len();
        let taken =
            ["new", "boxed", "reset", "clone", "default", "inarena", "init", "arena", "weight", "t"].map(str::to_owned);
        let mut namer = Namer {
            taken: taken.into(),
            numbers: HashMap::new(),
            suffixes: if cursor.is_some() { SUFFIXES } else { &SUFFIXES[..5] },
        };
        let methods = plan.program.functions.iter().map(|function| {
            let is_alone = plan.program.functions.len() == 1;
            let name = if is_alone {
                if has_state { "step" } else { "predict" }.to_owned()
            } else {
                namer.name(&unambiguous(&function.name, plan), "signature")
            };
            Method {
                signature: function.name.clone(),
                type_infix: if is_alone { String::new() } else { camel_case(&name) },
                name,
                inputs: slots(&function.inputs, "input"),
                outputs: slots(&function.outputs, "output"),
                can_fail: function.can_fail(),
                // A call in slices outlasts the borrow.
                borrowed: if cursor.is_some() { Vec::new() } else { borrowed_inputs(plan, function) },
            }
        });
        Self { has_state, methods: methods.collect(), metadata: Metadata::default(), cursor }
    }

    pub(crate) fn described_by(mut self, metadata: &Metadata, model: &Model) -> Self {
        for method in &mut self.methods {
            for (slots, mut known) in
                [&mut method.inputs, &mut method.outputs].into_iter().zip(metadata.by_name(model, &method.signature))
            {
                slots
                    .iter_mut()
                    .for_each(|slot| slot.metadata = known.remove(&slot.name[..]).cloned().unwrap_or_default());
            }
        }
        Self { metadata: metadata.clone(), ..self }
    }
}
