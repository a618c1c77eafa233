//! The call of a product's kernel, with the node's formula as the closure that finishes its sums.

use super::shape::Shape;
use crate::emit::Scope;
use crate::ir::{Access, Compute, DType, View};
use proc_macro2::TokenStream;
use quote::quote;

/// A kernel that touches more than this many second-level caches hold waits for memory, unless it asks some rows ahead.
const UNCACHED_SIZES: usize = 2;
const PREFETCHED_ROWS: isize = 32;

/// The images that the formula loads and stores.
pub fn images(compute: &Compute) -> impl Iterator<Item = &View> {
    compute.accesses().filter_map(Access::direct).filter(|view| !view.is_broadcast())
}

pub struct Call<'a, 'b> {
    shape: Shape<'a>,
    pub scope: &'a mut Scope<'b>,
    activations: TokenStream,
    weights: TokenStream,
}

impl<'a, 'b> Call<'a, 'b> {
    pub fn new(compute: &'a Compute, scope: &'a mut Scope<'b>) -> Self {
        let shape = Shape::of(compute);
        scope.name_axes(shape.axes.lines);
        let [activations, weights] = [&shape.product.activations, &shape.product.weights].map(|view| scope.tail(view));
        scope.indices.extend([quote!(line), quote!(row), quote!(column)]);
        scope.run_vectors_along(Some(shape.axes.columns));
        Self { shape, scope, activations, weights }
    }

    /// Gives 8-bit weights the type that selects their products, with `group` terms in a lane.
    pub fn in_groups_of(mut self, group: usize) -> Self {
        let weights = self.weights;
        self.weights = match self.shape.dtypes() {
            (DType::I8 | DType::U8, DType::I8) if !self.scope.machine.has_unsigned_products => match group {
                1 => quote!(weights_as::<Single>(#weights)),
                _ => quote!(weights_as::<Signed>(#weights)),
            },
            _ => weights,
        };
        self
    }

    /// Calls `function(simd, shape, activations, weights, finish)` for each batch.
    pub fn of(self, function: TokenStream, shape: TokenStream) -> TokenStream {
        let rows = self.shape.axes.rows;
        let uncached_bytes =
            self.scope.machine.caches.map_or(usize::MAX, |caches| UNCACHED_SIZES * caches.second_bytes);
        let is_uncached = |view: &&View| view.len() * view.dtype.size() > uncached_bytes && view.strides[rows] > 0;
        let ahead = |view: &View| View { offset: view.offset + PREFETCHED_ROWS * view.strides[rows], ..view.clone() };
        let prefetches = images(self.shape.compute).filter(is_uncached).map(|view| self.scope.prefetch(&ahead(view)));
        let prefetches = prefetches.collect();
        self.starting_with(function, shape, prefetches)
    }

    /// The same, with any scratch after the weights, and with `prologue` before the formula.
    pub fn starting_with(self, function: TokenStream, shape: TokenStream, prologue: TokenStream) -> TokenStream {
        let Self { scope, activations, weights, .. } = self;
        let scratch = self.shape.product.scratch.iter().map(|view| scope.tail_mut(view));
        let finish = scope.finish(self.shape.compute);
        let call = quote! {
            #function(simd, #shape, #activations, #weights, #(#scratch,)* #[inline(always)] |sum, line, row, column, lanes| {
                #prologue
                #finish
            });
        };
        scope.nest(&self.shape.compute.dims, 0..self.shape.axes.lines, call)
    }
}
