//! The body of a step: calls of kernels, and inlined recurrent loops.

use super::parameters::Parameter;
use super::scope::Scope;
use super::spelling::{int, literal, variable};
use crate::ir::{BufferId, Callee, Compute, Kind, Loop, Node, Number, View};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use tflite_aot_runtime::kernels::Detection;

/// A loop works on local copies of buffers up to this size, which lets them live in registers.
const LARGEST_LOCAL_BYTES: usize = 512;
/// A pass with more multiply-accumulates gains nothing from unrolling.
const MOST_UNROLLED_MACS: u64 = 1024;

pub struct Body<'a> {
    pub parameters: &'a [Parameter],
    pub unroll_budget: usize,
}

impl Body<'_> {
    pub fn block(&self, scope: &mut Scope, nodes: &[Node]) -> TokenStream {
        let node = |node: &Node| match &node.kind {
            Kind::Compute(compute @ Compute { kernel: Some(kernel), .. }) => kernel.call(compute, scope),
            Kind::Call { function, inputs, outputs } => call(scope, function, inputs, outputs),
            Kind::Repeat { head, body } => self.repeat(scope, *head, body),
            _ => unreachable!("a step holds only work, and all of that has a kernel"),
        };
        nodes.iter().map(node).collect()
    }

    /// How many passes to write out in each round of a loop.
    fn copies(&self, count: usize, body: &[Node]) -> usize {
        let formulas = body.iter().filter_map(Node::compute).flat_map(Compute::formulas);
        let terms: usize = formulas.map(|formula| formula.terms.len()).sum();
        let is_small = body.iter().map(Node::macs).sum::<u64>() <= MOST_UNROLLED_MACS;
        let most = if is_small { self.unroll_budget / terms.max(1) } else { 1 };
        (1..=most.min(count)).rev().find(|&copies| count.is_multiple_of(copies)).unwrap_or(1)
    }

    fn repeat(&self, scope: &mut Scope, head: Loop, nodes: &[Node]) -> TokenStream {
        scope.variables.0.insert(head.id, head.count);
        let body = self.block(scope, nodes);
        let pass = variable(head.id);
        // Copies cost flash, and locals would take stack on top of the arena.
        let saves_memory = scope.machine.is_microcontroller();
        let copies = if saves_memory { 1 } else { self.copies(head.count, nodes) };
        let rounds = int(head.count / copies);
        let passes = if copies == 1 {
            quote!(for #pass in counted(0..#rounds) { #body })
        } else {
            let width = int(copies);
            let positions = (0..copies).map(int);
            quote!(for round in counted(0..#rounds) { #({ let #pass = round * #width + #positions; #body })* })
        };

        let is_small = |parameter: &Parameter| parameter.span.len() * parameter.dtype.size() <= LARGEST_LOCAL_BYTES;
        let local = self
            .parameters
            .iter()
            .enumerate()
            .filter(|(_, parameter)| !saves_memory && parameter.writes && is_small(parameter));
        let locals = Vec::from_iter(
            local.map(|(number, parameter)| scope.buffer(&View::row_major(BufferId(number), parameter.dtype, &[]))),
        );
        let numbers = Vec::from_iter((0..locals.len()).map(int));
        quote! {
            let mut locals = (#(Aligned(*#locals),)*);
            {
                #(let #locals = &mut locals.#numbers.0;)*
                #passes
            }
            #(*#locals = locals.#numbers.0;)*
        }
    }
}

fn call(scope: &mut Scope, function: &Callee, inputs: &[View], outputs: &[View]) -> TokenStream {
    scope.indices.clear();
    let slice = |view: &View, mutability: Option<TokenStream>| {
        if view.len() == 0 {
            return quote!(&#mutability []);
        }
        let (buffer, at) = scope.locate(view);
        let len = int(view.len());
        quote!(&#mutability #buffer[#at..][..#len])
    };
    let inputs = inputs.iter().map(|view| slice(view, None));
    let tensors = inputs.chain(outputs.iter().map(|view| slice(view, Some(quote!(mut)))));
    match function {
        Callee::TopK { k } => quote!(top_k(#k, #(#tensors),*);),
        Callee::NonMaxSuppression => quote!(non_max_suppression(#(#tensors),*);),
        Callee::Runtime { module, name, settings } => {
            let [module, name] = [module, name].map(|name| format_ident!("{name}"));
            quote!(#module::#name([#(#settings),*], #(#tensors),*);)
        }
        Callee::Slide { by } => quote!(slide(#by, #(#tensors),*);),
        Callee::Detect(Detection { classes, max_per_class, min_score, max_overlap }) => {
            let [min_score, max_overlap] = [min_score, max_overlap].map(|value| literal(Number::F32(*value)));
            let options = quote!(Detection { classes: #classes, max_per_class: #max_per_class, min_score: #min_score, max_overlap: #max_overlap });
            quote!(detect(#options, #(#tensors),*);)
        }
        Callee::Custom { path, options } => {
            let function = path.parse::<TokenStream>().unwrap_or_default();
            let options = Literal::byte_string(options);
            quote!(#function(#options, #(#tensors),*);)
        }
    }
}
