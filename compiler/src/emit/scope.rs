//! The names in a step's function, and statements for a formula at one position of the loops around it.

use super::spelling::{Variables, int, linear, literal};
use crate::ir::{Access, Compute, DType, Formula, Lane, Op, Store, Term, View};
use crate::machine::Machine;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

pub struct Scope<'a> {
    pub machine: &'a Machine,
    buffers: &'a [Ident],
    pub variables: Variables,
    /// The index along each axis.
    pub indices: Vec<TokenStream>,
    /// The axis that vectors run along. The variable `lanes` tells how many of their lanes count.
    vector_axis: Option<usize>,
    pub uses_vectors: bool,
}

/// The variable that holds a term.
pub fn value(prefix: &str, term: usize) -> Ident {
    format_ident!("{prefix}{term}")
}

impl<'a> Scope<'a> {
    pub fn new(machine: &'a Machine, buffers: &'a [Ident], variables: Variables) -> Self {
        Self { machine, buffers, variables, indices: Vec::new(), vector_axis: None, uses_vectors: false }
    }

    pub fn name_axes(&mut self, rank: usize) {
        self.indices = (0..rank).map(|axis| format_ident!("i{axis}").into_token_stream()).collect();
    }

    pub fn run_vectors_along(&mut self, axis: Option<usize>) {
        self.vector_axis = axis;
        self.uses_vectors |= axis.is_some();
    }

    pub fn vector_axis(&self) -> Option<usize> {
        self.vector_axis
    }

    /// `body` inside a plain loop for each of `axes` but that of the vectors, the first outermost.
    pub fn nest(&self, dims: &[usize], axes: impl DoubleEndedIterator<Item = usize>, body: TokenStream) -> TokenStream {
        axes.rev().filter(|&axis| dims[axis] > 1 && Some(axis) != self.vector_axis).fold(body, |body, axis| {
            let index = &self.indices[axis];
            let len = int(dims[axis]);
            quote!(for #index in counted(0..#len) { #body })
        })
    }

    pub fn buffer(&self, view: &View) -> &'a Ident {
        &self.buffers[view.buffer.0]
    }

    /// The place of a view's element at the current indices.
    pub fn position(&self, view: &View) -> TokenStream {
        self.position_in(view, false)
    }

