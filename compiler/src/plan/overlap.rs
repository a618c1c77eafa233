//! A loop over strips can write its result over the part of its input that it has consumed.
//!
//! Both run from low addresses to high, so it is enough that the result starts some way below the input.

use super::{Life, Plan};
use crate::ir::{Beat, BufferId, Function, Kind, LoopId, Node, Purpose, Use, View};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// What one step reaches of a buffer, each of the `count` times that it runs.
#[derive(Clone)]
pub struct Sweep {
    /// The pass in which it first runs, and the passes from each time to the next.
    pub first: isize,
    pub period: usize,
    pub count: usize,
    /// Within a pass, steps run in this order.
    pub step: usize,
    /// The bytes of the first time, and how far each further time moves up.
    pub bytes: Range<isize>,
    pub advance: isize,
}

pub type Sweeps = BTreeMap<BufferId, Vec<Sweep>>;

/// A buffer may lie over the one at `index` among the lives, if it starts at least `lead` bytes below that.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub index: usize,
    pub lead: usize,
    pub shared_bytes: usize,
}

/// The lead that `result` needs, and the bytes that it then shares with `input`. Each comes with its size.
/// A step borrows its buffers as wholes, so none may use both.
pub fn sharing(result: (&[Sweep], usize), input: (&[Sweep], usize)) -> Option<(usize, usize)> {
    let mut lead = 0;
    for (writer, reader) in result.0.iter().flat_map(|writer| input.0.iter().map(move |reader| (writer, reader))) {
        (writer.step != reader.step).then_some(())?;
        lead = writer.lead_over(reader).map_or(lead, |own| lead.max(own));
    }
    let lead = lead as usize;
    (lead < result.1).then(|| (lead, input.1.min(result.1 - lead)))
}

impl Sweep {
    /// How far it gets past the first byte that `later` has yet to reach, if it ever runs before that.
    fn lead_over(&self, later: &Self) -> Option<isize> {
        let [period, later_period] = [self.period, later.period].map(|period| period as isize);
        // The first pass in which `later` runs after it.
        let first = self.first + isize::from(self.step > later.step);
        let last_time_until = |pass: isize| (pass - first).div_euclid(period).min(self.count as isize - 1);
        let start = last_time_until(later.first);
        let end = last_time_until(later.first + (later.count as isize - 1) * later_period);
        let lead = |time: isize| {
            let later_time = (first + time * period - later.first + later_period - 1).div_euclid(later_period).max(0);
            self.bytes.end + time * self.advance - later.bytes.start - later_time * later.advance
        };
        // While both run, the lead changes evenly from each meeting of their beats to the next.
        let times = (start..=start.max(0) + later_period).chain(end - later_period..=end);
        times.filter(|time| (0..=end).contains(time)).map(lead).max()
    }
}

impl Plan {
    /// Gives each loop over strips its best overlap.
    pub(super) fn find_overlaps(&self, function: &Function, lives: &mut [Life]) {
        if !function.body.iter().any(is_in_strips) {
            return;
        }
        let sweeps = self.sweeps(function);
        let indices = BTreeMap::from_iter(lives.iter().enumerate().map(|(index, life)| (life.buffer, index)));
        for node in function.body.iter().filter(|node| is_in_strips(node)) {
            let swept = |writes: bool| {
                let uses =
                    node.uses().into_iter().filter(|(view, usage)| usage.writes == writes && !view.moves.is_empty());
                BTreeSet::from_iter(uses.filter_map(|(view, _)| indices.get(&view.buffer).copied()))
            };
            let [results, inputs] = [true, false].map(swept);
            let operand = |index: usize| (&sweeps[&lives[index].buffer][..], lives[index].bytes);
            let overlap = |result: usize, index: usize| {
                (lives[index].last <= lives[result].last && lives[index].first <= lives[result].first).then_some(())?;
                let (lead, shared_bytes) = sharing(operand(result), operand(index))?;
                Some((result, Overlap { index, lead, shared_bytes }))
            };
            let pairs =
                results.iter().flat_map(|&result| inputs.difference(&results).map(move |&input| (result, input)));
            let overlaps = pairs.filter_map(|(result, input)| overlap(result, input));
            if let Some((result, overlap)) = overlaps.max_by_key(|(_, overlap)| overlap.shared_bytes) {
                lives[result].overlap = Some(overlap);
            }
        }
    }

