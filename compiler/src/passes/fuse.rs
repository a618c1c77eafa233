//! Joins nodes so that values stay in registers, in two ways:
//!
//! - *Inlining* computes a formula where its only reader loads it.
//! - *Merging* appends a formula to the node that produces its operand, one position for one. This is how a product
//!   gets its bias, activation, residual and requantisation.

use super::graph::{Graph, edit_blocks, is_order_free, uses};
use crate::error::Result;
use crate::ir::{Access, BufferId, Compute, Formula, Kind, Node, Program, Source, Store, Term, View};

/// Longer formulas gain nothing more, and are slow to compile.
const MOST_TERMS: usize = 256;

/// `copies` also merges plain copies of values that have other readers. Placing removes most of those for less.
pub fn run(program: &mut Program, copies: bool) -> Result<()> {
    edit_blocks(program, &mut |graph| {
        for start in graph.indices() {
            let mut index = start;
            while let Some(moved) = fuse_one(graph, index, copies) {
                index = moved;
            }
        }
        graph.origins_mut().for_each(|origins| {
            origins.sort_unstable();
            origins.dedup();
        });
        Ok(())
    })
}

/// Joins the node with one of its producers, and tells where the result is.
fn fuse_one(graph: &mut Graph, index: usize, copies: bool) -> Option<usize> {
    let consumer = graph.compute(index).filter(|compute| is_order_free(compute))?;
    let read = uses(graph.node(index)?).into_iter().filter(|(_, usage)| !usage.writes);
    let mut producers =
        Vec::from_iter(read.filter_map(|(view, _)| Some((graph.producer(view.buffer)?.0, view.buffer))));
    producers.sort_unstable();
    producers.dedup();
    let is_candidate = |source: &Compute| are_compatible(source, consumer) && is_order_free(source);
    producers.retain(|&(producer, _)| producer < index && graph.compute(producer).is_some_and(is_candidate));
    for &(producer, buffer) in producers.iter().rev() {
        if let Some(fused) = inline(graph, producer, index, buffer) {
            return Some(replace(graph, [producer, index], index, fused));
        }
    }
    for &(producer, buffer) in producers.iter().rev() {
        let is_shared = !graph.is_local(buffer) || graph.users(buffer).readers.len() > 1;
        if (copies || !is_shared || graph.compute(index).and_then(Compute::as_copy).is_none())
            && graph.compute(index)?.source.is_none()
            && let Some((_, at)) =
                [(index, producer), (producer, index)].into_iter().find(|&(from, to)| graph.can_move(from, to))
            && let Some(fused) = merge(graph, producer, index, buffer)
        {
            return Some(replace(graph, [producer, index], at, fused));
        }
    }
    None
}

fn replace(graph: &mut Graph, old: [usize; 2], at: usize, fused: Compute) -> usize {
    let [a, b] = old.map(|index| graph.take(index).map(|node| node.origins).unwrap_or_default());
    // A long chain of copies becomes one node, so the longer list must stay where it is.
    let (mut origins, fewer) = if a.len() < b.len() { (b, a) } else { (a, b) };
    origins.extend(fewer);
    graph.put(at, Node { kind: Kind::Compute(fused), origins });
    at
}

fn terms(compute: &Compute) -> usize {
    compute.formulas().map(|formula| formula.terms.len()).sum()
}

/// Whether joining them keeps vectors where there were vectors.
fn are_compatible(a: &Compute, b: &Compute) -> bool {
    let is_tiny = |compute: &Compute| compute.len() <= 2 && compute.source.is_none();
    terms(a) + terms(b) <= MOST_TERMS && (a.is_wide() == b.is_wide() || is_tiny(if a.is_wide() { b } else { a }))
}

/// Splits an axis of `compute` where `view`, one of its own, runs across the axes of `layout`.
fn refine(compute: &mut Compute, view: &View, layout: &View) -> Option<()> {
    // A product's channels stay one axis, and a kernel's axes are final.
    let rank = match compute.source {
        Some(Source::Packed(_)) => 0,
        Some(Source::Product { .. }) => compute.dims.len() - 1,
        _ => compute.dims.len(),
    };
    let (axis, inner) = view.straddle(rank, layout)?;
    compute.rearrange(|view| view.split_axis(axis, inner));
    Some(())
}

