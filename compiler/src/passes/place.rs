//! Lets tensors share memory where that saves a copy or a buffer.

use super::alias::share;
use super::graph::{Graph, edit_blocks};
use crate::error::Result;
use crate::ir::{Access, Note, Program};

/// Computes the source of a copy where the copy would put it: inside a concatenation or a padded image, in an output,
/// in a loop's carried value or in the state.
pub fn remove_copies(program: &mut Program) -> Result<()> {
    backwards(program, |graph, index| {
        let (from, to) = graph.compute(index)?.as_copy().map(|(from, to)| (from.clone(), to.clone()))?;
        if from == to {
            return graph.take(index).map(drop);
        }
        let why = share(graph, &from, &to, index).err().filter(|_| !graph.builder.is_constant(&from))?;
        graph.note(index, Note { what: "a copy stays of", buffer: from.buffer, why });
        Some(())
    })
}

/// Steps read an input of this size where the caller has it. A smaller one is copied in no time, and is then aligned.
pub const FEWEST_BORROWED_BYTES: usize = 4096;

/// Puts a formula's result over an operand that is not needed afterwards. With `borrows_inputs`, large inputs stay.
pub fn work_in_place(program: &mut Program, borrows_inputs: bool) -> Result<()> {
    backwards(program, |graph, index| {
        let compute = graph.compute(index).filter(|compute| compute.source.is_none())?;
        let result = compute.stores[0].to.direct().filter(|view| graph.is_whole(view))?.clone();
        let is_borrowed = |buffer| graph.is_input(buffer) && graph.buffer(buffer).bytes >= FEWEST_BORROWED_BYTES;
        let operands = compute.formula.loads().filter_map(Access::direct);
        let operands = operands.filter(|view| !(borrows_inputs && is_borrowed(view.buffer)));
        let alike = Vec::from_iter(
            operands.filter(|view| (view.dtype, &view.strides) == (result.dtype, &result.strides)).cloned(),
        );
        alike.iter().find_map(|operand| share(graph, operand, &result, index).ok())
    })
}

/// That order settles the outermost destination before what goes into it.
fn backwards(program: &mut Program, place: impl Fn(&mut Graph, usize) -> Option<()>) -> Result<()> {
    edit_blocks(program, &mut |graph| {
        for index in graph.indices().rev() {
            place(graph, index);
            graph.builder.budget.check()?;
        }
        Ok(())
    })
}
