//! The type that users see.

use super::calls::PAUSED;
use super::constants::{self, mention, paragraph};
use super::{Api, Method, Slot, int};
use crate::ir::{DType, Function, Port};
use crate::plan::{Plan, STARTED_FLAG};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// The items, and the names of the types among them.
pub fn emit(plan: &Plan, interface: &Api, name: &Ident) -> (TokenStream, Vec<Ident>) {
    let mut api = Writer {
        plan,
        name,
        has_state: interface.has_state,
        is_resumable: interface.is_resumable(),
        types: TokenStream::new(),
        exports: vec![name.clone()],
    };
    let methods = plan.program.functions.iter().zip(&interface.methods).enumerate();
    let methods: TokenStream = methods.map(|(index, (function, method))| api.method(index, function, method)).collect();
    let arena_bytes = int(plan.arena_bytes);
    let weight_bytes = int(plan.weights.len());
    let flag = int(STARTED_FLAG);
    let reset = interface.has_state.then(|| {
        quote! {
            /// Returns the state to that of a new instance.
            pub fn reset(&mut self) {
                self.0.0[#flag] = 0;
            }
        }
    });
    let types = api.types;
    let (about, description) = constants::of_model(&interface.metadata);
    let items = quote! {
        rt::instance! {
            /// A compiled model, with all the memory that it needs to run.
            #about
            pub struct #name([u8; #arena_bytes]);
        }

        impl #name {
            /// The bytes of an instance, before alignment: its state, inputs, outputs and working memory.
            pub const ARENA_BYTES: usize = #arena_bytes;
            /// The bytes of weights, which all instances share.
            pub const WEIGHT_BYTES: usize = #weight_bytes;

            #description
            #methods
            #reset
        }

        #types
    };
    (items, api.exports)
}

struct Writer<'a> {
    plan: &'a Plan,
    name: &'a Ident,
    has_state: bool,
    is_resumable: bool,
    types: TokenStream,
    exports: Vec<Ident>,
}

