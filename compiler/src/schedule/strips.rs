//! When each strip of a chain runs.
//!
//! A loop's passes are a clock. Each stage runs one strip on every beat of its own, as late as its readers allow, so
//! a stage that feeds a strided one simply has the quicker beat. Its code exists once, and once more for a last, shorter strip.

use super::chain::{Chain, Stage, greatest_common_divisor};
use super::patches::{Tile, unmerged};
use super::ring::Ring;
use crate::ir::{BufferId, View};
use crate::passes::graph::Graph;
use std::collections::BTreeMap;
use std::ops::Range;

/// How finely to cut a chain.
#[derive(Clone, Copy)]
pub struct Grain {
    /// Each strip has this many times the least positions.
    pub scale: usize,
    /// Whether a round is split into single lines of images. If not, each stage runs once in a round.
    pub by_line: bool,
    /// A ring has room for this many times the rows that it keeps, before it has to move them.
    pub slack: usize,
}

/// `count` equal strips of one stage.
#[derive(Clone, Copy)]
pub struct Run {
    pub index: usize,
    pub axis: usize,
    /// The first position of the first, the positions of each, and those from the start of each to that of the next.
    pub start: usize,
    pub len: usize,
    pub every: usize,
    pub across: Option<Across>,
    pub count: usize,
    /// The pass in which the first runs, and the passes from each to the next.
    pub first: isize,
    pub period: usize,
    /// Whether it is the stage's last strip, which is shorter than the others.
    pub is_rest: bool,
}

/// The positions that a patch has of a line's `width`. If the `axis` is the run's own, it holds one line after another.
#[derive(Clone, Copy)]
pub struct Across {
    pub axis: usize,
    pub width: usize,
    pub start: usize,
    pub len: usize,
}

/// What the strips of a run reach in one buffer.
#[derive(Clone)]
pub struct Reach {
    /// The first strip's elements, and how far each further one moves.
    pub span: Range<isize>,
    pub advance: isize,
    pub writes: bool,
}

pub struct Strips {
    /// In the order of their nodes.
    pub runs: Vec<Run>,
    pub passes: usize,
    /// Each buffer that the chain owns becomes a ring, or with patches a tile.
    pub rings: BTreeMap<BufferId, Ring>,
    pub tiles: BTreeMap<BufferId, Tile>,
}

impl Run {
    pub fn last(&self) -> isize {
        self.first + ((self.count - 1) * self.period) as isize
    }

    /// Whether `next` starts as this run's second strip would.
    pub fn is_followed_by(&self, next: &Self) -> bool {
        (next.start, next.len, next.first) == (self.start + self.every, self.len, self.first + self.period as isize)
    }

    /// The part of a view that the first strip has, and how far each further one moves.
    pub fn first_strip(&self, view: &View) -> (View, isize) {
        let strip = view.slice(self.axis, self.start, self.len);
        let patch = self.across.map(|Across { axis, width, start, len }| match axis == self.axis {
            true => unmerged(&strip, axis, width).slice(axis, start, len),
            false => strip.slice(axis, start, len),
        });
        (patch.unwrap_or(strip), view.strides[self.axis] * self.every as isize)
    }

    pub fn reach(&self, view: &View, writes: bool) -> Reach {
        let (strip, advance) = self.first_strip(view);
        Reach { span: strip.span(), advance, writes }
    }
}

/// For each buffer that links stages: the runs that use it, by their number.
type Links = BTreeMap<BufferId, Vec<(usize, Reach)>>;

impl Strips {
    pub fn new(graph: &Graph, chain: &Chain, grain: Grain) -> Self {
        let lines = |stage: &Stage| if stage.is_lined && grain.by_line { stage.pace / stage.cuts.every } else { 1 };
        let round_passes = chain.stages.iter().map(lines).max().unwrap_or(1);
        let mut runs = cut(chain, grain.scale, round_passes);
        let links = links(graph, chain, &runs);
        delay(&mut runs, &links);
        let ring = |(&buffer, users): (&BufferId, &Vec<(usize, Reach)>)| {
            let users = Vec::from_iter(users.iter().map(|(run, reach)| (&runs[*run], reach)));
            Some((buffer, Ring::new(&users, round_passes, chain.flow(buffer)? * grain.scale, grain.slack)))
        };
        let rings = links.iter().filter(|(buffer, _)| chain.owns(graph, **buffer)).filter_map(ring).collect();
        let passes = runs.iter().map(|run| run.last() as usize + 1).max().unwrap_or(0);
        Self { runs, passes, rings, tiles: BTreeMap::new() }
    }

