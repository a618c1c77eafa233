//! Replays a plan, in a way that shares nothing with how it was made.

use super::arena::{Event, events};
use super::{Life, Plan};
use crate::error::Result;
use std::collections::BTreeMap;

impl Plan {
    pub(super) fn verify(&self) -> Result<()> {
        self.program.verify("plan")?;
        let mut lives = self.lives.iter();
        lives
            .try_for_each(|lives| self.check_places(lives))
            .and_then(|()| self.check_views())
            .map_err(|error| error.blaming("plan"))
    }

    fn check_places(&self, lives: &[Life]) -> Result<()> {
        let mut occupied = BTreeMap::from([(0, self.state_bytes)]);
        for Event { is_birth, index, .. } in events(lives) {
            let place = self.place(lives[index].buffer);
            if is_birth {
                let is_free =
                    occupied.range(..place.end).next_back().is_none_or(|(_, &other_end)| other_end <= place.start);
                ensure!(is_free, "two live buffers overlap");
                occupied.insert(place.start, place.end);
            } else {
                occupied.remove(&place.start);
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
