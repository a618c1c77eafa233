//! Replays a plan, to check where it has put each buffer.

use super::arena::{Event, events};
use super::overlap::Sweep;
use super::{Life, Plan};
use crate::error::Result;
use crate::ir::{BufferId, Function};
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

impl Plan {
    pub(super) fn verify(&self) -> Result<()> {
        self.program.verify("plan")?;
        let mut functions = self.program.functions.iter().zip(&self.lives);
        functions
            .try_for_each(|(function, lives)| self.check_places(function, lives))
            .and_then(|()| self.check_views())
            .map_err(|error| error.blaming("plan"))
    }

    fn check_places(&self, function: &Function, lives: &[Life]) -> Result<()> {
        let overlaps = lives.iter().enumerate().filter_map(|(index, life)| Some([index, life.overlap?.index]));
        let sharers = BTreeSet::from_iter(overlaps.flatten());
        let sweeps = LazyCell::new(|| self.sweeps(function));
        // The few that may share are checked in pairs, and the others against their neighbours.
        let mut live_sharers = BTreeSet::<usize>::new();
        let mut occupied = BTreeMap::from([(0, self.state_bytes)]);
        for Event { is_birth, index, .. } in events(lives) {
            let buffer = lives[index].buffer;
            let place = self.place(buffer);
            if !is_birth {
                if !live_sharers.remove(&index) {
                    occupied.remove(&place.start);
                }
                continue;
            }
            let is_free = occupied.range(..place.end).next_back().is_none_or(|(_, &end)| end <= place.start);
            let stays_clear_of = |other: BufferId| {
                let other_place = self.place(other);
                let visits = |buffer: BufferId| visits(&sweeps[&buffer], self.offsets[&buffer]);
                let is_apart = place.end <= other_place.start || other_place.end <= place.start;
                is_apart || stays_below(visits(buffer), visits(other)) || stays_below(visits(other), visits(buffer))
            };
            let is_clear = live_sharers.iter().all(|&other| stays_clear_of(lives[other].buffer));
            ensure!(is_free && is_clear, "two live buffers overlap");
            if sharers.contains(&index) {
                live_sharers.insert(index);
            } else {
                occupied.insert(place.start, place.end);
            }
        }
        Ok(())
    }

    /// Each view is aligned, and stays within its place along with what kernels read past it.
    fn check_views(&self) -> Result<()> {
        let mut misplaced = None;
        for node in self.program.blocks().flatten() {
            node.visit(&mut |view, usage| {
                let place = self.place(view.buffer);
                let memory_bytes =
                    if self.buffer(view.buffer).is_constant() { self.weights.len() } else { self.arena_bytes };
                let is_inside = usage.reached_bytes(view) <= place.len() && place.end <= memory_bytes;
                if view.len() > 0 && !(is_inside && place.start.is_multiple_of(view.dtype.size())) {
                    misplaced = Some(view);
                }
            });
        }
        misplaced.map_or(Ok(()), |view| Err(error!("{view} does not fit its place")))
    }
}

/// A pass and a step in it, and the bytes of the arena that it reaches.
type Visit = ((isize, usize), Range<isize>);

/// For a buffer at `offset`, in order of time.
fn visits(sweeps: &[Sweep], offset: usize) -> Vec<Visit> {
    let mut visits = Vec::new();
    for sweep in sweeps {
        for time in 0..sweep.count as isize {
            let shift = offset as isize + time * sweep.advance;
            let when = (sweep.first + time * sweep.period as isize, sweep.step);
            visits.push((when, sweep.bytes.start + shift..sweep.bytes.end + shift));
        }
    }
    visits.sort_by_key(|(when, _)| *when);
    visits
}

/// Whether each of the `upper` visits lies above all earlier `lower` ones.
fn stays_below(lower: Vec<Visit>, upper: Vec<Visit>) -> bool {
    let mut lower = lower.into_iter().peekable();
    let mut top = 0;
    upper.into_iter().all(|(when, bytes)| {
        while let Some((_, earlier)) = lower.next_if(|(earlier, _)| *earlier <= when) {
            top = top.max(earlier.end);
        }
        top <= bytes.start
    })
}
