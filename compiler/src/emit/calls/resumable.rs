//! A signature as a state machine, of which each call runs one slice.
//!
//! Nodes that fit in a slice together are one arm of a `match`, and longer loops and branches become jumps between arms.
//! The cursor holds the next arm, and then the pass of each loop around it.

use super::{CALLS_PER_FUNCTION, Emitter, is_beat};
use crate::emit::spelling::{int, variable};
use crate::ir::{Buffer, BufferId, Kind, LoopId, Node, Program, Storage};
use crate::plan::STARTED_FLAG;
use crate::schedule::most_cycles;
use proc_macro2::TokenStream;
use quote::quote;

/// The value of the arena's flag between two slices of a call.
pub const PAUSED: u8 = 2;
/// What an arm costs besides its nodes.
const ARM_CYCLES: f32 = 10.0;
/// A beat with more than this share of a slice gets arms of its own, so that it counts only in the passes that run it.
const BEAT_SHARE: f32 = 1.0 / 16.0;

/// Reserves the cursor, which lives from call to call as state does.
pub fn add_cursor(program: &mut Program) -> BufferId {
    fn depth(node: &Node) -> usize {
        usize::from(node.head().is_some()) + node.children().map(depth).max().unwrap_or(0)
    }
    let words = 1 + program.blocks().flatten().map(depth).max().unwrap_or(0);
    program.buffers.push(Buffer { bytes: words * size_of::<u32>(), storage: Storage::State, range: None });
    BufferId(program.buffers.len() - 1)
}

/// The function that an `async` method awaits between slices.
pub fn yield_now() -> TokenStream {
    quote! {
        pub async fn yield_now() {
            let mut has_yielded = false;
            let poll = |context: &mut core::task::Context| {
                if core::mem::replace(&mut has_yielded, true) {
                    return core::task::Poll::Ready(());
                }
                context.waker().wake_by_ref();
                core::task::Poll::Pending
            };
            core::future::poll_fn(poll).await;
        }
    }
}

/// The arms of one signature.
struct Arms {
    /// The number of the first. No two signatures share a number.
    first: usize,
    /// Each with its cycles, and an expression for the next.
    list: Vec<(f32, TokenStream)>,
    /// Those around the current node, outermost first, each with its number of passes.
    loops: Vec<(LoopId, usize)>,
}

impl Arms {
    fn next(&self) -> usize {
        self.first + self.list.len()
    }

    /// Adds an arm whose code comes later, and gives its number.
    fn reserve(&mut self, cycles: f32) -> usize {
        self.list.push((ARM_CYCLES + cycles, TokenStream::new()));
        self.next() - 1
    }

