//! Checks what every stage must preserve. A failure here is a fault in the compiler, not in the model.

use super::{Block, Buffer, Compute, Kind, LoopId, Node, Program, Term};
use crate::error::Result;

impl Program {
    /// `stage` names what changed the program last.
    pub fn verify(&self, stage: &str) -> Result<()> {
        let written = self.buffers.iter().map(|buffer| buffer.is_constant() || buffer.is_state()).collect();
        let mut verifier = Verifier { buffers: &self.buffers, written, loops: Vec::new() };
        verifier.program(self).map_err(|error| error.blaming(stage))
    }
}

struct Verifier<'a> {
    buffers: &'a [Buffer],
    /// For each buffer, whether something has written it.
    written: Vec<bool>,
    /// The loops around the current node.
    loops: Vec<LoopId>,
}

impl Verifier<'_> {
    fn program(&mut self, program: &Program) -> Result<()> {
        for function in &program.functions {
            function.inputs.iter().for_each(|port| self.written[port.view.buffer.0] = true);
            self.block(&function.body)?;
            let mut outputs = function.outputs.iter().map(|port| &port.view);
            ensure!(outputs.all(|view| view.len() == 0 || self.written[view.buffer.0]), "an output is never written");
        }
        self.block(&program.start)
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        for node in block {
            match &node.kind {
                Kind::Compute(compute) => verify_compute(compute)?,
                Kind::When { beat, .. } => ensure!(self.loops.last() == Some(&beat.of), "a beat is outside its loop"),
                _ => {}
            }
            let depth = self.loops.len();
            self.loops.extend(node.head().map(|head| head.id));
            node.blocks().into_iter().try_for_each(|inner| self.block(inner))?;
            self.loops.truncate(depth);
            self.views(node)?;
        }
        Ok(())
    }

    fn views(&mut self, node: &Node) -> Result<()> {
        let mut uses = Vec::new();
        node.visit_own(&mut |view, usage| uses.push((view, usage)));
        for (view, usage) in uses.into_iter().filter(|(view, _)| view.len() > 0) {
            let buffer = &self.buffers[view.buffer.0];
            let extent = view.extent();
            let is_inside = extent.start >= 0 && extent.end as usize * view.dtype.size() <= buffer.bytes;
            ensure!(is_inside, "{view} leaves its buffer");
            let mut counters = view.moves.iter().map(|(counter, _)| counter);
            ensure!(counters.all(|counter| self.loops.contains(&counter.of)), "{view} moves outside its loop");
            ensure!(usage.writes || self.written[view.buffer.0], "{view} is read before it is written");
            ensure!(!usage.writes || !buffer.is_constant(), "the constant {view} is written");
            self.written[view.buffer.0] = true;
        }
        Ok(())
    }
}

fn verify_compute(compute: &Compute) -> Result<()> {
    for formula in compute.formulas() {
        for (number, term) in formula.terms.iter().enumerate() {
            ensure!(term.operands().iter().all(|&operand| operand < number), "a term uses a later one");
            if let Term::Apply(op, operands) = term {
                let lanes = operands.iter().map(|&operand| formula.terms[operand].lane());
                ensure!(lanes.eq(op.operands().iter().copied()), "{op:?} has operands of the wrong type");
            }
        }
    }
    for store in &compute.stores {
        ensure!(compute.formula.terms[store.term].lane() == store.to.view.dtype.lane(), "a store has the wrong type");
    }
    let mut views = compute.accesses().flat_map(|access| access.views());
    ensure!(views.all(|view| view.dims == compute.dims), "a view has the wrong shape");
    if let Some(product) = compute.product() {
        let factors = [&product.activations, &product.weights];
        let are_alike = compute.kernel.is_some() || product.blocks.is_some() || factors[0].dims == factors[1].dims;
        let fit = factors.iter().all(|factor| factor.dims.starts_with(&compute.dims));
        ensure!(are_alike && fit, "a product's operands differ in shape");
    }
    Ok(())
}
