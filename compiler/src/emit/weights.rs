//! The statics that hold the weights.

use super::int;
use crate::ir::BufferId;
use crate::plan::Plan;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// rustc needs memory for many copies of its largest static.
const BLOCK_BYTES: usize = 4 << 20;

/// Runs of whole constants, each of which becomes a static.
pub struct Blocks<'a> {
    plan: &'a Plan,
    starts: Vec<usize>,
}

impl<'a> Blocks<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let constants = plan.offsets.iter().filter(|(id, _)| plan.buffer(**id).is_constant());
        let mut offsets = Vec::from_iter(constants.map(|(_, &offset)| offset).filter(|offset| offset % 64 == 0));
        offsets.sort_unstable();
        let mut starts = vec![0];
        for offset in offsets {
            if offset - starts[starts.len() - 1] >= BLOCK_BYTES {
                starts.push(offset);
            }
        }
        Self { plan, starts }
    }

    pub fn are_large(&self) -> bool {
        self.plan.weights.len() > BLOCK_BYTES
    }

    /// The static that holds a constant, and its offset there.
    pub fn locate(&self, constant: BufferId) -> (Ident, usize) {
        let offset = self.plan.offsets[&constant];
        let block = self.starts.partition_point(|&start| start <= offset) - 1;
        (format_ident!("WEIGHTS_{block}"), offset - self.starts[block])
    }

    /// `bytes` is an expression for all the weights.
    pub fn emit(&self, bytes: &TokenStream) -> TokenStream {
        let ends = self.starts[1..].iter().copied().chain([self.plan.weights.len()]);
        let statics = self.starts.iter().zip(ends).enumerate().map(|(block, (&start, end))| {
            let name = format_ident!("WEIGHTS_{block}");
            let len = int(end - start);
            let start = int(start);
            quote!(static #name: Aligned<[u8; #len]> = Aligned(*WEIGHTS.split_at(#start).1.first_chunk().unwrap());)
        });
        quote!(const WEIGHTS: &[u8] = #bytes; #(#statics)*)
    }
}
