//! The constants and the documentation that describe a model, its inputs and its outputs.

use super::spelling::int;
use super::{Method, Slot, api};
use crate::error::shortened;
use crate::ir::DType;
use crate::metadata::Metadata;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

/// Text from a model, as inline code that no character can break out of.
pub fn mention(text: &str) -> String {
    const LONGEST: usize = 1000;
    format!("`{}`", shortened(text, LONGEST).replace('`', "'").replace("*/", "* /").replace("/*", "/ *"))
}

/// A paragraph of documentation, unless there is no text.
pub fn paragraph(title: &str, text: &str) -> Option<TokenStream> {
    let doc = format!(" {title}: {}", mention(text));
    (!text.is_empty()).then(|| quote!(#[doc = ""] #[doc = #doc]))
}

/// The type's documentation, and its constants.
pub fn of_model(metadata: &Metadata) -> (TokenStream, Option<TokenStream>) {
    let Metadata { name, description, version, author, license, .. } = metadata;
    let fields =
        [("Name", name), ("Description", description), ("Version", version), ("Author", author), ("Licence", license)];
    let constant = quote! {
        /// What the model's metadata says that it does.
        pub const DESCRIPTION: &'static str = #description;
    };
    (
        fields.into_iter().filter_map(|(title, text)| paragraph(title, text)).collect(),
        (!description.is_empty()).then_some(constant),
    )
}

pub fn of_method(method: &Method) -> TokenStream {
    let roles = [("input", &method.inputs), ("output", &method.outputs)].into_iter();
    roles
        .flat_map(|(role, slots)| slots.iter().map(move |slot| of_slot(&method.constant_stem(role, slots, slot), slot)))
        .collect()
}

fn of_slot(stem: &str, slot: &Slot) -> TokenStream {
    let mut constants = TokenStream::new();
    let mut add = |suffix: &str, what: &str, type_and_value: TokenStream| {
        let name = format_ident!("{stem}_{suffix}");
        let doc = format!(" The {what} of {}.", mention(&slot.name));
        constants.extend(quote!(#[doc = #doc] pub const #name: #type_and_value;));
    };
    let dims = slot.dims.iter().map(|&dim| int(dim));
    let [rank, len] = [slot.dims.len(), slot.dims.iter().product()].map(int);
    add("SHAPE", "shape", quote!([usize; #rank] = [#(#dims),*]));
    add("LEN", "number of elements", quote!(usize = #len));
    let is_convertible = matches!(slot.dtype, DType::I8 | DType::U8 | DType::I16 | DType::I32);
    if let Some((scale, zero)) = slot.quantization.filter(|_| is_convertible) {
        let integer = api::scalar_type(slot.dtype);
        let (scale, zero) = (Literal::f32_unsuffixed(scale), Literal::i32_unsuffixed(zero));
        add(
            "QUANTIZATION",
            "scale and zero point",
            quote!(rt::Quantization<#integer> = rt::Quantization::new(#scale, #zero)),
        );
    }
    let labels = &slot.metadata.labels;
    if !labels.is_empty() {
        add("LABELS", "names of the classes", quote!(&'static [&'static str] = &[#(#labels),*]));
    }
    if let Some((mean, deviation)) = &slot.metadata.normalization {
        let array = |numbers: &[f32]| {
            let (len, numbers) = (int(numbers.len()), numbers.iter().copied().map(Literal::f32_unsuffixed));
            quote!([f32; #len] = [#(#numbers),*])
        };
        add("MEAN", "mean to subtract from each channel, or from all,", array(mean));
        add("DEVIATION", "deviation that then divides each channel, or all,", array(deviation));
    }
    if let Some((rate, channels)) = slot.metadata.audio {
        add("SAMPLE_RATE", "samples in a second", quote!(u32 = #rate));
        add("CHANNELS", "channels", quote!(u32 = #channels));
    }
    constants
}
