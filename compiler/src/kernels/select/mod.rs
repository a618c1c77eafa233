//! Gives each node the cheapest kernel that applies, and each constant one layout.

mod lookups;
mod sensitivity;
mod straighten;

pub use straighten::straighten;

use super::common::shape::{Shape, arrange};
use super::{
    FOR_BLOCK_PRODUCTS, FOR_FORMULAS, FOR_PRODUCTS, FOR_TOTALS, Job, Layout, Offer, Offers, byte_lookup, cheapest,
};
use crate::error::Result;
use crate::ir::{Block, BufferId, Builder, Compute, Kind, Node, Product, Program, Term, View};
use crate::limits::Cost;
use crate::machine::Machine;
use lookups::Tables;
use sensitivity::Sensitivity;
use std::collections::HashMap;
use std::ops::Range;

/// The most that kernels may add to a model's weights, because rustc needs many times their size. The first layers get
/// it, which usually have the most work for each weight.
const MOST_GROWTH_BYTES: usize = 64 << 20;
/// For the same reason, a product with more bytes of weights becomes several, each for some of its columns.
const LARGEST_WEIGHTS: usize = 16 << 20;

/// Products come first, because packing their weights can leave formulas to fuse.
pub fn products(program: &mut Program, machine: &Machine) -> Result<()> {
    let sensitivity = Sensitivity::of(program);
    let mut tables = Tables::of(program);
    program.edit(|builder, program| {
        let is_product = |compute: &Compute| compute.product().is_some();
        replace_all(builder, program, is_product, &mut |builder, mut compute| {
            arrange(&mut compute);
            in_pieces(builder, &compute, &tables).into_iter().for_each(|piece| builder.push(Kind::Compute(piece)));
            Ok(())
        })?;
        let offers = |builder: &mut Builder, compute: &Compute| {
            let has_blocks = Shape::of(compute).product.blocks.is_some();
            let kernels = if has_blocks { FOR_BLOCK_PRODUCTS } else { FOR_PRODUCTS };
            let mut offers =
                all_offers(kernels, Job { compute, machine, builder, is_sensitive: sensitivity.of_sum(compute) });
            // Low-bit weights stay packed, whatever that costs.
            let is_low_bit = |offer: &Offer| matches!(offer.layout, Layout::LowBit(..));
            if offers.iter().any(is_low_bit) {
                offers.retain(is_low_bit);
            }
            offers
        };
        let layouts = shared_layouts(builder, program, &tables, offers);
        let mut spare_bytes = MOST_GROWTH_BYTES;
        replace_all(builder, program, is_product, &mut |builder, compute| {
            let shape = Shape::of(&compute);
            let mut offers = offers(builder, &compute);
            offers.retain(|offer| offer.growth_bytes <= spare_bytes);
            let shared =
                layouts.get(&Constant::of(&shape)).filter(|&&layout| offers.iter().any(|offer| offer.layout == layout));
            offers.retain(|offer| shared.is_none_or(|&layout| offer.layout == layout));
            let offer = cheapest(offers, |offer| offer.cycles)
                .ok_or_else(|| error!("a convolution's window has too many axes"))?;
            spare_bytes -= offer.growth_bytes;
            tables.notice(builder, &shape, offer.layout);
            (offer.install)(builder, compute)
        })?;
        tables.pack_low_bits(builder)?;
        let reads_table = |compute: &Compute| tables.is_read_by(compute);
        replace_all(builder, program, reads_table, &mut |builder, compute| tables.redirect(builder, compute))
    })
}

/// A vector holds four times as many bytes as sums, so a lookup after arithmetic is quicker on its own.
pub fn lookups_apart(program: &mut Program, machine: &Machine) -> Result<()> {
    let has_lookup = |compute: &Compute| compute.formula.terms.iter().any(|term| matches!(term, Term::Lookup(..)));
    program.edit(|builder, program| {
        replace_all(builder, program, has_lookup, &mut |builder, mut compute| {
            let lookup = byte_lookup::set_apart(builder, &mut compute, machine)?;
            [compute].into_iter().chain(lookup).for_each(|compute| builder.push(Kind::Compute(compute)));
            Ok(())
        })
    })
}

/// For every node that has no kernel yet.
pub fn formulas(program: &mut Program, machine: &Machine) -> Result<()> {
    program.edit(|builder, program| {
        replace_all(builder, program, |compute| compute.kernel.is_none(), &mut |builder, compute| {
            let kernels = if compute.has_totals() { FOR_TOTALS } else { FOR_FORMULAS };
            let offers = all_offers(kernels, Job { compute: &compute, machine, builder, is_sensitive: false });
            let offer = cheapest(offers, |offer| offer.cycles).expect("loops run any formula");
            (offer.install)(builder, compute)
        })
    })
}

