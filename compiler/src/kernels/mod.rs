//! The ways to run a [`Compute`]. Each file here is one: when it applies, what it costs, how its weights lie, what
//! scratch and padding it needs, and how it is called. [`select`] takes the cheapest that applies.

mod along_sums;
mod blockwise;
mod byte_lookup;
mod bytes;
mod columns;
mod depthwise;
mod dots;
mod dsp;
mod folded;
mod halved;
mod helium;
mod loops;
mod matmul;
mod rows;
mod squares;
mod stacked;
mod transpose;
mod widened;
mod winograd;

mod common;
pub mod select;
pub mod terms;

pub use common::layout::Layout;
#[cfg(test)]
pub use common::unpack::packed_weights;

use crate::emit::Scope;
use crate::error::Result;
use crate::ir::{Builder, Compute, Kind};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use std::fmt::Debug;
use std::rc::Rc;

/// What a kernel offers for a node. It is nothing if the kernel does not apply.
type Offers = fn(&mut Job) -> Vec<Offer>;

const FOR_PRODUCTS: &[Offers] = &[
    matmul::offers,
    depthwise::offers,
    folded::offers,
    widened::offers,
    squares::offers,
    winograd::stored::offers,
    winograd::chunked::offers,
    halved::offers,
    dots::offers,
    along_sums::offers,
    dsp::offers,
    helium::offers,
    stacked::offers,
];
const FOR_BLOCK_PRODUCTS: &[Offers] = &[blockwise::offers];
const FOR_FORMULAS: &[Offers] =
    &[loops::offers, columns::offers, bytes::offers, byte_lookup::offers, transpose::offers, helium::offers];
const FOR_TOTALS: &[Offers] = &[rows::offers];

/// A kernel that was chosen for a node. Its methods get that node, or any part of it that [`Kernel::cuts`] allows.
pub trait Kernel: Debug {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32;

    /// The statements that run the node.
    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream;

    fn layout(&self) -> Layout {
        Layout::AsGiven
    }

    /// Where the node may be cut along `axis`, with every result keeping its bits.
    fn cuts(&self, _compute: &Compute, _axis: usize) -> Cuts {
        Cuts::ANYWHERE
    }

    /// Whether its tiles overlap, so that it cannot work in place.
    fn repeats_positions(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cuts {
    /// A part starts at a multiple of this.
    pub every: usize,
    /// A shorter last part starts earlier, and repeats some positions.
    pub shortest: usize,
}

impl Cuts {
    pub const ANYWHERE: Self = Self::every(1);

    pub const fn every(every: usize) -> Self {
        Self { every, shortest: 1 }
    }
}

/// A node in need of a kernel.
struct Job<'a> {
    compute: &'a Compute,
    machine: &'a Machine,
    builder: &'a mut Builder,
    /// Whether the last bits of its sums matter.
    is_sensitive: bool,
}

/// Adds the nodes that do the job to a builder.
type Installer = Box<dyn FnOnce(&mut Builder, Compute) -> Result<()>>;

struct Offer {
    cycles: f32,
    layout: Layout,
    /// By how much its weights are larger than the model's.
    growth_bytes: usize,
    install: Installer,
}

impl Offer {
    /// For a kernel that runs the node as it is.
    fn plain(job: &Job, kernel: impl Kernel + 'static) -> Self {
        Self::new(job, kernel, |builder, compute, kernel| {
            builder.push(Kind::Compute(Compute { kernel: Some(kernel), ..compute }));
            Ok(())
        })
    }

    fn new<K: Kernel + 'static>(
        job: &Job,
        kernel: K,
        install: impl FnOnce(&mut Builder, Compute, Rc<K>) -> Result<()> + 'static,
    ) -> Self {
        Self {
            cycles: kernel.cycles(job.compute, job.machine),
            layout: kernel.layout(),
            growth_bytes: 0,
            install: Box::new(|builder, compute| install(builder, compute, Rc::new(kernel))),
        }
    }
}

/// The first of the cheapest.
pub fn cheapest<T>(choices: impl IntoIterator<Item = T>, cycles: impl Fn(&T) -> f32) -> Option<T> {
    let priced = choices.into_iter().map(|choice| (cycles(&choice), choice));
    priced.min_by(|first, second| first.0.total_cmp(&second.0)).map(|(_, choice)| choice)
}
