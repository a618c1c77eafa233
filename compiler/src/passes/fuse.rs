//! Joins nodes so that values stay in registers, in two ways:
//!
//! - *Inlining* computes a formula where its only reader loads it.
//! - *Merging* appends a formula to the node that produces its operand, one position for one. This is how a product
//!   gets its bias, activation, residual and requantisation.

use super::alias::is_order_free;
use super::graph::{Graph, edit_blocks};
use super::{Attempt, require};
use crate::error::Result;
use crate::ir::{Access, BufferId, Compute, Formula, Kind, Node, Note, Program, Store, Term, View};

/// Longer formulas gain nothing more, and are slow to compile.
const MOST_TERMS: usize = 256;
/// So few positions lose nothing without vectors.
const TINY_LEN: usize = 2;

/// `copies` also merges plain copies of values that have other readers. Placing removes most of those for less.
pub fn run(program: &mut Program, copies: bool) -> Result<()> {
    edit_blocks(program, &mut |graph| {
        for start in graph.indices() {
            let mut index = start;
            while let Some(moved) = fuse_one(graph, index, copies) {
                index = moved;
            }
        }
        for node in graph.nodes_mut() {
            node.origins.sort_unstable();
            node.origins.dedup();
        }
        Ok(())
    })
}

/// A node that reads a buffer, and the one that writes all of it.
#[derive(Clone, Copy)]
struct Edge<'a> {
    buffer: BufferId,
    producer_index: usize,
    producer: &'a Compute,
    consumer_index: usize,
    consumer: &'a Compute,
}

/// Joins the node with one of its producers, and tells where the result is.
fn fuse_one(graph: &mut Graph, index: usize, copies: bool) -> Option<usize> {
    let edges = edges_into(graph, index);
    let mut notes = Vec::new();
    let inlined = edges.iter().find_map(|&edge| Some((edge, index, inline(graph, edge).ok()?)));
    let merged = || {
        edges.iter().find_map(|&edge| {
            let note = |why| notes.push(Note { what: "not fused with the writer of", buffer: edge.buffer, why });
            let (at, fused) = merge(graph, edge, copies).map_err(note).ok()?;
            Some((edge, at, fused))
        })
    };
    let Some((edge, at, fused)) = inlined.or_else(merged) else {
        notes.into_iter().for_each(|note| graph.note(index, note));
        return None;
    };
    let replaced = [edge.producer_index, index];
    let [first, second] = replaced.map(|index| graph.take(index).map(|node| node.origins).unwrap_or_default());
    // A long chain of copies becomes one node, so the longer list must stay where it is.
    let (mut origins, fewer) = if first.len() < second.len() { (second, first) } else { (first, second) };
    origins.extend(fewer);
    graph.put(at, Node { origins, ..Kind::Compute(fused).into() });
    Some(at)
}

/// The latest producer first.
fn edges_into<'a>(graph: &'a Graph, consumer_index: usize) -> Vec<Edge<'a>> {
    let Some(consumer) = graph.compute(consumer_index) else { return Vec::new() };
    let mut edges = Vec::new();
    consumer.visit(&mut |view, usage| {
        let writer = graph.producer(view.buffer).filter(|&writer| !usage.writes && writer < consumer_index);
        if let Some((producer_index, producer)) = writer.and_then(|writer| Some((writer, graph.compute(writer)?))) {
            edges.push(Edge { buffer: view.buffer, producer_index, producer, consumer_index, consumer });
        }
    });
    edges.sort_unstable_by_key(|edge| std::cmp::Reverse((edge.producer_index, edge.buffer)));
    edges.dedup_by_key(|edge| edge.buffer);
    edges
}

fn check_compatible(Edge { producer, consumer, .. }: Edge) -> Attempt<()> {
    let terms = |compute: &Compute| compute.formulas().map(|formula| formula.terms.len()).sum::<usize>();
    require(terms(producer) + terms(consumer) <= MOST_TERMS, "the formula would be too long")?;
    let narrow = if producer.is_wide() { consumer } else { producer };
    let is_tiny = narrow.len() <= TINY_LEN && narrow.source.is_none();
    require(producer.is_wide() == consumer.is_wide() || is_tiny, "64-bit arithmetic would cost the other its vectors")?;
    require(is_order_free(producer) && is_order_free(consumer), "one of them depends on the order of its positions")
}

/// Splits an axis of `compute` where `view`, one of its own, runs across the axes of `layout`.
fn refine(compute: &mut Compute, view: &View, layout: &View) -> Attempt<()> {
    // A product's channels stay one axis, and a kernel's axes are final.
    let splittable = match compute.kernel {
        Some(_) => 0,
        None => compute.rank() - usize::from(compute.product().is_some()),
    };
    let (axis, inner) =
        view.straddle(splittable, layout).ok_or("no view expresses the reader's positions in the writer's")?;
    compute.rearrange(|view| view.split_axis(axis, inner));
    Ok(())
}

