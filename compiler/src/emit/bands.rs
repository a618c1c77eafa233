//! How the passes of a loop on threads divide the arena: each owns a range of every buffer that they write.

use super::parameters::Parameter;
use super::spelling::{Variables, int, linear, variable};
use crate::ir::{BufferId, Counter, Kind, Loop, Node};
use crate::plan::Plan;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use std::collections::{BTreeMap, BTreeSet};

/// The slice of the arena that holds a buffer.
pub fn part(buffer: BufferId) -> Ident {
    format_ident!("b{}", buffer.0)
}

/// Binds the [`part`] of each buffer.
pub fn borrow_parts(plan: &Plan, buffers: &BTreeSet<BufferId>) -> TokenStream {
    let parts = buffers.iter().copied().map(part);
    let ranges = buffers.iter().map(|&buffer| {
        let place = plan.place(buffer);
        let [start, end] = [place.start, place.end].map(int);
        quote!(#start..#end)
    });
    quote!(let [#(#parts),*] = parts(&mut arena.0, [#(#ranges),*]);)
}

pub struct Bands {
    head: Loop,
    buffers: BTreeSet<BufferId>,
    written: BTreeMap<BufferId, Share>,
}

/// The ranges of one buffer, in bytes.
struct Share {
    /// Where the first band's starts, and how that moves with the loops around the bands.
    start: usize,
    outer_moves: Vec<(Counter, isize)>,
    /// From each to the next. It is `None` if only the first band writes the buffer.
    stride: Option<usize>,
}

impl Bands {
    /// `outer` are the loops around `node`.
    pub fn of(plan: &Plan, head: Loop, node: &Node, outer: &Variables) -> Self {
        let mut uses = node.uses();
        uses.retain(|(view, _)| !plan.buffer(view.buffer).is_constant());
        let written_buffers =
            BTreeSet::from_iter(uses.iter().filter(|(_, usage)| usage.writes).map(|(view, _)| view.buffer));
        let mut written: BTreeMap<BufferId, Share> = BTreeMap::new();
        // A shorter last band has nodes of its own, whose views do not follow the loop.
        let is_last_band = |child: &&Node| matches!(child.kind, Kind::When { beat, .. } if beat.first > 0);
        for child in node.children() {
            for (view, _) in child.uses().into_iter().filter(|(view, _)| written_buffers.contains(&view.buffer)) {
                let size = view.dtype.size();
                let outer_moves = view.moves.iter().filter(|(counter, _)| outer.0.contains_key(&counter.of));
                let outer_moves =
                    Vec::from_iter(outer_moves.map(|&(counter, stride)| (counter, stride * size as isize)));
                let first_band = outer_moves.iter().fold(view.clone(), |view, &(counter, _)| view.at(counter, 0));
                let start = first_band.extent().start as usize * size;
                let own_move = view.moves.iter().find(|(counter, _)| counter.of == head.id);
                let stride = own_move.map(|&(_, stride)| stride as usize * size);
                let share = written.entry(view.buffer).or_insert(Share { start, outer_moves, stride });
                if is_last_band(&child) && stride.is_none() && head.count == 2 {
                    share.stride = Some(share.stride.unwrap_or(usize::MAX).min(start - share.start));
                }
                share.start = share.start.min(start);
            }
        }
        Self { head, buffers: uses.iter().map(|(view, _)| view.buffer).collect(), written }
    }

    /// A parameter as a part of the band's own range, if it is in one.
    pub fn within(&self, parameter: &Parameter) -> Option<Parameter> {
        let share = self.written.get(&parameter.buffer)?;
        let size = parameter.dtype.size();
        let follows_bands = parameter.moves.iter().any(|(counter, _)| counter.of == self.head.id);
        let last_start = share.stride.map(|stride| share.start + (self.head.count - 1) * stride);
        let own_start = last_start.filter(|&start| !follows_bands && parameter.span.start as usize * size >= start);
        let start = (own_start.unwrap_or(share.start) / size) as isize;
        let mut parameter = parameter.clone();
        parameter.span = parameter.span.start - start..parameter.span.end - start;
        parameter.moves.retain(|(counter, _)| {
            counter.of != self.head.id && share.outer_moves.iter().all(|(outer, _)| outer != counter)
        });
        Some(parameter)
    }

    /// Runs `body` for each band, with the [`part`] of each buffer bound.
    pub fn run(&self, plan: &Plan, outer: &Variables, body: TokenStream) -> TokenStream {
        let borrow = borrow_parts(plan, &self.buffers);
        let shared = self.buffers.iter().filter(|buffer| !self.written.contains_key(buffer)).copied().map(part);
        let owned = Vec::from_iter(self.written.keys().copied().map(part));
        let starts = self
            .written
            .values()
            .map(|share| linear(share.start as isize, &Vec::from_iter(outer.moves(&share.outer_moves, 1))));
        let strides = self
            .written
            .values()
            .map(|share| share.stride.map_or(quote!(usize::MAX), |stride| int(stride).into_token_stream()));
        let band = variable(self.head.id);
        let count = int(self.head.count);
        quote! {
            #borrow
            #(let #shared = &*#shared;)*
            #(let mut #owned = tail_mut(#owned, #starts);)*
            in_parallel::<#count, _>(|#band| (#band, #(next_band(&mut #owned, #strides)),*), |(#band, #(#owned),*)| { #body });
        }
    }
}
