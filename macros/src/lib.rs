//! The arguments of `tflite_aot::include_model!`, which has the documentation.

mod build;
mod weights;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::path::PathBuf;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitBool, LitInt, LitStr, Token, Visibility, bracketed, parenthesized};
use tflite_aot_compiler::{Context, CustomOperator, Input, Interface, Options, State, Target, compile, read_model};

/// Takes the path of the facade crate, the target's name, a folder for files, and then the user's arguments.
#[proc_macro]
pub fn include_model(tokens: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse2(tokens.into()).and_then(expand).unwrap_or_else(syn::Error::into_compile_error).into()
}

struct Arguments {
    facade: TokenTree,
    scratch: PathBuf,
    visibility: Visibility,
    name: Ident,
    path: LitStr,
    options: Options,
}

fn expand(Arguments { facade, scratch, visibility, name, path, options }: Arguments) -> syn::Result<TokenStream> {
    let file = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(path.value());
    let compiled = read_model(&file).and_then(|bytes| compile(&bytes, &options));
    let compiled = compiled.map_err(|error| syn::Error::new(path.span(), error.explain(Interface::Macro)))?;
    build::warn_if_slow(&name.to_string(), &compiled);
    let weights = weights::expression(compiled.weights(), &scratch, (&file, format!("{options:?}")));
    let items = compiled.tokens(&Context {
        name,
        visibility: visibility.into_token_stream(),
        runtime: quote!(#facade::runtime),
        weights,
    });
    let file = file.to_string_lossy();
    // This makes Cargo rebuild when the file changes. The bytes of a constant would be stored in every incremental build.
    Ok(quote!(const _: () = { #[allow(dead_code)] fn track() { let _ = ::core::include_bytes!(#file); } }; #items))
}

fn list<T>(input: ParseStream, item: fn(ParseStream) -> syn::Result<T>) -> syn::Result<Vec<T>> {
    Ok(input.parse_terminated(item, Token![,])?.into_iter().collect())
}

fn dims(input: ParseStream) -> syn::Result<Vec<usize>> {
    let dims;
    bracketed!(dims in input);
    list(&dims, |dim| dim.parse::<LitInt>()?.base10_parse())
}

/// An identifier, or a string for a name that is none.
fn name(input: ParseStream) -> syn::Result<String> {
    Ok(if input.peek(LitStr) { input.parse::<LitStr>()?.value() } else { Ident::parse_any(input)?.unraw().to_string() })
}

/// A name or a position.
fn port(input: ParseStream) -> syn::Result<Input> {
    Ok(if input.peek(LitInt) {
        Input::Index(input.parse::<LitInt>()?.base10_parse()?)
    } else {
        Input::Name(name(input)?)
    })
}

/// `input = [dims]`
fn shape(input: ParseStream) -> syn::Result<(Input, Vec<usize>)> {
    let which = port(input)?;
    input.parse::<Token![=]>()?;
    Ok((which, dims(input)?))
}

/// `"pattern"` or `input = output`
fn state(input: ParseStream) -> syn::Result<State> {
    if !input.peek2(Token![=]) {
        return Ok(name(input)?.as_str().into());
    }
    let (taken, _, output) = (port(input)?, input.parse::<Token![=]>()?, port(input)?);
    Ok(State::Pair { input: taken, output })
}

/// `Name = path::to::function`, and optionally `-> [dims] [dims]..`
fn custom(input: ParseStream) -> syn::Result<CustomOperator> {
    let (name, _, function) = (name(input)?, input.parse::<Token![=]>()?, input.call(syn::Path::parse_mod_style)?);
    let mut output_shapes = Vec::new();
    if input.parse::<Option<Token![->]>>()?.is_some() {
        while input.peek(syn::token::Bracket) {
            output_shapes.push(dims(input)?);
        }
    }
    Ok(CustomOperator { name, function: function.into_token_stream().to_string(), output_shapes })
}

fn option(input: ParseStream, triple: &str, options: &mut Options) -> syn::Result<()> {
    let key: Ident = input.parse()?;
    let value = || input.parse::<Token![=]>().map(|_| input);
    let group;
    match key.to_string().as_str() {
        "shape" => {
            parenthesized!(group in input);
            options.shapes.extend(list(&group, shape)?);
        }
        "state" => {
            parenthesized!(group in input);
            options.state.extend(list(&group, state)?);
        }
        "custom" => {
            parenthesized!(group in input);
            options.custom_operators.extend(list(&group, custom)?);
        }
        "signature" => options.add_signature(name(value()?)?),
        "simd" => options.simd = name(value()?)?.parse().map_err(|expected| syn::Error::new(key.span(), expected))?,
        "unroll_budget" => options.unroll_budget = value()?.parse::<LitInt>()?.base10_parse()?,
        "cpu" => options.target = Target::new(triple, Some(&name(value()?)?)),
        "max_ram" => options.max_ram = Some(value()?.parse::<LitInt>()?.base10_parse()?),
        "threads" => options.threads = value()?.parse::<LitBool>()?.value,
        "resumable" => options.resumable = value()?.parse::<LitBool>()?.value,
        "slice_cycles" => options.slice_cycles = Some(value()?.parse::<LitInt>()?.base10_parse()?),
        "float_activations" => options.float_activations = value()?.parse::<LitBool>()?.value,
        "optimize" => options.optimize = value()?.parse::<LitBool>()?.value,
        _ => {
            return Err(syn::Error::new(
                key.span(),
                "expected shape, signature, state, custom, cpu, max_ram, simd, threads, resumable, slice_cycles, float_activations, unroll_budget or optimize",
            ));
        }
    }
    Ok(())
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (facade, triple) = (input.parse()?, input.parse::<LitStr>()?.value());
        let scratch = input.parse::<LitStr>()?.value().into();
        let (visibility, name, _) = (input.parse()?, input.parse()?, input.parse::<Token![,]>()?);
        let (path, mut options) = (input.parse()?, Options::default());
        options.target = Target::new(&triple, None);
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                option(input, &triple, &mut options)?;
            }
        }
        Ok(Self { facade, scratch, visibility, name, path, options })
    }
}
