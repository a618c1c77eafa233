//! Offsets for buffers, such that those alive at the same time do not overlap.

use super::lifetimes::Life;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Pairs of buffers that are alive together, beyond a few for each buffer. With more, only a sweep is quick enough.
const MOST_PAIRS: usize = 1 << 20;
const PAIRS_FOR_EACH: usize = 16;
/// What aligning the buffers at a peak may take.
const ALIGNMENT_ROOM: usize = 128;

/// How often an order is changed while it wastes memory, and for up to how many buffers.
const REVISIONS: usize = 12;
const MOST_REVISED: usize = 256;

/// Higher ones are placed first.
type Priority = fn(&Life) -> (usize, usize);

const LARGEST: Priority = |life| (life.bytes, usize::MAX - life.first);
const MOST_BYTES_BY_STEPS: Priority = |life| (life.bytes.saturating_mul(life.last - life.first + 1), life.bytes);
const EARLIEST: Priority = |life| (usize::MAX - life.first, life.bytes);

/// Places buffers one by one, each as low above `floor` as it fits, and keeps the best of a few orders.
pub fn allocate(lives: &[Life], floor: usize) -> Vec<usize> {
    let Some(contemporaries) = contemporaries(lives) else { return sweep(lives, floor) };
    // A chain of layers fits its peak exactly if its buffers take turns at the two ends.
    let ceiling = floor + busiest(lives).bytes + ALIGNMENT_ROOM;
    let attempts = [(LARGEST, None), (MOST_BYTES_BY_STEPS, None), (EARLIEST, None), (EARLIEST, Some(ceiling))];
    let top = |offsets: &[usize]| lives.iter().zip(offsets).map(|(life, offset)| offset + life.bytes).max();
    let rounds = if lives.len() <= MOST_REVISED { REVISIONS } else { 0 };
    let mut best: Option<Vec<usize>> = None;
    for overwriters in overwriters(lives) {
        for (priority, own_ceiling) in attempts {
            let mut by_priority = Vec::from_iter((0..lives.len()).filter(|&index| lives[index].bytes > 0));
            by_priority.sort_by_key(|&index| Reverse(priority(&lives[index])));
            for _ in 0..=rounds {
                let offsets = first_fit(lives, &contemporaries, floor, &order(&by_priority, &overwriters), own_ceiling);
                // The buffer that ends highest goes first the next time.
                let highest =
                    (0..by_priority.len()).max_by_key(|&at| offsets[by_priority[at]] + lives[by_priority[at]].bytes);
                highest.into_iter().for_each(|at| by_priority[..=at].rotate_right(1));
                let is_tight = top(&offsets) <= Some(ceiling);
                best = best.filter(|best| top(best) <= top(&offsets)).or(Some(offsets));
                if is_tight {
                    break;
                }
            }
        }
    }
    best.unwrap_or_default()
}

/// For each buffer, the one to put below it. Each such pair pushes all earlier ones up, so there are several choices:
/// none, the pairs that the peak needs, and then more and more of those that come near it.
fn overwriters(lives: &[Life]) -> Vec<BTreeMap<usize, usize>> {
    let totals = alive_bytes(lives);
    let peak = busiest(lives).bytes;
    let pairs_above = |bytes: usize| {
        let pair = |(result, life): (usize, &Life)| {
            let overlap = life.overlap?;
            let mut together = totals.range(life.first..=lives[overlap.index].last.max(life.first));
            together.any(|(_, total)| total + overlap.shared_bytes > bytes).then_some((overlap.index, result))
        };
        BTreeMap::from_iter(lives.iter().enumerate().filter_map(pair))
    };
    let mut choices = Vec::from([usize::MAX, peak + peak / 8, peak, peak - peak / 8].map(pairs_above));
    choices.dedup();
    choices
}

/// As they come, but each buffer after its overwriter.
fn order(by_priority: &[usize], overwriters: &BTreeMap<usize, usize>) -> Vec<usize> {
    let mut listed = BTreeSet::new();
    let mut order = Vec::new();
    for &index in by_priority {
        let start = order.len();
        let family = std::iter::successors(Some(index), |index| overwriters.get(index).copied());
        order.extend(family.take_while(|&index| listed.insert(index)));
        order[start..].reverse();
    }
    order
}

