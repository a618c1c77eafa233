//! Numbers, types and places as Rust.

use crate::ir::{Counter, DType, LoopId, Number};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeMap;
use std::fmt::Debug;

pub fn int(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

/// The type of an element in the arena.
pub fn element(dtype: DType) -> Ident {
    match dtype {
        DType::Bool => format_ident!("u8"),
        DType::F16 => format_ident!("F16"),
        _ => format_ident!("{dtype}"),
    }
}

/// A struct of the runtime that holds only integers and flags. Its `Debug` form is Rust.
pub fn spelled(value: &impl Debug) -> TokenStream {
    format!("{value:?}").parse().unwrap_or_default()
}

pub fn literal(number: Number) -> TokenStream {
    let literal = match number {
        Number::I32(value) => Literal::i32_unsuffixed(value),
        Number::I64(value) => Literal::i64_suffixed(value),
        Number::F32(value) if value.is_finite() => Literal::f32_unsuffixed(value),
        Number::F64(value) if value.is_finite() => Literal::f64_suffixed(value),
        _ => {
            let float = element(number.lane().dtype());
            return match number.float() {
                value if value.is_nan() => quote!(#float::NAN),
                value if value > 0.0 => quote!(#float::INFINITY),
                _ => quote!(#float::NEG_INFINITY),
            };
        }
    };
    quote!(#literal)
}

/// `start` plus each index times its factor, ordered so that no partial sum is negative.
pub fn linear(start: isize, terms: &[(TokenStream, isize)]) -> TokenStream {
    let scaled = |(index, factor): &(TokenStream, isize)| {
        let magnitude = int(factor.unsigned_abs());
        if factor.abs() == 1 { quote!(#index) } else { quote!(#index * #magnitude) }
    };
    let mut added = Vec::from_iter(terms.iter().filter(|(_, factor)| *factor > 0).map(scaled));
    if start != 0 || added.is_empty() {
        let start = int(start as usize);
        added.push(quote!(#start));
    }
    let subtracted = terms.iter().filter(|(_, factor)| *factor < 0).map(scaled);
    quote!(#(#added)+* #(- #subtracted)*)
}

pub fn variable(id: LoopId) -> Ident {
    format_ident!("{}", id.to_string())
}

/// The loop variables that are in scope, each with its number of passes.
#[derive(Clone, Default)]
pub struct Variables(pub BTreeMap<LoopId, usize>);

impl Variables {
    pub fn counter(&self, Counter { of, lead, period, count }: Counter) -> TokenStream {
        let name = variable(of);
        let mut value = quote!(#name);
        let steps = [
            (lead > 0, quote!(+), lead),
            (period > 1, quote!(/), period),
            ((self.0[&of] - 1 + lead) / period >= count, quote!(%), count),
        ];
        for (_, operator, operand) in steps.into_iter().filter(|(is_needed, ..)| *is_needed) {
            let operand = int(operand);
            value = quote!((#value #operator #operand));
        }
        value
    }

    /// The terms for [`linear`] of something that has `moves`, in units of `scale`.
    pub fn moves(&self, moves: &[(Counter, isize)], scale: usize) -> impl Iterator<Item = (TokenStream, isize)> {
        moves.iter().map(move |&(counter, stride)| (self.counter(counter), stride * scale as isize))
    }
}