fn inline(graph: &Graph, producer: usize, consumer: usize, buffer: BufferId) -> Option<Compute> {
    let source = graph.compute(producer)?;
    let ([store], None) = (&source.stores[..], &source.source) else { return None };
    let is_only_reader = graph.is_local(buffer) && graph.users(buffer).readers.len() == 1;
    if !is_only_reader || !graph.can_move(producer, consumer) {
        return None;
    }
    let layout = &store.to.view;
    let mut reads = uses(graph.node(consumer)?);
    reads.retain(|(view, _)| view.buffer == buffer);
    let is_repeated = reads.iter().map(|(view, _)| view.len()).sum::<usize>() > source.len();
    if reads.iter().any(|(view, usage)| usage.indexed || view.dtype != layout.dtype)
        || (is_repeated && source.as_copy().is_none())
    {
        return None;
    }
    // Each view of the buffer, as the producer's formula on the same positions.
    let substitute = |view: &View| {
        let mut formula = source.formula.clone();
        for operand in formula.loads_mut().flat_map(Access::views_mut).filter(|_| view != layout) {
            *operand = view.translate(layout, operand)?;
        }
        Some(formula)
    };
    let mut fused = graph.compute(consumer)?.clone();
    while let Some(view) = fused
        .views_mut()
        .into_iter()
        .find(|view| view.buffer == buffer && *view != layout && substitute(view).is_none())
        .cloned()
    {
        refine(&mut fused, &view, layout)?;
    }
    let expand = |formula: &Formula, results: Vec<&mut usize>| {
        let mut expanded = Formula::default();
        let numbers = expanded.append(formula, |expanded, term| match term {
            Term::Load(access) if access.view.buffer == buffer => {
                Some(expanded.append(&substitute(&access.view)?, |_, _| None)[store.term])
            }
            _ => None,
        });
        results.into_iter().for_each(|result| *result = numbers[*result]);
        expanded
    };
    fused.formula = expand(&fused.formula, fused.stores.iter_mut().map(|store| &mut store.term).collect());
    match &mut fused.source {
        Some(Source::Reduce { formula, term, .. }) => *formula = expand(formula, vec![term]),
        Some(Source::Product { a, .. }) if a.buffer == buffer => {
            *a = a.translate(layout, source.as_copy()?.0).filter(|moved| a.stays_vectorizable(moved))?;
        }
        _ => {}
    }
    fused.tidy();
    let mut is_gone = true;
    fused.visit(&mut |view, _| is_gone &= view.buffer != buffer);
    (is_gone && is_order_free(&fused)).then_some(fused)
}

fn merge(graph: &mut Graph, producer: usize, consumer: usize, buffer: BufferId) -> Option<Compute> {
    let (mut fused, mut reader) = (graph.compute(producer)?.clone(), graph.compute(consumer)?.clone());
    let layout = reader.formula.loads().filter_map(Access::direct).find(|view| view.buffer == buffer)?.clone();
    let stored =
        |fused: &Compute| fused.stores.iter().map(|store| store.to.view.clone()).find(|view| view.buffer == buffer);
    let is_vectorizable = !(fused.is_product() && reader.is_wide());
    if !graph.is_whole(&layout) || layout.dtype != stored(&fused)?.dtype || !is_vectorizable {
        return None;
    }
    let moved = loop {
        let positions = stored(&fused)?;
        let moved = reader
            .views_mut()
            .into_iter()
            .map(|view| positions.translate(&layout, view).or_else(|| tiled(graph, &positions, &layout, view)));
        match moved.collect::<Option<Vec<_>>>() {
            Some(moved) => break moved,
            None => refine(&mut fused, &positions, &layout)?,
        }
    };
    reader.views_mut().into_iter().zip(moved).for_each(|(view, moved)| *view = moved);
    let stores = std::mem::take(&mut fused.stores);
    let numbers = fused.formula.append(&reader.formula, |_, term| {
        stores.iter().find(|store| matches!(term, Term::Load(access) if *access == store.to)).map(|store| store.term)
    });
    // What the reader takes from other positions of the producer's results is not there yet.
    let mut is_ready = true;
    let own = graph.compute(producer)?.formula.terms.len();
    Formula { terms: fused.formula.terms[own..].to_vec() }
        .visit(&mut |view, _| is_ready &= stores.iter().all(|store| store.to.view.buffer != view.buffer));
    let is_read = |store: &Store| {
        let id = store.to.view.buffer;
        !graph.is_local(id) || graph.is_mutable(id) || graph.users(id).readers.iter().any(|&other| other != consumer)
    };
    fused.stores = stores.into_iter().filter(is_read).collect();
    // A later store replaces one to the same places. Any other overwrite depends on the order of the positions.
    for later in reader.stores.iter().filter(|store| graph.is_mutable(store.to.view.buffer)) {
        fused.stores.retain(|earlier| earlier.to != later.to);
        is_ready &= fused.stores.iter().all(|earlier| earlier.to.view.buffer != later.to.view.buffer);
    }
    fused.stores.extend(reader.stores.into_iter().map(|store| Store { term: numbers[store.term], ..store }));
    fused.tidy();
    (is_ready && is_order_free(&fused)).then_some(fused)
}

/// Where a product computes several pixels as one, a constant for each channel is repeated to match.
fn tiled(graph: &mut Graph, positions: &View, layout: &View, constant: &View) -> Option<View> {
    graph.g.data(constant)?;
    let last = positions.rank().checked_sub(1)?;
    let (_, inner) = positions.permute(&[last]).straddle(1, layout)?;
    let split = positions.split_axis(last, inner).translate(layout, constant)?;
    let rows =
        (0..last).filter(|&axis| split.strides[axis] == 0).fold(split.clone(), |rows, axis| rows.slice(axis, 0, 1));
    let (_, merged) =
        graph.g.nested(|g| g.reshape(&rows, &[&rows.dims[..last], &positions.dims[last..]].concat())).ok()?;
    graph.g.is_constant(&merged).then(|| merged.spread(&positions.dims))
}