pub fn scalar_type(dtype: DType) -> TokenStream {
    let name = format_ident!("{dtype}");
    if dtype == DType::F16 { quote!(rt::F16) } else { quote!(#name) }
}

fn array_type(slot: &Slot) -> TokenStream {
    slot.dims.iter().rev().map(|&dim| int(dim)).fold(scalar_type(slot.dtype), |inner, dim| quote!([#inner; #dim]))
}

fn field(slot: &Slot) -> Ident {
    format_ident!("{}", slot.field)
}

impl Writer<'_> {
    fn export(&mut self, method: &Method, suffix: &str) -> Ident {
        self.exports.push(format_ident!("{}{}{suffix}", self.name, method.type_infix));
        self.exports[self.exports.len() - 1].clone()
    }

    /// The type that borrows `slots`: a plain reference for one, and else a struct. `role` is `Input` or `Output`.
    fn borrow_type(
        &mut self,
        method: &Method,
        slots: &[Slot],
        role: &str,
        mutable: bool,
    ) -> (TokenStream, Option<Ident>) {
        let mutability = mutable.then(|| quote!(mut));
        let lower = role.to_lowercase();
        match slots {
            [] => (quote!(()), None),
            [slot] => {
                let array = array_type(slot);
                if !mutable {
                    let alias = self.export(method, role);
                    let doc = format!(" The {lower} {} of [`{}`].", mention(&slot.name), self.name);
                    let about = paragraph("It holds", &slot.metadata.description);
                    self.types.extend(quote!(#[doc = #doc] #about pub type #alias = #array;));
                }
                (quote!(&#mutability #array), None)
            }
            _ => {
                let name = self.export(method, &format!("{role}s{}", if mutable { "Mut" } else { "" }));
                let fields = slots.iter().map(|slot| {
                    let field = field(slot);
                    let array = array_type(slot);
                    let doc = format!(" The {lower} {}.", mention(&slot.name));
                    let about = paragraph("It holds", &slot.metadata.description);
                    quote!(#[doc = #doc] #about pub #field: &'a #mutability #array)
                });
                let doc = format!(" The {lower}s of [`{}::{}`].", self.name, method.name);
                let copy = (!mutable).then(|| quote!(Clone, Copy,));
                self.types.extend(quote!(#[doc = #doc] #[derive(#copy Debug)] pub struct #name<'a> { #(#fields),* }));
                (quote!(#name<'_>), Some(name))
            }
        }
    }

    /// An expression that borrows `ports` from the arena.
    fn borrow(&self, ports: &[Port], slots: &[Slot], group: Option<&Ident>, mutable: bool) -> TokenStream {
        let ranges = ports.iter().map(|port| {
            let len = port.view.len() * port.view.dtype.size();
            let start = if len == 0 { 0 } else { self.plan.offsets[&port.view.buffer] };
            let [start, end] = [start, start + len].map(int);
            quote!(#start..#end)
        });
        let parts = Vec::from_iter((0..slots.len()).map(|index| format_ident!("part_{index}")));
        let fields = slots.iter().map(field);
        let values = slots.iter().zip(&parts).map(|(slot, part)| match slot.dtype {
            DType::Bool => quote!(rt::bools(#part)),
            _ if mutable => quote!(rt::shaped_mut(#part)),
            _ => quote!(rt::shaped(#part)),
        });
        let value =
            if let Some(group) = group { quote!(#group { #(#fields: #values),* }) } else { quote!(#(#values)*) };
        quote! {
            let [#(#parts),*] = rt::parts(&mut self.0.0, [#(#ranges),*]);
            #value
        }
    }

    fn method(&mut self, index: usize, function: &Function, method: &Method) -> TokenStream {
        let Method { inputs, outputs, can_fail, .. } = method;
        let stem = method.name.trim_end_matches('_');
        let is_alone = method.type_infix.is_empty();
        let prefix = method.prefix();
        let (input_type, _) = self.borrow_type(method, inputs, "Input", false);
        let (place_type, place_group) = self.borrow_type(method, inputs, "Input", true);
        let (output_type, output_group) = self.borrow_type(method, outputs, "Output", false);
        let places = self.borrow(&function.inputs, inputs, place_group.as_ref(), true);
        let results = self.borrow(&function.outputs, outputs, output_group.as_ref(), false);
        let constants = constants::of_method(method);

        let name = format_ident!("{}", method.name);
        let in_place = format_ident!("{}", method.in_place());
        let run = format_ident!("run_{index}");
        let argument = format_ident!("{}", if inputs.len() == 1 { "input" } else { "inputs" });
        let accessor = format_ident!("{}", method.accessor());
        let (parameter, passed) =
            if inputs.is_empty() { (None, None) } else { (Some(quote!(#argument: #input_type)), Some(&argument)) };
        let member = |group: TokenStream, position: usize| {
            let field = field(&inputs[position]);
            if inputs.len() == 1 { group } else { quote!(#group.#field) }
        };
        let given = |position: usize| member(quote!(#argument), position);
        let copies = (0..inputs.len()).filter(|position| !method.borrowed.contains(position)).map(|position| {
            let (to, from) = (member(quote!(place), position), given(position));
            quote!(rt::Tensor::flat_mut(#to).copy_from_slice(rt::Tensor::flat(#from));)
        });
        let copies = quote!(let place = self.#accessor(); #(#copies)*);
        let (result_type, results, check, errors) = match can_fail {
            true => (
                quote!(::core::result::Result<#output_type, rt::Error>),
                quote!(::core::result::Result::Ok({ #results })),
                quote!(?),
                quote! {
                    ///
                    /// # Errors
                    /// If an index or a divisor that arrives as data is out of range. Any state is left as it was.
                },
            ),
            false => (output_type, results, quote!(), quote!()),
        };
        let run_on = |borrowed: &dyn Fn(usize) -> TokenStream| {
            let slices = method.borrowed.iter().map(|&position| borrowed(position));
            let slices = (!method.borrowed.is_empty()).then(|| quote!(, [#(#slices),*]));
            quote!(steps::#run(&mut self.0 #slices) #check)
        };
        let run = run_on(&|_| quote!(::core::option::Option::None));
        let run_borrowing = run_on(&|position| {
            let input = given(position);
            quote!(::core::option::Option::Some(rt::cast_slice(rt::Tensor::flat(#input))))
        });
        let whole_call =
            if method.borrowed.is_empty() { quote!(self.#in_place()) } else { quote!(#run_borrowing; #results) };
        let run_to_end = if self.is_resumable { quote!(while !#run {}) } else { quote!(#run;) };
        // The place of the inputs also holds what a call keeps between its slices.
        let flag = int(STARTED_FLAG);
        let abandon = self.is_resumable.then(|| quote!(if self.0.0[#flag] == #PAUSED { self.0.0[#flag] = 0; }));
        let in_slices = self.is_resumable.then(|| {
            let [begin, resume, asynchronous] =
                [format!("{prefix}begin"), method.resume(), format!("{stem}_async")].map(|name| format_ident!("{name}"));
            let begin_doc = format!(" Takes the input of a call that [`Self::{resume}`] then makes in slices.");
            let resume_doc = format!(" Runs one short slice. With no call under way, it starts one on what [`Self::{begin}`] or [`Self::{accessor}`] was given.");
            let async_doc = format!(" As [`Self::{name}`], and yields to the executor after each slice.");
            quote! {
                #[doc = #begin_doc]
                /// A call that is under way is abandoned, and any state is then that of a new instance.
                pub fn #begin(&mut self, #parameter) {
                    #copies
                }

                #[doc = #resume_doc]
                #errors
                pub fn #resume(&mut self) -> ::core::task::Poll<#result_type> {
                    if !#run {
                        return ::core::task::Poll::Pending;
                    }
                    ::core::task::Poll::Ready({ #results })
                }

                #[doc = #async_doc]
                /// If the future is dropped half-way, the next call starts from the state of a new instance.
                #errors
                pub async fn #asynchronous(&mut self, #parameter) -> #result_type {
                    self.#begin(#passed);
                    while !#run {
                        steps::yield_now().await;
                    }
                    #results
                }
            }
        });
        let what =
            if is_alone { "the model".to_owned() } else { format!("the signature {}", mention(&method.signature)) };
        let doc = format!(
            " Runs {what}{}.",
            if self.has_state { ", carrying the state on from the previous call" } else { "" }
        );
        let in_place_doc = format!(
            " As [`Self::{name}`], on what was just written through [`Self::{accessor}`]. It may overwrite that."
        );
        let from_start = self.has_state.then(|| {
            let from_start = format_ident!("{}_from_start", if is_alone { "predict" } else { stem });
            quote! {
                /// Runs from the state of a new instance, so that earlier calls do not matter.
                #errors
                pub fn #from_start(&mut self, #parameter) -> #result_type {
                    self.reset();
                    self.#name(#passed)
                }
            }
        });
        quote! {
            #constants

            #[doc = #doc]
            #errors
            pub fn #name(&mut self, #parameter) -> #result_type {
                #copies
                #whole_call
            }

            #from_start
            #in_slices

            /// Where the model reads its input, to fill without a copy. The contents are arbitrary until then.
            pub fn #accessor(&mut self) -> #place_type {
                #abandon
                #places
            }

            #[doc = #in_place_doc]
            #errors
            pub fn #in_place(&mut self) -> #result_type {
                #run_to_end
                #results
            }
        }
    }
}
