//! What a model is and what the compiler makes of it, also where it does not compile.
//!
//! The parts of an [`Inspection`] refer to each other by their positions in its lists. Names from the model are as the
//! file has them: pass them through [`printable`](crate::printable) before they reach a terminal.

mod graph;
mod open;
mod state;
mod steps;
mod trace;

pub use graph::{Bound, Fate, Operator, Signature, Tensor};
pub use open::Cause;
pub use steps::{Allocation, Step};
pub use trace::compile_traced;

use crate::compiled::{Compiled, compile_model};
use crate::error::Result;
use crate::metadata::Metadata;
use crate::ops;
use crate::options::Options;
use crate::tflite::Model;
use graph::Numbering;

/// The result of [`inspect`].
#[non_exhaustive]
pub struct Inspection {
    /// The compiled model, or why there is none.
    pub compiled: Result<Compiled>,
    /// What the model's author says about it.
    pub metadata: Metadata,
    /// Whether results depend on earlier calls.
    pub has_state: bool,
    /// Options of the command line that would make state of the inputs and outputs that pair up.
    pub state_suggestions: Vec<String>,
    /// The chosen entry points.
    pub signatures: Vec<Signature>,
    /// The tensors of the subgraphs that can run.
    pub tensors: Vec<Tensor>,
    /// The operators of those subgraphs.
    pub operators: Vec<Operator>,
    /// What leaves the sizes of tensors open.
    pub causes: Vec<Cause>,
    /// The generated steps, if it compiles.
    pub steps: Vec<Step>,
    /// The places in the arena, if it compiles. The state lies below them all.
    pub allocations: Vec<Allocation>,
}

/// Examines the contents of a .tflite file. It fails only if they cannot be read, or the options do not fit them.
pub fn inspect(file: &[u8], options: &Options) -> Result<Inspection> {
    let model = &Model::read(file)?;
    let metadata = Metadata::read(file, model);
    let mut survey = ops::survey(model, options)?;
    let numbering = Numbering::of(model, &survey);
    let mut tensors = graph::tensors(model, &survey, &numbering);
    let compiled = compile_model(model, &metadata, options);
    // What becomes of the operators is known also where only the memory is too much.
    let unlimited = (compiled.is_err() && options.max_ram.is_some())
        .then(|| compile_model(model, &metadata, &Options { max_ram: None, ..options.clone() }));
    let planned = unlimited.as_ref().unwrap_or(&compiled).as_ref().ok();
    if planned.is_some() {
        // The survey also tries operators that a compilation leaves out.
        survey.failures.clear();
    }
    let causes = open::causes(model, &survey, &numbering, &mut tensors);
    let plan = planned.map(|planned| steps::of(planned, &numbering));
    let mut operators = graph::operators(model, &survey, &numbering, plan.as_ref().map(|(steps, _)| steps));
    let (steps, allocations) = plan.filter(|_| compiled.is_ok()).unwrap_or_default();
    operators.iter_mut().for_each(|operator| operator.steps.truncate(steps.len()));
    let signatures = graph::signatures(model, &survey, &numbering);
    let has_state = survey.has_state || !options.state.is_empty();
    Ok(Inspection {
        has_state: match &compiled {
            Ok(compiled) => compiled.api().has_state,
            Err(_) => has_state || numbering.tensors(model).any(|(_, tensor)| tensor.is_variable),
        },
        state_suggestions: state::suggestions(&signatures, &tensors),
        signatures,
        operators,
        metadata,
        compiled,
        tensors,
        causes,
        steps,
        allocations,
    })
}