    /// On one clock for the whole function, on which any other node takes a single pass.
    pub(super) fn sweeps(&self, function: &Function) -> Sweeps {
        let once = Beat { of: LoopId(usize::MAX), first: 0, period: 1, count: 1 };
        let mut sweeps = Sweeps::new();
        let mut step = 0;
        let mut add = |now: usize, beat: Beat, uses: Vec<(&View, Use)>| {
            for (view, usage) in uses {
                let (bytes, advance) = self.reach(view, usage, beat);
                let first = (now + beat.first) as isize;
                let sweep = Sweep { first, period: beat.period, count: beat.count, step, bytes, advance };
                sweeps.entry(view.buffer).or_default().push(sweep);
            }
            step += 1;
        };
        add(0, once, function.inputs.iter().map(|port| (&port.view, Use::WRITE)).collect());
        let mut now = 1;
        for node in &function.body {
            let Some(head) = node.head().filter(|_| is_in_strips(node)) else {
                add(now, once, node.uses());
                now += 1;
                continue;
            };
            for child in node.children() {
                match &child.kind {
                    Kind::When { beat, body } => body.iter().for_each(|inner| add(now, *beat, inner.uses())),
                    _ => add(now, Beat { of: head.id, count: head.count, ..once }, child.uses()),
                }
            }
            now += head.count;
        }
        add(now, once, function.outputs.iter().map(|port| (&port.view, Use::READ)).collect());
        sweeps
    }

    /// The bytes of a view on the first of its beats, and how far they move with each.
    fn reach(&self, view: &View, usage: Use, beat: Beat) -> (Range<isize>, isize) {
        if usage.indexed {
            return (0..self.buffer(view.buffer).bytes as isize, 0);
        }
        let counter = beat.counter(0, beat.count);
        let advance = view.stride_with(counter).max(0);
        let elements = if advance > 0 { view.at(counter, 0).extent() } else { view.extent() };
        let size = view.dtype.size() as isize;
        (elements.start * size..elements.end * size, advance * size)
    }
}

fn is_in_strips(node: &Node) -> bool {
    node.head().is_some_and(|head| head.purpose == Purpose::Strips)
}

#[cfg(test)]
mod tests {
    use super::{Sweep, sharing};
    use crate::ir::for_each_index;

    fn sweep(step: usize, choices: &[usize]) -> Sweep {
        let &[first, period, count, advance] = choices else { unreachable!() };
        let (first, advance) = ([0, 1, 9][first], [0, 3, 10][advance]);
        Sweep { first, period: 1 + period, count: [1, 2, 14][count], step, bytes: 2..9, advance }
    }

    #[test]
    fn the_lead_is_the_largest_over_all_times() {
        for_each_index(&[2, 3, 3, 3, 3, 3, 3, 3, 3], |choices| {
            let [writer, reader] = [sweep(choices[0], &choices[1..5]), sweep(1 - choices[0], &choices[5..])];
            let when = |sweep: &Sweep, time: isize| (sweep.first + time * sweep.period as isize, sweep.step);
            let times =
                (0..writer.count as isize).flat_map(|own| (0..reader.count as isize).map(move |later| (own, later)));
            let leads = times
                .filter(|&(own, later)| when(&writer, own) < when(&reader, later))
                .map(|(own, later)| 9 + own * writer.advance - 2 - later * reader.advance);
            assert_eq!(writer.lead_over(&reader), leads.max(), "{choices:?}");
            Some(())
        });
    }

    #[test]
    fn buffers_of_one_step_stay_apart() {
        let lines = |step| [Sweep { first: 0, period: 1, count: 10, step, bytes: 0..8, advance: 8 }];
        assert_eq!(sharing((&lines(1), 80), (&lines(0), 80)), Some((0, 80)));
        assert_eq!(sharing((&lines(0), 80), (&lines(1), 80)), Some((8, 72)));
        assert_eq!(sharing((&lines(0), 80), (&lines(0), 80)), None);
    }
}
