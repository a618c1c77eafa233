//! From which step to which each buffer must keep its contents.

use super::Plan;
use super::overlap::Overlap;
use crate::ir::{Buffer, BufferId, Function, Kind, Node, Purpose, Storage, View};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub buffer: BufferId,
    /// With its padding.
    pub bytes: usize,
    pub alignment: usize,
    /// Among the steps of its function.
    pub first: usize,
    pub last: usize,
    pub overlap: Option<Overlap>,
}

/// Odd times are steps. Inputs arrive, conditions are tested and outputs leave at the even times around them.
#[derive(Clone, Copy)]
struct Span {
    first: usize,
    last: usize,
}

struct Timeline<'a> {
    buffers: &'a [Buffer],
    spans: BTreeMap<BufferId, Span>,
    now: usize,
    /// Inner ones first.
    loops: Vec<(Span, &'a Node)>,
}

impl<'a> Timeline<'a> {
    fn touch(&mut self, view: &View) {
        self.spans.entry(view.buffer).or_insert(Span { first: self.now, last: self.now }).last = self.now;
    }

    fn run(&mut self, node: &'a Node) {
        let first = self.now + 1;
        match &node.kind {
            Kind::Step { .. } => {
                self.now += 1;
                node.visit(&mut |view, _| self.touch(view));
                self.now += 1;
            }
            Kind::While { test, condition, body } => {
                test.iter().for_each(|inner| self.run(inner));
                self.touch(condition);
                body.iter().for_each(|inner| self.run(inner));
            }
            _ => {
                node.condition().into_iter().for_each(|condition| self.touch(condition));
                node.children().for_each(|inner| self.run(inner));
            }
        }
        if matches!(node.kind, Kind::Repeat { .. } | Kind::While { .. }) && self.now > first {
            self.end_loop(node, Span { first, last: self.now - 1 });
        }
    }

    /// What enters a loop, or goes from pass to pass, is needed throughout. So is everything on threads, whose passes are
    /// at different steps at one time.
    fn end_loop(&mut self, node: &'a Node, whole: Span) {
        let is_on_threads = node.head().is_some_and(|head| head.purpose == Purpose::Threads);
        node.visit(&mut |view, _| {
            let is_ring = self.buffers[view.buffer.0].storage == Storage::Ring;
            if let Some(span) =
                self.spans.get_mut(&view.buffer).filter(|span| span.first < whole.first || is_ring || is_on_threads)
            {
                *span = Span { first: span.first.min(whole.first), last: span.last.max(whole.last) };
            }
        });
        self.loops.push((whole, node));
    }

    /// What leaves a loop may have been written in its first pass.
    fn extend_to_starts_of_loops(&mut self) {
        for (whole, node) in &self.loops {
            node.visit(&mut |view, _| {
                if let Some(span) = self.spans.get_mut(&view.buffer).filter(|span| span.last > whole.last) {
                    span.first = span.first.min(whole.first);
                }
            });
        }
    }
}

impl Plan {
    /// The lives of the buffers that a function has in the arena, beside the state.
    pub(super) fn lifetimes(&self, function: &Function) -> Vec<Life> {
        let mut timeline =
            Timeline { buffers: &self.program.buffers, spans: BTreeMap::new(), now: 0, loops: Vec::new() };
        function.inputs.iter().for_each(|port| timeline.touch(&port.view));
        function.body.iter().for_each(|node| timeline.run(node));
        function.outputs.iter().for_each(|port| timeline.touch(&port.view));
        timeline.extend_to_starts_of_loops();
        // What is needed between two steps lasts through the earlier.
        let step = |time: usize| time.saturating_sub(1) / 2;
        let life = |(buffer, span): (BufferId, Span)| {
            let bytes = self.padded_bytes[buffer.0];
            Life {
                buffer,
                bytes,
                alignment: self.machine.alignment(bytes),
                first: step(span.first),
                last: step(span.last),
                overlap: None,
            }
        };
        let is_temporary = |(id, _): &(BufferId, Span)| !self.buffer(*id).is_constant() && !self.buffer(*id).is_state();
        timeline.spans.into_iter().filter(is_temporary).map(life).collect()
    }
}
