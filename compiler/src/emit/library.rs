//! One function for each distinct step. Steps that differ only in their buffers, or in a few numbers, share one.

use super::function::Template;
use super::names::snake_case;
use super::parameters::{Parameter, Signature};
use super::spelling::{element, literal};
use crate::ir::{Block, Callee, Counter, Kind, Node, Term, operator_names};
use crate::options::Options;
use crate::plan::Plan;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::collections::HashMap;

/// One call of a step's function.
pub struct Instance {
    pub name: Ident,
    pub parameters: Vec<Parameter>,
    pub literals: Vec<TokenStream>,
    pub counters: Vec<Counter>,
}

/// A step, as the use numbered `number` of a template.
struct Usage {
    template: usize,
    number: usize,
    parameters: Vec<Parameter>,
    counters: Vec<Counter>,
}

#[derive(Default)]
pub struct Library {
    templates: Vec<Template>,
    known: HashMap<String, usize>,
    uses: Vec<Usage>,
}

fn for_each_term(nodes: &mut Block, mut visit: impl FnMut(&mut Term)) {
    for node in nodes {
        node.walk_mut(&mut |node| {
            let formulas = node.compute_mut().into_iter().flat_map(|compute| compute.formulas_mut());
            formulas.flat_map(|formula| &mut formula.terms).for_each(&mut visit);
        });
    }
}

impl Library {
    /// With all steps of the plan, in order.
    pub fn of(plan: &Plan) -> Self {
        let mut library = Self::default();
        for node in plan.program.blocks().flatten() {
            node.walk(&mut |node| {
                if let Kind::Step { body } = &node.kind {
                    library.add(Signature::of(plan, body));
                }
            });
        }
        library
    }

    fn add(&mut self, mut signature: Signature) {
        let mut literals = Vec::new();
        for_each_term(&mut signature.nodes, |term| {
            if let Term::Literal(number) = *term {
                *term = Term::Argument(literals.len(), number.lane());
                literals.push(number);
            }
        });
        let parameters = signature.parameters.clone();
        let counters = Vec::from_iter(signature.counters.iter().map(|&(counter, _)| counter));
        let kinds = Vec::from_iter(signature.nodes.iter().map(|node| &node.kind));
        let lens = Vec::from_iter(parameters.iter().map(|parameter| parameter.span.len()));
        let template = *self.known.entry(format!("{kinds:?}{lens:?}")).or_insert_with(|| {
            self.templates.push(Template { signature, literals: Vec::new() });
            self.templates.len() - 1
        });
        let uses = &mut self.templates[template].literals;
        self.uses.push(Usage { template, number: uses.len(), parameters, counters });
        uses.push(literals);
    }

    /// Gives the functions to `sink`. Returns a call for each step, and the module of custom operators.
    pub fn finish(
        mut self,
        plan: &Plan,
        options: &Options,
        sink: &mut dyn FnMut(TokenStream),
    ) -> (Vec<Instance>, TokenStream) {
        let mut headers = Vec::new();
        let mut aliases = Vec::new();
        for (index, template) in self.templates.iter_mut().enumerate() {
            let first = &template.literals[0];
            let varies = |&slot: &usize| template.literals.iter().any(|other| other[slot] != first[slot]);
            let varying = Vec::from_iter((0..first.len()).filter(varies));
            let nodes = &mut template.signature.nodes;
            for_each_term(nodes, |term| match *term {
                Term::Argument(slot, _) if !varying.contains(&slot) => *term = Term::Literal(first[slot]),
                _ => {}
            });
            aliases.extend(alias_custom_operator(&mut nodes[0], index));
            let stem = operator_names(nodes).first().map(|operator| snake_case(operator));
            let stem = stem.filter(|stem| stem.starts_with(|c: char| c.is_ascii_lowercase()));
            let name = format_ident!("{}_{index}", stem.as_deref().unwrap_or("copy"));
            sink(template.function(&name, &varying, plan, options));
            headers.push((name, varying));
        }
        let instance = |Usage { template, number, parameters, counters }| {
            let (name, varying): &(Ident, Vec<usize>) = &headers[template];
            let literals = varying.iter().map(|&slot| literal(self.templates[template].literals[number][slot]));
            Instance { name: name.clone(), parameters, literals: literals.collect(), counters }
        };
        let custom =
            (!aliases.is_empty()).then(|| quote!(mod custom { use super::super::*; use super::rt::F16; #(#aliases)* }));
        (self.uses.into_iter().map(instance).collect(), custom.unwrap_or_default())
    }
}

/// Makes a custom operator's node call a constant, which checks the type of the user's function, and gives that constant.
fn alias_custom_operator(node: &mut Node, index: usize) -> Option<TokenStream> {
    let Kind::Call { function: Callee::Custom { path, .. }, inputs, outputs } = &mut node.kind else { return None };
    let function = path.parse::<TokenStream>().unwrap_or_default();
    // Paths from where the model is included start two modules further up.
    let function = match path.split("::").next().map(str::trim) {
        Some("super") => quote!(super::super::#function),
        Some("self") => quote!(super::super).into_iter().chain(function.into_iter().skip(1)).collect(),
        _ => function,
    };
    let alias = format_ident!("OPERATOR_{index}");
    *path = format!("super::custom::{alias}");
    let [inputs, outputs] = [inputs, outputs].map(|views| Vec::from_iter(views.iter().map(|view| element(view.dtype))));
    Some(quote!(pub(super) const #alias: fn(&[u8], #(&[#inputs],)* #(&mut [#outputs]),*) = #function;))
}
