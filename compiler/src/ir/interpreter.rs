//! Runs a program as it is between any two stages, for tests. Formulas mean what they do in constant folding.

use super::evaluate::{self, Memory, position};
use super::{
    Block, BufferId, Callee, Compute, DType, Kind, Lane, LoopId, Node, Number, Program, Purpose, Term, View,
    for_each_index,
};
use crate::kernels::packed_weights;
use crate::plan::Plan;
use std::collections::HashMap;
use std::ops::Range;

/// What memory holds before it is written: huge as a float, and far from zero as an integer.
const POISON: u8 = 0x7e;

pub struct Interpreter<'a> {
    program: &'a Program,
    bytes: Vec<u8>,
    /// For each buffer. One more, at the end of the bytes, holds the sums of the current product.
    places: Vec<Range<usize>>,
    passes: HashMap<LoopId, usize>,
}

/// A [`Kind::Require`] did not hold.
#[derive(Debug, PartialEq)]
pub struct Failed;

impl<'a> Interpreter<'a> {
    /// With memory of its own for each buffer.
    pub fn new(program: &'a Program) -> Self {
        let mut bytes = Vec::new();
        let place = |buffer: &super::Buffer| {
            let start = bytes.len();
            bytes.extend_from_slice(buffer.data().map_or(&[], |data| data));
            bytes.resize(start + buffer.bytes, POISON);
            start..bytes.len()
        };
        let places = program.buffers.iter().map(place).collect();
        Self::started(program, bytes, places)
    }

    /// With the plan's arena and weights.
    pub fn of_plan(plan: &'a Plan) -> Self {
        let place = |id: BufferId| {
            let place = if plan.offsets.contains_key(&id) { plan.place(id) } else { 0..0 };
            let start = if plan.buffer(id).is_constant() { plan.arena_bytes } else { 0 };
            start + place.start..start + place.end
        };
        let places = (0..plan.program.buffers.len()).map(BufferId).map(place).collect();
        Self::started(&plan.program, [&vec![POISON; plan.arena_bytes], &plan.weights[..]].concat(), places)
    }

    fn started(program: &'a Program, bytes: Vec<u8>, mut places: Vec<Range<usize>>) -> Self {
        places.push(bytes.len()..bytes.len());
        let mut interpreter = Self { program, bytes, places, passes: HashMap::new() };
        interpreter.block(&program.start).expect("the start has no checks");
        interpreter
    }

    /// Calls the first signature on the next of `inputs`, and gives its outputs.
    pub fn call(&mut self, inputs: &mut &[u8]) -> Result<Vec<Vec<Number>>, Failed> {
        let function = &self.program.functions[0];
        for view in function.inputs.iter().map(|port| &port.view) {
            let data = inputs.split_off(..view.len() * view.dtype.size()).expect("the inputs end within a call");
            self.bytes[self.places[view.buffer.0].clone()][..data.len()].copy_from_slice(data);
        }
        self.block(&function.body)?;
        let values = |view: &View| (0..view.len()).map(|at| self.element(view, at as isize)).collect();
        Ok(function.outputs.iter().map(|port| values(&port.view)).collect())
    }

    fn element(&self, view: &View, at: isize) -> Number {
        self.read(view, at).unwrap_or_else(|| panic!("element {at} is outside the buffer of {view}"))
    }

    /// Where a view is in the current passes.
    fn settled(&self, view: &View) -> View {
        let moves = view.moves.iter().map(|&(counter, _)| counter);
        moves.fold(view.clone(), |view, counter| {
            view.at(counter, (self.passes[&counter.of] + counter.lead) / counter.period % counter.count)
        })
    }

    fn holds(&self, condition: &View) -> bool {
        self.element(condition, self.settled(condition).offset).int() != 0
    }

    fn block(&mut self, block: &Block) -> Result<(), Failed> {
        block.iter().try_for_each(|node| self.node(node))
    }