/// For each buffer, the others that are alive at some time with it.
fn contemporaries(lives: &[Life]) -> Option<Vec<Vec<usize>>> {
    let mut lists = vec![Vec::new(); lives.len()];
    let mut alive = BTreeSet::<usize>::new();
    let mut spare_pairs = MOST_PAIRS + PAIRS_FOR_EACH * lives.len();
    for Event { is_birth, index, .. } in events(lives) {
        if is_birth {
            spare_pairs = spare_pairs.checked_sub(alive.len())?;
            alive.iter().for_each(|&other| lists[other].push(index));
            lists[index].extend(&alive);
            alive.insert(index);
        } else {
            alive.remove(&index);
        }
    }
    Some(lists)
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    bytes: usize,
    offset: usize,
}

/// In order of time, gives each buffer the smallest free slot that holds it, or else a new one.
fn sweep(lives: &[Life], floor: usize) -> Vec<usize> {
    let mut slots = vec![Slot::default(); lives.len()];
    let mut free = BTreeSet::new();
    let mut top = floor;
    for Event { is_birth, index, .. } in events(lives) {
        let Life { bytes, alignment, .. } = lives[index];
        if !is_birth {
            free.insert(slots[index]);
        } else if let Some(&slot) = free.range(Slot { bytes, offset: 0 }..).next() {
            // A larger buffer's alignment is never smaller.
            free.remove(&slot);
            slots[index] = slot;
        } else {
            slots[index] = Slot { bytes, offset: top.next_multiple_of(alignment) };
            top = slots[index].offset + bytes;
        }
    }
    slots.into_iter().map(|slot| slot.offset).collect()
}

/// With a `ceiling`, a buffer that does not fit at the very bottom goes to the very top if it can.
fn first_fit(
    lives: &[Life],
    contemporaries: &[Vec<usize>],
    floor: usize,
    order: &[usize],
    ceiling: Option<usize>,
) -> Vec<usize> {
    let mut offsets = vec![None; lives.len()];
    for &index in order {
        let life = lives[index];
        let range = |&other: &usize| {
            let offset: usize = offsets[other]?;
            Some((offset + life.bytes - clearance(lives, index, other), offset + clearance(lives, other, index)))
        };
        let mut taken = Vec::from_iter(contemporaries[index].iter().filter_map(range));
        taken.sort_unstable();
        let bottom = floor.next_multiple_of(life.alignment);
        let top = taken.iter().map(|&(_, end)| end).max().unwrap_or(0);
        let mut offset = bottom;
        for (start, end) in taken {
            if offset + life.bytes <= start {
                break;
            }
            offset = offset.max(end.next_multiple_of(life.alignment));
        }
        let highest = ceiling.and_then(|ceiling| ceiling.checked_sub(life.bytes)).map(|at| at - at % life.alignment);
        offsets[index] = highest.filter(|&highest| offset > bottom && highest >= top).or(Some(offset));
    }
    offsets.into_iter().map(Option::unwrap_or_default).collect()
}

/// How far above the start of the buffer at `lower` the one at `upper` may start.
fn clearance(lives: &[Life], lower: usize, upper: usize) -> usize {
    lives[lower].overlap.filter(|overlap| overlap.index == upper).map_or(lives[lower].bytes, |overlap| overlap.lead)
}

/// The birth or the death of the buffer at `index`, just before `step`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    step: usize,
    pub is_birth: bool,
    pub index: usize,
}

/// In order of time.
pub fn events(lives: &[Life]) -> Vec<Event> {
    let mut events = Vec::new();
    for (index, life) in lives.iter().enumerate().filter(|(_, life)| life.bytes > 0) {
        events.push(Event { step: life.first, is_birth: true, index });
        events.push(Event { step: life.last + 1, is_birth: false, index });
    }
    events.sort_unstable();
    events
}

/// The most bytes alive at once, which no placement can beat, and when that is.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Peak {
    pub bytes: usize,
    pub step: usize,
}

pub fn busiest(lives: &[Life]) -> Peak {
    alive_bytes(lives).into_iter().map(|(step, bytes)| Peak { bytes, step }).max().unwrap_or_default()
}

/// The bytes that are alive from each step on at which they change. Those that two buffers can share count once.
pub fn alive_bytes(lives: &[Life]) -> BTreeMap<usize, usize> {
    let mut changes = BTreeMap::<usize, isize>::new();
    let mut add = |first: usize, last: usize, bytes: isize| {
        *changes.entry(first).or_default() += bytes;
        *changes.entry(last + 1).or_default() -= bytes;
    };
    for life in lives {
        add(life.first, life.last, life.bytes as isize);
        if let Some(overlap) = life.overlap.filter(|overlap| life.first <= lives[overlap.index].last) {
            add(life.first, lives[overlap.index].last, -(overlap.shared_bytes as isize));
        }
    }
    let mut total = 0;
    let total_from = |(step, change): (usize, isize)| {
        total += change;
        (step, total as usize)
    };
    changes.into_iter().map(total_from).collect()
}
