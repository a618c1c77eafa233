//! Rust source from a plan. It contains no `unsafe`, and no text from the model outside string literals.

mod api;
mod bands;
mod borrowed;
mod calls;
mod constants;
mod function;
mod library;
mod names;
mod node;
mod parameters;
mod scope;
mod spelling;
mod weights;

pub use calls::add_cursor;
pub use names::{Api, Method, Slot, camel_case, snake_case};
pub use scope::{Scope, value};
pub use spelling::{int, literal, spelled};

use crate::error::Result;
use crate::options::Options;
use crate::plan::Plan;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// How generated code fits into its surroundings.
pub struct Context {
    /// The name of the model's type.
    pub name: Ident,
    /// The visibility of that type and its companions.
    pub visibility: TokenStream,
    /// The path of the runtime crate.
    pub runtime: TokenStream,
    /// An expression for a reference to the array of weights.
    pub weights: TokenStream,
}

#[cfg(feature = "source")]
impl Context {
    /// For a public type in a source file that has the file `weights` beside it.
    pub fn new(name: &str, runtime: &str, weights: &str) -> Result<Self> {
        Ok(Self {
            name: syn::parse_str(name).map_err(|_| error!("`{name}` cannot be the name of a type"))?,
            visibility: quote!(pub),
            runtime: runtime.parse().map_err(|_| error!("`{runtime}` is not a path"))?,
            weights: quote!(include_bytes!(#weights)),
        })
    }
}

/// The generated items.
pub fn tokens(plan: &Plan, interface: &Api, options: &Options, context: &Context) -> TokenStream {
    let blocks = weights::Blocks::new(plan);
    let mut functions = TokenStream::new();
    let custom = calls::emit(plan, interface, &blocks, options, &mut |function| functions.extend(function));
    surround(plan, interface, context, &blocks, functions, custom)
}

/// The same, formatted for reading. That goes function by function, because a syntax tree is 50 times its text.
#[cfg(feature = "source")]
pub fn source(plan: &Plan, interface: &Api, options: &Options, context: &Context) -> syn::Result<String> {
    let format = |items: TokenStream| syn::parse2(items).map(|file| prettyplease::unparse(&file));
    let blocks = weights::Blocks::new(plan);
    let mut functions = Vec::new();
    let custom = calls::emit(plan, interface, &blocks, options, &mut |function| functions.push(format(function)));
    let frame = format(surround(
        plan,
        interface,
        context,
        &blocks,
        quote!(
            struct Functions;
        ),
        custom,
    ))?;
    let (before, after) = frame.rsplit_once("        struct Functions;\n").expect("it was just put there");
    let mut text = before.to_owned();
    for function in functions {
        text.extend(function?.lines().flat_map(|line| ["        ", line, "\n"]));
    }
    Ok(text + after)
}

fn surround(
    plan: &Plan,
    interface: &Api,
    context: &Context,
    blocks: &weights::Blocks,
    functions: TokenStream,
    custom: TokenStream,
) -> TokenStream {
    let Context { name, visibility, runtime, weights } = context;
    let module = format_ident!("{}_model", names::snake_case(&name.to_string()));
    let (api, exports) = api::emit(plan, interface, name);
    let arena_bytes = int(plan.arena_bytes);
    let weights = blocks.emit(weights);
    quote! {
        #[allow(unused_imports)]
        #visibility use #module::{#(#exports),*};

        #[allow(dead_code, unused, non_snake_case, non_camel_case_types, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        mod #module {
            use #runtime::prelude as rt;

            #api

            mod steps {
                use super::rt::*;

                pub type Arena = Aligned<[u8; padded(#arena_bytes)]>;

                #weights

                #functions
            }

            #custom
        }
    }
}
