//! Where things live: one arena, and one block of weights.

mod arena;
mod goal;
mod lifetimes;
pub mod overlap;
mod peak;
mod verify;
mod weights;

pub use arena::alive_bytes;
pub use goal::within;
pub use lifetimes::Life;

use crate::error::Result;
use crate::ir::{Buffer, BufferId, Program};
use crate::limits;
use crate::machine::Machine;
use std::collections::HashMap;
use std::ops::Range;

/// The first byte of a stateful model's arena tells whether the state has its first values.
pub const STARTED_FLAG: usize = 0;

pub struct Plan {
    /// With its nodes grouped into steps.
    pub program: Program,
    pub machine: Machine,
    /// For each buffer: its bytes, and room for what kernels read past them.
    padded_bytes: Vec<usize>,
    /// The offset of each buffer: in the weights if it is a constant, and else in the arena.
    pub offsets: HashMap<BufferId, usize>,
    /// For each function.
    pub lives: Vec<Vec<Life>>,
    pub weights: Vec<u8>,
    pub arena_bytes: usize,
    pub state_bytes: usize,
    /// The state, and the most bytes that are alive at once.
    pub lower_bound_bytes: usize,
}

impl Plan {
    pub fn new(mut program: Program, machine: Machine) -> Result<Self> {
        crate::schedule::group_steps(&mut program);
        let mut plan = Self {
            padded_bytes: padded_bytes(&program),
            program,
            machine,
            offsets: HashMap::new(),
            lives: Vec::new(),
            weights: Vec::new(),
            arena_bytes: STARTED_FLAG + 1,
            state_bytes: 0,
            lower_bound_bytes: 0,
        };
        plan.place_state();
        for function in 0..plan.program.functions.len() {
            plan.place_function(function);
        }
        let most = if plan.machine.is_64_bit { limits::ARENA_BYTES } else { limits::ARENA_BYTES_32 };
        ensure!(
            plan.arena_bytes <= most,
            "the model needs {} bytes of memory, past the limit of {most}",
            plan.arena_bytes
        );
        plan.collect_weights();
        plan.verify()?;
        Ok(plan)
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.program.buffers[id.0]
    }

    /// The bytes that a buffer has, in the weights or in the arena.
    pub fn place(&self, id: BufferId) -> Range<usize> {
        self.offsets[&id]..self.offsets[&id] + self.padded_bytes[id.0]
    }

    fn place_state(&mut self) {
        for (id, &bytes) in self.padded_bytes.iter().enumerate().filter(|&(id, _)| self.program.buffers[id].is_state())
        {
            let offset = self.arena_bytes.next_multiple_of(self.machine.alignment(bytes));
            self.offsets.insert(BufferId(id), offset);
            self.arena_bytes = offset + bytes;
            self.state_bytes = self.arena_bytes;
        }
        self.lower_bound_bytes = self.state_bytes;
    }

    fn place_function(&mut self, index: usize) {
        let function = &self.program.functions[index];
        let mut lives = self.lifetimes(function);
        self.find_overlaps(function, &mut lives);
        for (life, offset) in lives.iter().zip(arena::allocate(&lives, self.state_bytes)) {
            self.offsets.insert(life.buffer, offset);
            self.arena_bytes = self.arena_bytes.max(offset + life.bytes);
        }
        self.lower_bound_bytes = self.lower_bound_bytes.max(self.state_bytes + arena::busiest(&lives).bytes);
        self.lives.push(lives);
    }
}

fn padded_bytes(program: &Program) -> Vec<usize> {
    let mut sizes = Vec::from_iter(program.buffers.iter().map(|buffer| buffer.bytes));
    for node in program.blocks().flatten() {
        node.visit(&mut |view, usage| {
            if usage.overread > 0 {
                sizes[view.buffer.0] = sizes[view.buffer.0].max(usage.reached_bytes(view));
            }
        });
    }
    sizes
}