    /// The buffers that shrink, each with its new number of elements.
    pub fn shrunk(&self) -> impl Iterator<Item = (BufferId, usize)> {
        let rings = self.rings.iter().map(|(&buffer, ring)| (buffer, ring.len));
        rings.chain(self.tiles.iter().map(|(&buffer, tile)| (buffer, tile.len())))
    }

    pub fn shrinks(&self, buffer: BufferId) -> bool {
        self.rings.contains_key(&buffer) || self.tiles.contains_key(&buffer)
    }

    /// The number of whole strips, if every stage has that many, and each pass needs nothing from another.
    pub fn independent_passes(&self) -> Option<usize> {
        let count = self.runs[0].count;
        let is_in_step = |run: &Run| match run.is_rest {
            true => run.first == count as isize,
            false => (run.first, run.period, run.count) == (0, 1, count),
        };
        (self.runs.iter().all(is_in_step) && self.rings.values().all(Ring::is_one_strip)).then_some(count)
    }
}

/// The runs of each stage, from pass zero.
fn cut(chain: &Chain, scale: usize, round_passes: usize) -> Vec<Run> {
    let mut strips_in_round = BTreeMap::new();
    let mut runs = Vec::new();
    for &Stage { index, axis, len, pace, cuts, is_lined, leader } in &chain.stages {
        // A stage that knows no lines goes by those of its leader.
        let most = leader.filter(|_| !is_lined).and_then(|leader| strips_in_round.get(&leader).copied());
        let strips = greatest_common_divisor(pace / cuts.every, most.unwrap_or(round_passes));
        strips_in_round.insert(index, strips);
        let strip_len = (pace / strips).saturating_mul(scale).min(len);
        let count = len / strip_len;
        let period = round_passes / strips;
        let whole = Run {
            index,
            axis,
            start: 0,
            len: strip_len,
            every: strip_len,
            across: None,
            count,
            first: 0,
            period,
            is_rest: false,
        };
        runs.push(whole);
        if len % strip_len > 0 {
            let rest = (len % strip_len).max(cuts.shortest);
            runs.push(Run {
                start: len - rest,
                len: rest,
                count: 1,
                first: (count * period) as isize,
                is_rest: true,
                ..whole
            });
        }
    }
    runs
}

fn links(graph: &Graph, chain: &Chain, runs: &[Run]) -> Links {
    let mut links = Links::new();
    for (number, run) in runs.iter().enumerate() {
        graph.node(run.index).into_iter().for_each(|node| {
            node.visit(&mut |view, usage| {
                if chain.flow(view.buffer).is_some() {
                    links.entry(view.buffer).or_default().push((number, run.reach(view, usage.writes)));
                }
            })
        });
    }
    links
}

/// Moves each stage to the latest passes that its readers allow, from the last stage back.
fn delay(runs: &mut [Run], links: &Links) {
    let mut edges: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for users in links.values() {
        for writer in users.iter().filter(|(_, reach)| reach.writes) {
            let stage = runs[writer.0].index;
            let readers = users.iter().filter(|(reader, reach)| !reach.writes && runs[*reader].index > stage);
            edges.entry(stage).or_default().extend(readers.map(|reader| (writer, reader)));
        }
    }
    for (stage, edges) in edges.into_iter().rev() {
        let slacks =
            edges.iter().filter_map(|(writer, reader)| slack(&runs[writer.0], &writer.1, &runs[reader.0], &reader.1));
        let slack = slacks.min().unwrap_or(0);
        runs.iter_mut().filter(|run| run.index == stage).for_each(|run| run.first += slack);
    }
    let earliest = runs.iter().map(|run| run.first).min().unwrap_or(0);
    runs.iter_mut().for_each(|run| run.first -= earliest);
}

/// By how many passes the writer could run later, if the reader needs anything of it.
fn slack(writer: &Run, written: &Reach, reader: &Run, read: &Reach) -> Option<isize> {
    let written_end = written.span.end + (writer.count as isize - 1) * written.advance;
    let first_needy = ((written.span.start - read.span.end).div_euclid(read.advance) + 1).max(0);
    // Both advance at one rate, so everything repeats once their beats have met again.
    let strips = (first_needy..reader.count as isize).take(writer.period + 1);
    let slack_of = |strip: isize| {
        let read_end = read.span.end + strip * read.advance;
        let last_needed = ((read_end - 1 - written.span.start) / written.advance).min(writer.count as isize - 1);
        reader.first + strip * reader.period as isize - writer.first - last_needed * writer.period as isize
    };
    strips.take_while(|strip| read.span.start + strip * read.advance < written_end).map(slack_of).min()
}