    fn node(&mut self, node: &Node) -> Result<(), Failed> {
        match &node.kind {
            Kind::Compute(compute) => self.compute(compute.clone()),
            Kind::Call { function: Callee::Slide { by }, outputs, .. } => {
                let rows = self.settled(&outputs[0]);
                let size = rows.dtype.size();
                let start = self.places[rows.buffer.0].start + rows.offset as usize * size;
                self.bytes.copy_within(start + by * size..start + rows.len() * size, start);
            }
            Kind::Call { function, .. } => unimplemented!("no stage changes {function:?}"),
            Kind::Require { condition, .. } => return if self.holds(condition) { Ok(()) } else { Err(Failed) },
            Kind::Repeat { head, body } => {
                for turn in 0..head.count {
                    // Threads may take their bands in any order.
                    let pass = if head.purpose == Purpose::Threads { head.count - 1 - turn } else { turn };
                    self.passes.insert(head.id, pass);
                    self.block(body)?;
                }
            }
            Kind::When { beat, body } => {
                let mut passes = (beat.first..=beat.last()).step_by(beat.period);
                if passes.any(|pass| pass == self.passes[&beat.of]) {
                    self.block(body)?;
                }
            }
            Kind::While { test, condition, body } => {
                while self.block(test).map(|()| self.holds(condition))? {
                    self.block(body)?;
                }
            }
            Kind::If { condition, then, otherwise } => {
                self.block(if self.holds(condition) { then } else { otherwise })?
            }
            Kind::Step { body } => self.block(body)?,
        }
        Ok(())
    }

    fn compute(&mut self, mut compute: Compute) {
        compute.visit_mut(&mut |view| *view = self.settled(view));
        if let Some(sums) = self.multiply(&compute) {
            compute.source = None;
            for term in compute.formula.terms.iter_mut().filter(|term| matches!(term, Term::Accumulator(_))) {
                *term = Term::Load(sums.clone().into());
            }
        }
        evaluate::run(&compute, self).expect("an access is out of range");
    }

    /// The sums of a product. Those of integers are exact in `f64`, and then wrap.
    fn multiply(&mut self, compute: &Compute) -> Option<View> {
        let product = compute.product()?;
        let lane = product.activations.dtype.lane();
        let sums = View::row_major(BufferId(self.places.len() - 1), lane.dtype(), &compute.dims);
        let start = self.places[sums.buffer.0].start;
        self.bytes.resize(start + sums.len() * sums.dtype.size(), POISON);
        self.places[sums.buffer.0] = start..self.bytes.len();

        let window = product.activations.axes_from(compute.rank());
        let mut terms = Vec::new();
        for_each_index(&window.dims, |term| {
            terms.push((position(&window, term) - window.offset) as usize);
            Some(())
        });
        let span = product.activations.span();
        let activation =
            |at: isize| self.element(&product.activations, at).float() + f64::from(product.activation_offset);
        let activations = Vec::from_iter(span.clone().map(activation));
        let weight = |at: isize| match (self.element(&product.weights, at), product.weights.dtype) {
            (bits, DType::F16) => super::Op::DecodeF16.evaluate(&[bits]).map_or(f64::NAN, Number::float),
            (weight, _) => weight.float(),
        };
        let mut columns = HashMap::new();
        let mut results = Vec::new();
        for_each_index(&compute.dims, |index| {
            let weights = columns
                .entry(position(&product.weights, index))
                .or_insert_with(|| packed_weights(compute, index, &weight));
            let first = (position(&product.activations, index) - span.start) as usize;
            let mut sum = 0.0;
            let mut term = 0;
            while term < terms.len() {
                sum += activations[first.wrapping_add(terms[term])] * weights[term];
                term += 1;
            }
            results.push(if lane == Lane::I32 {
                Number::of_int(lane, sum as i64)
            } else {
                Number::of_float(lane, sum)
            });
            Some(())
        });
        results.into_iter().enumerate().try_for_each(|(at, sum)| self.write(&sums, at as isize, sum))?;
        Some(sums)
    }
}

impl Memory for Interpreter<'_> {
    fn read(&self, view: &View, at: isize) -> Option<Number> {
        let data = &self.bytes[self.places[view.buffer.0].clone()];
        view.dtype.holds(data, at).then(|| view.dtype.read(data, at as usize))
    }

    fn write(&mut self, view: &View, at: isize, value: Number) -> Option<()> {
        let data = &mut self.bytes[self.places[view.buffer.0].clone()];
        view.dtype.holds(data, at).then(|| view.dtype.write(data, at as usize, value))
    }
}
