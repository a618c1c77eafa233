use super::{Block, Buffer, Builder, Compute, View};
use crate::error::Result;
use crate::limits::Budget;

#[derive(Debug)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub functions: Vec<Function>,
    /// Gives the state its first values. It is empty for a model without state.
    pub start: Block,
    /// How many loops have been named.
    pub loops: usize,
    pub budget: Budget,
}

/// One signature of the model.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub body: Block,
}

/// An input or output of the model.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    /// The whole of a buffer. Complex numbers have a last axis of two `f32`.
    pub view: View,
    pub complex: bool,
    /// The scale and the zero point.
    pub quantization: Option<(f32, i32)>,
}

impl Program {
    pub fn new(builder: Builder, functions: Vec<Function>, start: Block) -> Self {
        Self { buffers: builder.buffers, functions, start, loops: builder.loops, budget: builder.budget }
    }

    /// Lends the buffers and the budget to a builder, with which `edit` can add nodes.
    pub fn edit<T>(&mut self, edit: impl FnOnce(&mut Builder, &mut Self) -> T) -> T {
        let mut builder = Builder::default();
        let swap = |builder: &mut Builder, program: &mut Self| {
            std::mem::swap(&mut builder.buffers, &mut program.buffers);
            std::mem::swap(&mut builder.loops, &mut program.loops);
            std::mem::swap(&mut builder.budget, &mut program.budget);
        };
        swap(&mut builder, self);
        let result = edit(&mut builder, self);
        swap(&mut builder, self);
        result
    }

    /// Lets `edit` change each [`Compute`] where it is, and make constants for it.
    pub fn edit_computes(&mut self, edit: impl Fn(&mut Builder, &mut Compute) -> Result<()>) -> Result<()> {
        self.edit(|builder, program| {
            let mut result = Ok(());
            for node in program.blocks_mut().flatten() {
                node.walk_mut(&mut |node| {
                    if let (Some(compute), Ok(())) = (node.compute_mut(), &result) {
                        result = edit(builder, compute);
                    }
                });
            }
            result
        })
    }

    /// The bodies of the functions, and then the start.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.functions.iter().map(|function| &function.body).chain([&self.start])
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.functions.iter_mut().map(|function| &mut function.body).chain([&mut self.start])
    }
}

impl Function {
    pub fn can_fail(&self) -> bool {
        self.body.iter().any(|node| node.can_fail())
    }
}
