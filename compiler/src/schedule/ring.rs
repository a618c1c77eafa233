//! A buffer between stages shrinks to a window that slides over it, and holds the rows that are still needed.
//!
//! A view is affine, so it cannot wrap round. At the end of each lap the rows that are kept move to the start.

use super::strips::{Reach, Run};
use crate::ir::{Beat, LoopId, View};

#[derive(Clone, Copy)]
pub struct Ring {
    /// The passes of a lap, and the pass in which one starts.
    lap_passes: usize,
    phase: isize,
    /// How many elements the window moves with each lap, and where it is in lap zero.
    pub shift: usize,
    origin: isize,
    /// In elements.
    pub len: usize,
    /// The elements from `shift` on that the next lap needs.
    pub kept: usize,
    /// The first and the last pass in which it is used.
    first: isize,
    last: isize,
    /// Whether each use spans a lap.
    is_used_once_a_lap: bool,
}

impl Ring {
    /// The smallest for its `users`, which move through `round_len` elements in `round_passes`.
    pub fn new(users: &[(&Run, &Reach)], round_passes: usize, round_len: usize, slack: usize) -> Self {
        let best = |lap_passes: usize| {
            let shift = lap_passes * round_len / round_passes;
            let rings = (0..round_passes.min(lap_passes))
                .map(|phase| Self::with_laps(users, lap_passes, shift, phase as isize));
            rings.min_by_key(|ring| (ring.len, ring.kept)).expect("a lap has a pass")
        };
        if slack == 0 {
            // The shortest lap is the one in which each user runs a whole number of times.
            let periods = || users.iter().filter(|(run, _)| run.count > 1).map(|(run, _)| run.period);
            let is_lap = |passes: &usize| {
                round_passes.is_multiple_of(*passes) && periods().all(|period| passes.is_multiple_of(period))
            };
            return best(periods().max().filter(is_lap).unwrap_or(round_passes));
        }
        let one_round = best(round_passes);
        match (slack * one_round.kept).div_ceil(round_len) {
            0 | 1 => one_round,
            rounds => best(rounds * round_passes),
        }
    }

    fn with_laps(users: &[(&Run, &Reach)], lap_passes: usize, shift: usize, phase: isize) -> Self {
        let first = users.iter().map(|(run, _)| run.first).min().unwrap_or(0);
        let last = users.iter().map(|(run, _)| run.last()).max().unwrap_or(0);
        let is_used_once_a_lap = users.iter().all(|(run, _)| run.period == lap_passes);
        let ring = Self { lap_passes, phase, shift, origin: 0, len: 0, kept: 0, first, last, is_used_once_a_lap };
        let mut start = isize::MAX;
        let mut end = isize::MIN;
        let mut written_end = isize::MIN;
        for (run, reach) in users {
            let place = ring.place(run, reach.advance);
            let own_end = reach.span.end + place.offset + (place.count as isize - 1) * reach.advance;
            start = start.min(reach.span.start + place.offset);
            end = end.max(own_end);
            written_end = if reach.writes { written_end.max(own_end) } else { written_end };
        }
        let kept = (written_end.saturating_sub(start).max(0) as usize).saturating_sub(shift);
        Self { origin: start, len: (end - start) as usize, kept, ..ring }
    }

    /// Whether it holds what one pass needs, and nothing for a later one.
    pub fn is_one_strip(&self) -> bool {
        self.kept == 0 && self.is_used_once_a_lap
    }

    fn lap(&self, pass: isize) -> isize {
        (pass - self.phase).div_euclid(self.lap_passes as isize)
    }

    fn place(&self, run: &Run, advance: isize) -> Place {
        let offset = -self.origin - self.lap(run.first) * self.shift as isize;
        if self.lap(run.first) == self.lap(run.last()) {
            return Place { offset, start: 0, count: run.count };
        }
        let start = (run.first - self.phase).rem_euclid(self.lap_passes as isize) as usize / run.period;
        Place { offset: offset - start as isize * advance, start, count: self.lap_passes / run.period }
    }

    /// The view of a run's `first_strip`, as it moves through the ring on the run's `beat`.
    pub fn view(&self, first_strip: View, run: &Run, advance: isize, beat: Beat) -> View {
        let place = self.place(run, advance);
        View { offset: first_strip.offset + place.offset, ..first_strip }
            .moving(beat.counter(place.start, place.count), advance)
    }

    /// The passes that start by moving the kept rows.
    pub fn slides(&self, of: LoopId) -> Option<Beat> {
        let count = (self.lap(self.last) - self.lap(self.first)) as usize;
        let first = (self.phase + (self.lap(self.first) + 1) * self.lap_passes as isize) as usize;
        (self.kept > 0 && count > 0).then_some(Beat { of, first, period: self.lap_passes, count })
    }
}

/// A run's strips take turns at `count` places, from the one numbered `start`. The place numbered zero is `offset` from
/// where the first strip lies in the whole buffer.
struct Place {
    offset: isize,
    start: usize,
    count: usize,
}