    fn fill(&mut self, arm: usize, code: TokenStream) {
        let passes = self.loops.iter().enumerate().map(|(depth, &(id, count))| {
            let [word, last] = [1 + depth, count.saturating_sub(1)].map(int);
            let pass = variable(id);
            // The bound lets the optimiser drop the checks of what moves.
            quote!(let #pass = (cursor[#word] as usize).min(#last);)
        });
        self.list[arm - self.first].1 = quote!(#(#passes)* #code);
    }

    /// Makes `arm` go on to the one after it if the condition holds, and else to the next that is added.
    fn skip_to_here(&mut self, arm: usize, unless: Option<TokenStream>) {
        let [after, here] = [arm + 1, self.next()].map(int);
        self.fill(arm, unless.map_or(quote!(#here), |holds| quote!(if #holds { #after } else { #here })));
    }
}

impl Emitter<'_> {
    /// The body of a function that runs one slice, and tells whether the call is complete.
    pub(super) fn slice(&mut self, nodes: &[Node], cursor: BufferId) -> TokenStream {
        let mut arms = Arms { first: self.arms, list: Vec::new(), loops: Vec::new() };
        self.add_arms(&mut arms, nodes);
        self.arms = arms.next() + 1;
        let limit = self.slice_limit;
        let cases = (arms.first..).zip(&arms.list).map(|(arm, (cycles, code))| {
            // With no more than the limit, any arm can start a slice.
            let [arm, cycles, limit] = [arm, cycles.min(limit) as usize, limit as usize].map(int);
            quote!(#arm => { spent += #cycles; if spent > #limit { break; } #code })
        });
        let words = self.plan.buffer(cursor).bytes / size_of::<u32>();
        let [flag, first, end, at, words] =
            [STARTED_FLAG, arms.first, arms.next(), self.plan.offsets[&cursor], words].map(int);
        let [complete, paused] = [true, false]
            .map(|is_complete| if self.can_fail { quote!(Ok(#is_complete)) } else { quote!(#is_complete) });
        quote! {
            let mut cursor: [u32; #words] = *read(&arena.0, #at);
            if arena.0[#flag] != #PAUSED || !(#first..#end).contains(&cursor[0]) {
                if arena.0[#flag] != 1 {
                    start(level, arena);
                }
                cursor = [0; #words];
                cursor[0] = #first;
            }
            arena.0[#flag] = 1;
            let mut spent = 0_u32;
            loop {
                cursor[0] = match cursor[0] {
                    #(#cases)*
                    _ => return #complete,
                };
            }
            *write(&mut arena.0, #at) = cursor;
            arena.0[#flag] = #PAUSED;
            #paused
        }
    }

    fn add_arms(&mut self, arms: &mut Arms, mut nodes: &[Node]) {
        while let [first, rest @ ..] = nodes {
            let (count, cycles) = self.fitting(nodes);
            if count == 0 {
                self.open(arms, first);
                nodes = rest;
                continue;
            }
            let (own, rest) = nodes.split_at(count);
            let work = if arms.list.len() < CALLS_PER_FUNCTION { self.block(own) } else { self.part(own) };
            let arm = arms.reserve(cycles);
            let next = int(arm + 1);
            arms.fill(arm, quote!(#work #next));
            nodes = rest;
        }
    }

    /// How many of the first nodes make one arm, and their cycles. A step always makes one.
    fn fitting(&self, nodes: &[Node]) -> (usize, f32) {
        let limit = self.slice_limit;
        let mut total = 0.0;
        for (count, node) in nodes.iter().enumerate() {
            let cycles = most_cycles(node, &self.plan.machine);
            let fits = match node.kind {
                Kind::Step { .. } if count == 0 => true,
                Kind::When { .. } if cycles > BEAT_SHARE * limit => false,
                _ => total + cycles <= limit,
            };
            if !fits {
                return (count, total);
            }
            total += cycles;
        }
        (nodes.len(), total)
    }

    /// Adds a loop or a branch as several arms.
    fn open(&mut self, arms: &mut Arms, node: &Node) {
        let holds = node.condition().map(|condition| self.is_true(condition));
        let start = int(arms.next());
        match &node.kind {
            Kind::Repeat { head, body } => {
                arms.loops.push((head.id, head.count));
                self.variables.0.insert(head.id, head.count);
                self.add_arms(arms, body);
                self.variables.0.remove(&head.id);
                let word = int(arms.loops.len());
                arms.loops.pop();
                let latch = arms.reserve(0.0);
                let [count, after] = [head.count, latch + 1].map(int);
                let code =
                    quote!(cursor[#word] += 1; if cursor[#word] < #count { #start } else { cursor[#word] = 0; #after });
                arms.fill(latch, code);
            }
            Kind::When { beat, body } => {
                let test = arms.reserve(0.0);
                self.add_arms(arms, body);
                arms.skip_to_here(test, Some(is_beat(*beat)));
            }
            Kind::While { test, body, .. } => {
                self.add_arms(arms, test);
                let test = arms.reserve(0.0);
                self.add_arms(arms, body);
                let latch = arms.reserve(0.0);
                arms.fill(latch, quote!(#start));
                arms.skip_to_here(test, holds);
            }
            Kind::If { then, otherwise, .. } => {
                let test = arms.reserve(0.0);
                self.add_arms(arms, then);
                let exit = arms.reserve(0.0);
                arms.skip_to_here(test, holds);
                self.add_arms(arms, otherwise);
                arms.skip_to_here(exit, None);
            }
            _ => unreachable!("any other node fits in an arm"),
        }
    }
}
