//! A formula on a concatenation of formulas joins each of them, so that the concatenation is never stored. A rotary
//! embedding is the common case: it turns the two halves of a vector, and then scales and adds them.

use super::alias::is_order_free;
use super::graph::{Graph, edit_blocks};
use crate::error::Result;
use crate::ir::{Access, Compute, Kind, Node, Program, Store, Term, View};

/// The formula's code is repeated for each piece.
const MOST_PIECES: usize = 2;

pub fn run(program: &mut Program) -> Result<()> {
    edit_blocks(program, &mut |graph| {
        // All are found first, because the graph does not see the nodes that take their places.
        let found = Vec::from_iter(graph.indices().filter_map(|index| Some((index, joined_pieces(graph, index)?))));
        for (index, pieces) in found {
            if pieces.iter().any(|&(writer, _)| graph.node(writer).is_none()) {
                continue;
            }
            let origins = graph.take(index).map(|reader| reader.origins).unwrap_or_default();
            for (writer, compute) in pieces {
                let own_origins = graph.take(writer).map(|piece| piece.origins).unwrap_or_default();
                let node = Node { origins: [own_origins, origins.clone()].concat(), ..Kind::Compute(compute).into() };
                graph.insert_after(index, vec![node]);
            }
        }
        Ok(())
    })
}

/// For the node at `index`: the index of each piece of one of its operands, and that piece with the node's formula.
fn joined_pieces(graph: &Graph, index: usize) -> Option<Vec<(usize, Compute)>> {
    let reader = graph.compute(index).filter(|compute| is_plain(graph, compute))?;
    reader.formula.loads().filter_map(Access::direct).find_map(|whole| {
        let users = graph.users(whole.buffer);
        let mut reads = 0;
        reader.visit(&mut |view, _| reads += usize::from(view.buffer == whole.buffer));
        let is_only_reader = users.readers.len() == 1 && reads == 1;
        let is_own = is_only_reader && graph.is_local(whole.buffer) && graph.is_whole(whole);
        if !is_own || !(2..=MOST_PIECES).contains(&users.writers.len()) {
            return None;
        }
        let join = |&writer: &usize| {
            let piece =
                graph.compute(writer).filter(|piece| is_plain(graph, piece) && graph.can_move(writer, index))?;
            Some((writer, joined(piece, reader, whole)?))
        };
        users.writers.iter().map(join).collect()
    })
}

fn is_plain(graph: &Graph, compute: &Compute) -> bool {
    let writes_once = compute.stores.iter().all(|store| !graph.is_mutable(store.to.view.buffer));
    compute.source.is_none() && !compute.is_wide() && writes_once && is_order_free(compute)
}

/// `piece` writes a part of `whole`. This is it, and then the reader on the same positions.
fn joined(piece: &Compute, reader: &Compute, whole: &View) -> Option<Compute> {
    let [store] = &piece.stores[..] else { return None };
    let positions = store.to.direct().filter(|positions| positions.dtype == whole.dtype)?;
    let mut reader = reader.clone();
    for view in reader.views_mut() {
        *view = positions.translate(whole, view)?;
    }
    let mut joined = piece.clone();
    let is_piece = |term: &Term| matches!(term, Term::Load(load) if load.view.buffer == whole.buffer);
    let numbers = joined.formula.append(&reader.formula, |_, term| is_piece(term).then_some(store.term));
    joined.stores = reader.stores.into_iter().map(|store| Store { term: numbers[store.term], ..store }).collect();
    joined.tidy();
    Some(joined)
}