fn all_offers(kernels: &[Offers], mut job: Job) -> Vec<Offer> {
    kernels.iter().flat_map(|offers| offers(&mut job)).collect()
}

fn in_pieces(builder: &Builder, compute: &Compute, tables: &Tables) -> Vec<Compute> {
    let Product { weights, blocks, .. } = Shape::of(compute).product;
    if blocks.is_some() || !builder.is_constant(weights) || tables.contains(weights.buffer) {
        return vec![compute.clone()];
    }
    let axis = (0..compute.rank()).max_by_key(|&axis| weights.distinct().dims[axis]).unwrap_or(0);
    weights.cuts(axis, LARGEST_WEIGHTS).into_iter().map(|(start, len)| compute.slice(axis, start, len)).collect()
}

/// The part of a buffer that a product has as its weights.
#[derive(PartialEq, Eq, Hash)]
struct Constant(BufferId, Range<isize>);

impl Constant {
    fn of(shape: &Shape) -> Self {
        let weights: &View = &shape.product.weights;
        Self(weights.buffer, weights.extent())
    }
}

/// For each constant that has several readers: of the layouts that all of them can read, the cheapest in total.
fn shared_layouts(
    builder: &mut Builder,
    program: &Program,
    tables: &Tables,
    offers: impl Fn(&mut Builder, &Compute) -> Vec<Offer>,
) -> HashMap<Constant, Layout> {
    let mut readers: HashMap<Constant, Vec<(&Compute, u64)>> = HashMap::new();
    for node in program.blocks().flatten() {
        node.walk_counting(1, &mut |node, times| {
            let is_reader =
                |compute: &&Compute| compute.product().is_some_and(|product| builder.is_constant(&product.weights));
            if let Some(compute) = node.compute().filter(is_reader) {
                readers.entry(Constant::of(&Shape::of(compute))).or_default().push((compute, times));
            }
        });
    }
    readers.retain(|constant, readers| readers.len() > 1 || tables.contains(constant.0));
    let layout = |(constant, readers): (Constant, Vec<(&Compute, u64)>)| {
        let offers = Vec::from_iter(readers.iter().map(|&(compute, times)| (offers(builder, compute), times as f32)));
        let total = |layout: &Layout| {
            let cycles = |(offers, times): &(Vec<Offer>, f32)| {
                let suited = offers.iter().filter(|offer| offer.layout == *layout);
                times * suited.map(|offer| offer.cycles).fold(f32::INFINITY, f32::min)
            };
            offers.iter().map(cycles).sum::<f32>()
        };
        let layouts = offers[0].0.iter().map(|offer| offer.layout);
        let layouts = layouts.filter(|&layout| !tables.contains(constant.0) || lookups::can_read(layout));
        let layout = cheapest(layouts, total).filter(|layout| total(layout).is_finite())?;
        Some((constant, layout))
    };
    readers.into_iter().filter_map(layout).collect()
}

type Replacer<'a> = &'a mut dyn FnMut(&mut Builder, Compute) -> Result<()>;

/// Puts the nodes that `replace` builds in the place of each node that `is_chosen`.
fn replace_all(
    builder: &mut Builder,
    program: &mut Program,
    is_chosen: impl Fn(&Compute) -> bool,
    replace: Replacer,
) -> Result<()> {
    program.blocks_mut().try_for_each(|block| replace_in(builder, block, &is_chosen, replace))
}

fn replace_in(
    builder: &mut Builder,
    block: &mut Block,
    is_chosen: &dyn Fn(&Compute) -> bool,
    replace: Replacer,
) -> Result<()> {
    for mut node in std::mem::take(block) {
        node.blocks_mut().into_iter().try_for_each(|inner| replace_in(builder, inner, is_chosen, replace))?;
        match node.kind {
            Kind::Compute(compute) if is_chosen(&compute) => {
                builder.origin = node.origins.first().cloned();
                builder.budget.refund(Cost::Nodes, 1);
                let (mut nodes, ()) = builder.nested(|builder| replace(builder, compute))?;
                // The other nodes only prepare operands.
                for product in nodes.iter_mut().rev().skip(1).filter(|node| node.macs() > 0) {
                    product.origins.clone_from(&node.origins);
                }
                if let Some(last) = nodes.last_mut() {
                    last.origins = node.origins;
                    last.notes = node.notes;
                }
                block.append(&mut nodes);
            }
            kind => block.push(Node { kind, ..node }),
        }
    }
    Ok(())
}
