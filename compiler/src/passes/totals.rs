//! A reduction of each row joins the formula that writes the rows, or another reduction of the same rows. A softmax
//! then adds up its exponentials as it makes them, and a norm finds the range of its results for their rounding.

use super::alias::is_order_free;
use super::graph::{Graph, edit_blocks};
use crate::error::Result;
use crate::ir::{Access, Compute, Formula, Kind, Node, Program, Source, Store, Term, View};
use std::collections::HashMap;

/// Shorter rows are better with vectors across them.
const SHORTEST_ROW: usize = 32;

/// A formula on the positions of some rows, with the term that is their element.
struct Host {
    index: usize,
    compute: Compute,
    element: usize,
}

pub fn run(program: &mut Program) -> Result<()> {
    edit_blocks(program, &mut |graph| {
        let mut reductions: HashMap<View, Vec<usize>> = HashMap::new();
        let all_rows = Vec::from_iter(graph.indices().filter_map(|index| Some((index, rows_of(graph, index)?))));
        all_rows.iter().for_each(|(index, rows)| reductions.entry(rows.clone()).or_default().push(*index));
        for (_, rows) in all_rows {
            let Some(indices) = reductions.remove(&rows) else { continue };
            let loader = || (indices.len() > 1).then(|| loader(&rows, indices[0]));
            if let Some(host) = writer(graph, &rows).or_else(loader) {
                join(graph, host, &indices)?;
            }
        }
        Ok(())
    })
}

/// What a node reduces, if that is one tensor which stays as it is, along long and dense rows.
fn rows_of(graph: &Graph, index: usize) -> Option<View> {
    let compute = graph.compute(index).filter(|compute| !compute.is_wide())?;
    let mut loads = compute.reduction().filter(|reduction| reduction.window.len() == 1)?.formula.loads();
    let rows = loads.next().filter(|_| loads.next().is_none())?.direct()?;
    let (len, stride) = rows.axis(compute.rank());
    (len >= SHORTEST_ROW && stride == 1 && !graph.is_mutable(rows.buffer)).then(|| rows.clone())
}

fn loader(rows: &View, index: usize) -> Host {
    let formula = Formula { terms: vec![Term::Load(rows.clone().into())] };
    let compute = Compute { dims: rows.dims.clone(), source: None, formula, stores: Vec::new(), kernel: None };
    Host { index, compute, element: 0 }
}

/// The formula that writes all of `rows`, if its vectors can run along them.
fn writer(graph: &Graph, rows: &View) -> Option<Host> {
    let index = graph.producer(rows.buffer).filter(|_| graph.is_whole(rows))?;
    let mut compute = graph.compute(index)?.clone();
    let store = compute.stores.iter().find(|store| store.to.view.buffer == rows.buffer)?.clone();
    let is_plain = compute.source.is_none() && !compute.is_wide() && !compute.has_totals() && is_order_free(&compute);
    // A store to a narrower type may saturate.
    let keeps_value = store.to.view.dtype == rows.dtype && rows.dtype == rows.dtype.lane().dtype();
    if !is_plain || !keeps_value {
        return None;
    }
    for view in compute.views_mut() {
        *view = rows.translate(&store.to.view, view)?;
    }
    compute.dims = rows.dims.clone();
    let follows_rows = |access: &Access| access.direct().is_some_and(|view| matches!(view.strides.last(), Some(0 | 1)));
    let has_vectors = compute.accesses().all(follows_rows);
    has_vectors.then_some(Host { index, compute, element: store.term })
}

/// Each of the reductions at `indices` becomes a total of the host, and a formula that finishes those totals.
fn join(graph: &mut Graph, mut host: Host, indices: &[usize]) -> Result<()> {
    let origins = graph.node(host.index).map(|node| node.origins.clone()).unwrap_or_default();
    for &index in indices {
        let Some(mut node) = graph.take(index) else { continue };
        node.compute_mut().into_iter().try_for_each(|finish| add_total(graph, &mut host, finish))?;
        graph.insert_after(index, vec![node]);
    }
    host.compute.tidy();
    graph.take(host.index);
    graph.put(host.index, Node { origins, ..Kind::Compute(host.compute).into() });
    Ok(())
}

/// Moves the reduction of `finish` into the host.
fn add_total(graph: &mut Graph, host: &mut Host, finish: &mut Compute) -> Result<()> {
    let Some(Source::Reduce(reduction)) = finish.source.take() else { return Ok(()) };
    let totals = graph.builder.buffer(reduction.op.result().dtype(), &finish.dims)?;
    let element = |_: &mut Formula, term: &Term| matches!(term, Term::Load(_)).then_some(host.element);
    let term = host.compute.formula.append(&reduction.formula, element)[reduction.term];
    let to = totals.insert_axis(totals.rank(), reduction.window[0]);
    host.compute.stores.push(Store { total: Some(reduction.op), ..Store::new(to, term) });
    for term in finish.formula.terms.iter_mut().filter(|term| matches!(term, Term::Accumulator(_))) {
        *term = Term::Load(totals.clone().into());
    }
    Ok(())
}
