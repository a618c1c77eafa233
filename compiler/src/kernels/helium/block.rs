//! The loops over a node's blocks, and over the vectors of each.

use super::LANES;
use super::formula::{self, Code};
use crate::emit::{Scope, int};
use crate::ir::Compute;
use crate::kernels::common::cost;
use proc_macro2::TokenStream;
use quote::quote;

/// Those of a block's sums, which lie on the stack.
pub const MOST_VECTORS: usize = 32;
/// To enter a product's assembly and the formula's loop.
const BLOCK_INSTRUCTIONS: f32 = 20.0;
/// To load a vector of sums, to saturate it, and to count.
const VECTOR_INSTRUCTIONS: f32 = 6.0;

/// Some rows of some vectors of columns, which are the node's last two axes.
#[derive(Clone, Copy)]
pub struct Block {
    pub rows: usize,
    pub vectors: usize,
    /// The columns of the node count up to a multiple of this.
    pub panel_columns: usize,
}

/// The length of the fewest equal parts that cover `len`, none longer than `most`. The last may overlap.
pub fn even_part(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most))
}

impl Block {
    fn padded_columns(self, compute: &Compute) -> usize {
        compute.dims[compute.rank() - 1].next_multiple_of(self.panel_columns)
    }

    /// For the whole node, if the sums of a block take `summing`.
    pub fn instructions(self, compute: &Compute, summing: usize) -> f32 {
        let [outer @ .., rows, _] = &compute.dims[..] else { unreachable!("a product has rows and columns") };
        let column_blocks = self.padded_columns(compute).div_ceil(LANES * self.vectors);
        let blocks = outer.iter().product::<usize>() * rows.div_ceil(self.rows) * column_blocks;
        let finishing =
            cost::of_finishing(compute, 1) * if formula::is_supported(compute) { 1.0 } else { LANES as f32 };
        let vectors = (self.rows * self.vectors) as f32;
        blocks as f32 * (BLOCK_INSTRUCTIONS + summing as f32 + vectors * (VECTOR_INSTRUCTIONS + finishing))
    }

    /// Runs a product whose `function` gives the sums of a block, row by row.
    pub fn product(self, compute: &Compute, scope: &mut Scope, function: TokenStream) -> TokenStream {
        let product = compute.product().expect("only products have sums");
        let (row_axis, column_axis) = (compute.rank() - 2, compute.rank() - 1);
        scope.name_axes(compute.rank());
        scope.run_vectors_along(None);
        let [activations, weights] = [&product.activations, &product.weights].map(|view| scope.tail(view));
        let finish = self.finish(compute, scope);
        let over = |axis: usize, len: usize, part: usize, body: TokenStream| {
            let index = &scope.indices[axis];
            let [count, last, part] = [len.div_ceil(part), len - part, part].map(int);
            quote!(for block in 0..#count { let #index = usize::min(block * #part, #last); #body })
        };
        let body = quote! {
            let mut sums = core::mem::MaybeUninit::uninit();
            let sums = #function(#activations, #weights, &mut sums);
            #finish
        };
        let body = over(row_axis, compute.dims[row_axis], self.rows, body);
        // The weights of some columns are fetched once, from flash, and the activations again and again.
        let body = scope.nest(&compute.dims, 0..row_axis, body);
        over(column_axis, self.padded_columns(compute), LANES * self.vectors, body)
    }

    /// The formula for the block at the current indices. Columns that fill no vector are finished one by one.
    pub fn finish(self, compute: &Compute, scope: &Scope) -> TokenStream {
        let column_axis = compute.rank() - 1;
        let column = &scope.indices[column_axis];
        let [columns, rows, vectors, lanes] = [compute.dims[column_axis], self.rows, self.vectors, LANES].map(int);
        let for_each_row = |body: TokenStream| {
            let row =
                (self.rows > 1).then(|| &scope.indices[column_axis - 1]).map(|row| quote!(let #row = #row + row;));
            let sums = compute.source.is_some().then(|| quote!(let sums = &sums[row * #vectors + vector];));
            quote!(for row in 0..#rows { #row #sums #body })
        };
        let sum = compute.source.is_some().then(|| quote!(let sum = sums[lane];));
        let scalar = scope.finish(compute);
        let by_lane = for_each_row(quote! {
            for lane in 0..#lanes { let #column = #column + lane; if #column < #columns { #sum #scalar } }
        });
        let for_each_vector =
            |body: TokenStream| quote!(for vector in 0..#vectors { let #column = #column + vector * #lanes; #body });
        if !formula::is_supported(compute) {
            return for_each_vector(by_lane);
        }
        let if_whole = |body: TokenStream| match self.padded_columns(compute) == compute.dims[column_axis] {
            true => body,
            false => quote!(if #column + #lanes <= #columns { #body } else { #by_lane }),
        };
        if self.rows > 1 {
            let Code { before, each } = formula::code(compute, scope, column_axis - 1);
            let each = for_each_row(each);
            for_each_vector(if_whole(quote!(#before #each)))
        } else {
            let Code { before, each } = formula::code(compute, scope, column_axis);
            let each = for_each_vector(if_whole(for_each_row(each)));
            quote!(#before #each)
        }
    }
}
