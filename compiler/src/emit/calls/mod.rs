//! The functions that call the steps in order, handing each its parts of the arena and the weights.

mod resumable;

pub use resumable::{PAUSED, add_cursor};

use super::Api;
use super::bands::{Bands, borrow_parts, part};
use super::library::{Instance, Library};
use super::parameters::Parameter;
use super::spelling::{Variables, element, int, linear, variable};
use super::weights::Blocks;
use crate::ir::{Beat, BufferId, Failure, Kind, Loop, Node, Purpose, View};
use crate::options::Options;
use crate::plan::{Plan, STARTED_FLAG};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::BTreeSet;

/// rustc's time grows faster than a function's length.
const CALLS_PER_FUNCTION: usize = 48;

/// Gives each function to `sink`, and returns a module with the user's custom operators.
pub fn emit(
    plan: &Plan,
    api: &Api,
    blocks: &Blocks,
    options: &Options,
    sink: &mut dyn FnMut(TokenStream),
) -> TokenStream {
    let (instances, custom) = Library::of(plan).finish(plan, options, sink);
    let mut emitter = Emitter {
        plan,
        blocks,
        has_probes: options.probes,
        instances: instances.into_iter().enumerate(),
        sink,
        parts: 0,
        can_fail: false,
        variables: Variables::default(),
        bands: None,
        borrowed: Vec::new(),
        arms: 0,
        slice_limit: options.slice_limit(&plan.machine),
    };
    let lanes = int(plan.machine.lanes());
    let start_call = (plan.state_bytes > 0).then(|| {
        let flag = int(STARTED_FLAG);
        quote!(if arena.0[#flag] == 0 { start(level, arena); arena.0[#flag] = 1; })
    });
    // Each codegen unit that inlined a function would take its own copy of the weights that it names.
    let placement = blocks.are_large().then(|| quote!(#[inline(never)]));
    for (index, (function, method)) in plan.program.functions.iter().zip(&api.methods).enumerate() {
        emitter.can_fail = function.can_fail();
        emitter.borrowed = method.borrowed.iter().map(|&position| function.inputs[position].view.buffer).collect();
        let name = format_ident!("run_{index}");
        let borrowed = emitter.borrowed_parameter();
        let probe = emitter.restart_probe();
        let (result, body) = match api.cursor {
            Some(cursor) => {
                let slice = emitter.slice(&function.body, cursor);
                let result = if emitter.can_fail { quote!(-> Result<bool, Error>) } else { quote!(-> bool) };
                (Some(result), quote!(#probe #slice))
            }
            None => {
                let steps = emitter.function_body(&function.body);
                let mut body = quote!(#probe #steps);
                if function.body.iter().any(Node::has_threads) {
                    body = quote!(in_pool(|| { #body }));
                }
                (emitter.result_type(), quote!(#start_call #body))
            }
        };
        (emitter.sink)(quote! {
            #placement pub fn #name(arena: &mut Arena, #borrowed) #result {
                let level = Level::up_to(#lanes);
                #body
            }
        });
    }
    if api.is_resumable() {
        (emitter.sink)(resumable::yield_now());
    }
    if start_call.is_some() {
        emitter.can_fail = false;
        emitter.borrowed.clear();
        let body = emitter.function_body(&plan.program.start);
        (emitter.sink)(quote!(#[cold] fn start(level: Level, arena: &mut Arena) { #body }));
    }
    custom
}

struct Emitter<'a> {
    plan: &'a Plan,
    blocks: &'a Blocks<'a>,
    has_probes: bool,
    /// One for each step, in order.
    instances: std::iter::Enumerate<std::vec::IntoIter<Instance>>,
    sink: &'a mut dyn FnMut(TokenStream),
    /// How many parts of long blocks have become functions.
    parts: usize,
    /// Whether the current signature can.
    can_fail: bool,
    variables: Variables,
    /// Inside a loop on threads.
    bands: Option<Bands>,
    /// The inputs of the current signature that the caller may keep outside the arena.
    borrowed: Vec<BufferId>,
    /// How many arms the earlier signatures have, if they are resumable.
    arms: usize,
    /// In cycles.
    slice_limit: f32,
}

impl Emitter<'_> {
    fn borrowed_parameter(&self) -> Option<TokenStream> {
        let count = int(self.borrowed.len());
        (!self.borrowed.is_empty()).then(|| quote!(borrowed: [Option<&[u8]>; #count],))
    }

    fn restart_probe(&self) -> Option<TokenStream> {
        self.has_probes.then(|| quote!(crate::restart_probe();))
    }

    fn result_type(&self) -> Option<TokenStream> {
        self.can_fail.then(|| quote!(-> Result<(), Error>))
    }

    fn function_body(&mut self, nodes: &[Node]) -> TokenStream {
        let body = self.block(nodes);
        if self.can_fail { quote!(#body Ok(())) } else { body }
    }

    fn block(&mut self, nodes: &[Node]) -> TokenStream {
        if nodes.len() <= CALLS_PER_FUNCTION || self.bands.is_some() {
            return nodes.iter().map(|node| self.node(node)).collect();
        }
        nodes.chunks(CALLS_PER_FUNCTION).map(|nodes| self.part(nodes)).collect()
    }

    /// Makes a function of `nodes`, and calls it.
    fn part(&mut self, nodes: &[Node]) -> TokenStream {
        let body = self.function_body(nodes);
        let name = format_ident!("part_{}", self.parts);
        self.parts += 1;
        let result = self.result_type();
        let variables = Vec::from_iter(self.variables.0.keys().copied().map(variable));
        let borrowed = self.borrowed_parameter();
        let passed = borrowed.as_ref().map(|_| quote!(borrowed,));
        (self.sink)(
            quote!(#[inline(never)] fn #name(level: Level, arena: &mut Arena, #borrowed #(#variables: usize),*) #result { #body }),
        );
        let check = self.can_fail.then(|| quote!(?));
        quote!(#name(level, arena, #passed #(#variables),*) #check;)
    }

    fn is_true(&self, condition: &View) -> TokenStream {
        let (memory, offset) = match self.plan.buffer(condition.buffer).is_constant() {
            true => self.blocks.locate(condition.buffer),
            false => (format_ident!("arena"), self.plan.offsets[&condition.buffer]),
        };
        let size = condition.dtype.size();
        let start = offset as isize + condition.offset * size as isize;
        let at = linear(start, &Vec::from_iter(self.variables.moves(&condition.moves, size)));
        let element = element(condition.dtype);
        quote!(read::<#element, 1>(&#memory.0, #at)[0] != 0)
    }

    fn node(&mut self, node: &Node) -> TokenStream {
        let holds = node.condition().map(|condition| self.is_true(condition));
        match &node.kind {
            Kind::Step { .. } => {
                self.instances.next().map(|(number, instance)| self.call(number, &instance)).unwrap_or_default()
            }
            Kind::Require { failure: Failure::IndexOutOfRange, .. } => {
                quote!(if !(#holds) { return Err(Error::IndexOutOfRange); })
            }
            Kind::Require { failure: Failure::DivisionByZero, .. } => {
                quote!(if !(#holds) { return Err(Error::DivisionByZero); })
            }
            Kind::Repeat { head, body } => self.repeat(node, *head, body),
            Kind::When { beat, body } => {
                let body = self.block(body);
                let is_beat = is_beat(*beat);
                quote!(if #is_beat { #body })
            }
            Kind::While { test, body, .. } => {
                let [test, body] = [test, body].map(|block| self.block(block));
                quote!(loop { #test if !(#holds) { break; } #body })
            }
            Kind::If { then, otherwise, .. } => {
                let [then, otherwise] = [then, otherwise].map(|block| self.block(block));
                quote!(if #holds { #then } else { #otherwise })
            }
            Kind::Compute(_) | Kind::Call { .. } => unreachable!("all work is in steps"),
        }
    }

    fn repeat(&mut self, node: &Node, head: Loop, body: &[Node]) -> TokenStream {
        let is_on_threads = head.purpose == Purpose::Threads;
        if is_on_threads {
            self.bands = Some(Bands::of(self.plan, head, node, &self.variables));
        }
        self.variables.0.insert(head.id, head.count);
        let body = self.block(body);
        self.variables.0.remove(&head.id);
        if let Some(bands) = self.bands.take_if(|_| is_on_threads) {
            let probe = self.restart_probe();
            let call = bands.run(self.plan, &self.variables, quote!(#probe #body));
            return quote!(#call #probe);
        }
        let pass = variable(head.id);
        let count = int(head.count);
        match head.purpose {
            // Hiding the count keeps the optimiser from writing out every pass.
            Purpose::Strips => quote!(for #pass in (0..#count).take(core::hint::black_box(#count)) { #body }),
            _ => quote!(for #pass in 0..#count { #body }),
        }
    }

    fn argument(&self, parameter: &Parameter) -> TokenStream {
        let within_band = self.bands.as_ref().and_then(|bands| bands.within(parameter));
        let Parameter { buffer, dtype, span, moves, writes } = within_band.as_ref().unwrap_or(parameter);
        let at = |offset: usize| {
            linear(
                offset as isize + span.start * dtype.size() as isize,
                &Vec::from_iter(self.variables.moves(moves, dtype.size())),
            )
        };
        if self.plan.buffer(*buffer).is_constant() {
            let (block, offset) = self.blocks.locate(*buffer);
            let at = at(offset);
            return quote!(read(&#block.0, #at));
        }
        let part = part(*buffer);
        let at = at(0);
        match self.borrowed.iter().position(|input| input == buffer).map(int) {
            Some(input) => quote!(read(borrowed[#input].unwrap_or(#part), #at)),
            None if *writes => quote!(write(#part, #at)),
            None => quote!(read(#part, #at)),
        }
    }

    fn call(&self, number: usize, Instance { name, parameters, literals, counters }: &Instance) -> TokenStream {
        let buffers = parameters.iter().map(|parameter| parameter.buffer);
        let buffers = BTreeSet::from_iter(buffers.filter(|&buffer| !self.plan.buffer(buffer).is_constant()));
        let parts = self.bands.is_none().then(|| borrow_parts(self.plan, &buffers));
        let arguments = parameters.iter().map(|parameter| self.argument(parameter));
        let counters = counters.iter().map(|&counter| self.variables.counter(counter));
        let is_in_band = self.bands.is_some();
        let probe = self.has_probes.then(|| quote!(crate::probe(#number, #is_in_band);));
        quote! {
            #parts
            #name(level, #(#arguments,)* #(#literals,)* #(#counters),*);
            #probe
        }
    }
}

fn is_beat(beat: Beat) -> TokenStream {
    let pass = variable(beat.of);
    let [first, last, period, phase] = [beat.first, beat.last(), beat.period, beat.first % beat.period].map(int);
    match beat {
        Beat { count: 1, .. } => quote!(#pass == #first),
        Beat { period: 1, .. } => quote!(matches!(#pass, #first..=#last)),
        _ => quote!(matches!(#pass, #first..=#last) && #pass % #period == #phase),
    }
}