fn inline(graph: &Graph, edge: Edge) -> Attempt<Compute> {
    let Edge { buffer, producer, consumer, .. } = edge;
    let ([store], None) = (&producer.stores[..], &producer.source) else { return Err("it is more than a formula") };
    require(graph.is_local(buffer) && graph.users(buffer).readers.len() == 1, "it has other readers")?;
    check_compatible(edge)?;
    require(graph.can_move(edge.producer_index, edge.consumer_index), "its operands change meanwhile")?;
    let layout = &store.to.view;
    let mut elements_read = 0;
    let mut is_read_plainly = true;
    consumer.visit(&mut |view, usage| {
        if view.buffer == buffer {
            elements_read += view.len();
            is_read_plainly &= !usage.indexed && view.dtype == layout.dtype;
        }
    });
    require(is_read_plainly, "it is read at indices, or as another type")?;
    require(elements_read <= producer.len() || producer.as_copy().is_some(), "it would be computed several times")?;

    // A view of the buffer, as the producer's formula on the same positions.
    let substitute = |view: &View| {
        let mut formula = producer.formula.clone();
        for operand in formula.loads_mut().flat_map(Access::views_mut).filter(|_| view != layout) {
            *operand = view.translate(layout, operand)?;
        }
        Some(formula)
    };
    let mut fused = consumer.clone();
    let is_stuck = |view: &&mut View| view.buffer == buffer && **view != *layout && substitute(view).is_none();
    while let Some(view) = fused.views_mut().into_iter().find(is_stuck).cloned() {
        refine(&mut fused, &view, layout)?;
    }
    fused.change_formulas(|formula, results| {
        formula.rewrite(results, |formula, term| match term {
            Term::Load(access) if access.view.buffer == buffer => {
                Some(formula.append(&substitute(&access.view)?, |_, _| None)[store.term])
            }
            _ => None,
        });
    });
    let has_kernel = fused.kernel.is_some();
    if let Some(activations) =
        fused.product_mut().map(|product| &mut product.activations).filter(|view| view.buffer == buffer)
    {
        let original = producer.as_copy().filter(|_| !has_kernel).ok_or("a product reads it")?.0;
        let moved = activations.translate(layout, original).filter(|moved| activations.stays_vectorizable(moved));
        *activations = moved.ok_or("a product needs its layout")?;
    }
    fused.tidy();
    let mut is_gone = true;
    fused.visit(&mut |view, _| is_gone &= view.buffer != buffer);
    require(is_gone, "a product reads it")?;
    require(is_order_free(&fused), "the result would overwrite what it still needs")?;
    Ok(fused)
}

/// Gives the joint node, after the index where it can be.
fn merge(graph: &Graph, edge: Edge, copies: bool) -> Attempt<(usize, Compute)> {
    let Edge { buffer, producer, consumer, producer_index, consumer_index } = edge;
    require(consumer.source.is_none(), "this sums over it, and it cannot be computed on the way")?;
    check_compatible(edge)?;
    require(producer.product().is_none() || !consumer.is_wide(), "64-bit arithmetic would cost a product its vectors")?;
    let is_shared = !graph.is_local(buffer) || graph.users(buffer).readers.len() > 1;
    require(copies || !is_shared || consumer.as_copy().is_none(), "this copy is left to placing")?;
    let moves = [(consumer_index, producer_index), (producer_index, consumer_index)];
    let (_, at) = moves
        .into_iter()
        .find(|&(from, to)| graph.can_move(from, to))
        .ok_or("a node between them needs both where they are")?;

    let (mut fused, reader) = on_same_positions(graph, edge)?;
    let stores = std::mem::take(&mut fused.stores);
    let numbers = fused.formula.append(&reader.formula, |_, term| {
        stores.iter().find(|store| matches!(term, Term::Load(access) if *access == store.to)).map(|store| store.term)
    });
    let mut is_ready = true;
    let appended = Formula { terms: fused.formula.terms[producer.formula.terms.len()..].to_vec() };
    appended.visit(&mut |view, _| is_ready &= stores.iter().all(|store| store.to.view.buffer != view.buffer));
    require(is_ready, "this reads its results at other positions too")?;

    let is_still_read = |store: &Store| {
        let id = store.to.view.buffer;
        !graph.is_local(id)
            || graph.is_mutable(id)
            || graph.users(id).readers.iter().any(|&other| other != consumer_index)
    };
    fused.stores = stores.into_iter().filter(is_still_read).collect();
    // A later store replaces one to the same places. Any other overwrite depends on the order of the positions.
    for later in reader.stores.iter().filter(|store| graph.is_mutable(store.to.view.buffer)) {
        fused.stores.retain(|earlier| earlier.to != later.to);
        let is_alone = fused.stores.iter().all(|earlier| earlier.to.view.buffer != later.to.view.buffer);
        require(is_alone, "both write one tensor, in different orders")?;
    }
    fused.stores.extend(reader.stores.into_iter().map(|store| Store { term: numbers[store.term], ..store }));
    fused.tidy();
    require(is_order_free(&fused), "the result would overwrite what it still needs")?;
    Ok((at, fused))
}

/// The producer, with its axes split as far as needed, and the consumer with those axes.
fn on_same_positions(graph: &Graph, Edge { buffer, producer, consumer, .. }: Edge) -> Attempt<(Compute, Compute)> {
    let mut loads = consumer.formula.loads().filter_map(Access::direct);
    let layout = loads.find(|view| view.buffer == buffer).ok_or("this reads it at indices")?;
    require(graph.is_whole(layout), "this reads only a part of it, or each element several times")?;
    let mut producer = producer.clone();
    let mut reader = consumer.clone();
    loop {
        let mut stored = producer.stores.iter().map(|store| &store.to.view);
        let positions = stored
            .find(|view| view.buffer == buffer && view.dtype == layout.dtype)
            .ok_or("this reads it as another type")?
            .clone();
        let mut views = reader.views_mut();
        match views.iter().map(|view| positions.translate(layout, view)).collect::<Option<Vec<_>>>() {
            Some(moved) => {
                views.iter_mut().zip(moved).for_each(|(view, moved)| **view = moved);
                return Ok((producer, reader));
            }
            None => refine(&mut producer, &positions, layout)?,
        }
    }
}
