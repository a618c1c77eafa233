//! A step's function, and its choice of instruction set.

use super::node::Body;
use super::parameters::Signature;
use super::scope::{Scope, value};
use super::spelling::{Variables, element, int, variable};
use crate::ir::{Node, Number, operator_names};
use crate::machine::Extension;
use crate::options::Options;
use crate::plan::Plan;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// What several steps share.
pub struct Template {
    /// That of its first use.
    pub signature: Signature,
    /// The numbers of each use.
    pub literals: Vec<Vec<Number>>,
}

impl Template {
    /// `varying` are the literals that differ between its uses, and so are arguments.
    pub fn function(&self, name: &Ident, varying: &[usize], plan: &Plan, options: &Options) -> TokenStream {
        let Signature { nodes, parameters, counters } = &self.signature;
        let mut names = Vec::new();
        let mut types = Vec::new();
        for (number, parameter) in parameters.iter().enumerate() {
            let role = match parameter.writes {
                true => "y",
                false if plan.buffer(parameter.buffer).is_constant() => "w",
                false => "x",
            };
            names.push(format_ident!("{role}{number}"));
            let element = element(parameter.dtype);
            let len = int(parameter.span.len());
            types.push(if parameter.writes { quote!(&mut [#element; #len]) } else { quote!(&[#element; #len]) });
        }
        let buffers = names.clone();
        for &slot in varying {
            names.push(value("k", slot));
            let element = element(self.literals[0][slot].lane().dtype());
            types.push(quote!(#element));
        }
        let mut bounds = Vec::new();
        for &(counter, id) in counters {
            let name = variable(id);
            let last = int(counter.count - 1);
            // The bound lets the optimiser drop the checks of what moves.
            bounds.push(quote!(let #name = lesser(#name, #last);));
            names.push(name);
            types.push(quote!(usize));
        }

        let variables = Variables(counters.iter().map(|&(counter, id)| (id, counter.count)).collect());
        let mut scope = Scope::new(&plan.machine, &buffers, variables);
        let body = Body { parameters, unroll_budget: options.unroll_budget }.block(&mut scope, nodes);
        let body = if scope.uses_vectors && plan.machine.lanes() > 1 {
            let extension =
                (plan.machine.may_extend_products && multiplies_integers(nodes)).then(|| quote!(for_integers));
            quote! {
                #[inline(always)]
                fn body<S: Simd>(simd: S, #(#names: #types),*) { #(#bounds)* #body }
                dispatch!(#extension level, body(#(#names),*));
            }
        } else if plan.machine.extension >= Extension::Dsp {
            quote!(let simd = Dsp; #(#bounds)* #body)
        } else {
            quote!(let simd = Scalar; #(#bounds)* #body)
        };
        let operators = operator_names(nodes).join(", ").replace(['*', '`', '[', '<'], "_");
        let doc = (!operators.is_empty()).then(|| format!(" {operators}")).map(|doc| quote!(#[doc = #doc]));
        quote!(#doc #[inline(never)] fn #name(level: Level, #(#names: #types),*) { #body })
    }
}

fn multiplies_integers(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match node.compute() {
        Some(compute) => compute.product().is_some_and(|product| !product.activations.dtype.is_float()),
        None => node.blocks().into_iter().any(|block| multiplies_integers(block)),
    })
}