    /// With `by_lane`, that of the lane in the variable `lane`.
    fn position_in(&self, view: &View, by_lane: bool) -> TokenStream {
        let index = |(axis, index): (usize, &TokenStream)| {
            if by_lane && Some(axis) == self.vector_axis { quote!((#index + lane)) } else { index.clone() }
        };
        let axes = self.indices.iter().enumerate().map(index).zip(view.strides.iter().copied());
        linear(view.offset, &Vec::from_iter(self.variables.moves(&view.moves, 1).chain(axes)))
    }

    /// A slice from that place on.
    pub fn tail(&self, view: &View) -> TokenStream {
        let (buffer, at) = self.locate(view);
        quote!(tail(#buffer, #at))
    }

    pub fn tail_mut(&self, view: &View) -> TokenStream {
        let buffer = self.buffer(view);
        let at = linear(view.offset, &Vec::from_iter(self.variables.moves(&view.moves, 1)));
        quote!(tail_mut(#buffer, #at))
    }

    pub fn prefetch(&self, view: &View) -> TokenStream {
        let (buffer, at) = self.locate(view);
        quote!(simd.prefetch(#buffer, #at);)
    }

    pub fn locate(&self, view: &View) -> (&'a Ident, TokenStream) {
        (self.buffer(view), self.position(view))
    }

    /// The distance between the lanes of an access, if it is regular.
    fn lane_stride(&self, access: &Access) -> Option<isize> {
        let stride = |view: &View| self.vector_axis.and_then(|axis| view.strides.get(axis).copied()).unwrap_or(0);
        access.offsets.iter().all(|offsets| stride(offsets) == 0).then(|| stride(&access.view))
    }

    /// That of the first lane if the lanes are neighbours or all the same, and else that of the lane in `lane`.
    pub fn address(&self, access: &Access) -> TokenStream {
        let by_lane = !matches!(self.lane_stride(access), Some(0 | 1));
        access.offsets.iter().fold(self.position_in(&access.view, by_lane), |address, offsets| {
            let buffer = self.buffer(offsets);
            let at = self.position_in(offsets, by_lane);
            quote!(usize::wrapping_add(#address, simd.get(#buffer, #at) as usize))
        })
    }

    pub fn load(&self, access: &Access) -> TokenStream {
        let buffer = self.buffer(&access.view);
        let at = self.address(access);
        match (access.view.dtype, self.lane_stride(access)) {
            (DType::U32, _) => quote!(i64::from(simd.get(#buffer, #at))),
            (DType::I64 | DType::F64, _) => quote!(simd.get(#buffer, #at)),
            (_, Some(0)) => quote!(simd.broadcast(#buffer, #at)),
            (_, Some(1)) => quote!(simd.load(#buffer, #at, lanes)),
            _ => quote!(simd.gather(#buffer, lanes, |lane| #at)),
        }
    }

    pub fn store(&self, store: &Store) -> TokenStream {
        let buffer = self.buffer(&store.to.view);
        let at = self.address(&store.to);
        let value = value("v", store.term);
        match (store.to.view.dtype, self.lane_stride(&store.to)) {
            (DType::U32, _) => quote!(simd.set(#buffer, #at, #value as u32);),
            (DType::I64 | DType::F64, _) => quote!(simd.set(#buffer, #at, #value);),
            (_, Some(0)) => quote!(simd.store(#buffer, #at, 1, #value);),
            (_, Some(1)) => quote!(simd.store(#buffer, #at, lanes, #value);),
            _ => quote!(simd.scatter(#buffer, lanes, |lane| #at, #value);),
        }
    }

    pub fn splat(lane: Lane, scalar: &TokenStream) -> TokenStream {
        match lane {
            Lane::F32 => quote!(simd.float(#scalar)),
            Lane::I32 => quote!(simd.int(#scalar)),
            Lane::I64 | Lane::F64 => scalar.clone(),
        }
    }

    /// A node's formula and its stores. The source's result is in the variable `sum`.
    pub fn finish(&self, compute: &Compute) -> TokenStream {
        let terms = self.formula(&compute.formula, "v");
        let stores = compute.stores.iter().map(|store| self.store(store));
        quote!(#terms #(#stores)*)
    }

    /// Binds each term to `prefix` and its number.
    pub fn formula(&self, formula: &Formula, prefix: &str) -> TokenStream {
        let statement = |(number, term): (usize, &Term)| {
            let name = value(prefix, number);
            let operands = term.operands().iter().map(|&operand| value(prefix, operand));
            let expression = match term {
                Term::Literal(number) => Self::splat(number.lane(), &literal(*number)),
                Term::Argument(slot, lane) => Self::splat(*lane, &value("k", *slot).into_token_stream()),
                Term::Load(access) => self.load(access),
                Term::Accumulator(_) => quote!(sum),
                Term::Apply(Op::MulHigh, terms) if matches!(formula.terms[terms[1]], Term::Literal(_)) => {
                    quote!(simd.mul_high_by_constant(#(#operands),*))
                }
                Term::Apply(Op::ShiftRight, terms) if matches!(formula.terms[terms[1]], Term::Load(_)) => {
                    quote!(simd.shift_right_by_variable(#(#operands),*))
                }
                Term::Apply(op, _) => {
                    let method = format_ident!("{}", op.method());
                    quote!(simd.#method(#(#operands),*))
                }
                Term::Lookup(table, _) => {
                    let method = format_ident!("lookup_{}", table.dtype.to_string());
                    let table = self.buffer(table);
                    quote!(simd.#method(#table, #(#operands)*))
                }
            };
            quote!(let #name = #expression;)
        };
        formula.terms.iter().enumerate().map(statement).collect()
    }
}
