//! A formula as instructions of the runtime's `Vectors`, which run along the node's last axis.

use super::LANES;
use super::registers::{self, Instruction};
use crate::emit::{Scope, literal, value};
use crate::ir::{Access, Compute, DType, Lane, Number, Op, Term};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use std::collections::HashMap;

pub use registers::Code;

/// Translation recurses, and the choice of registers looks ahead.
const MOST_TERMS: usize = 512;

/// The instruction for an operation on two vectors.
fn plain_instruction(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::AddI32 => "add",
        Op::SubI32 => "sub",
        Op::MulI32 => "mul",
        Op::MulHigh => "mul_high",
        Op::MulQ31 => "mul_q31",
        Op::MinI32 => "min",
        Op::MaxI32 => "max",
        Op::And => "and",
        Op::Or => "or",
        Op::Xor => "xor",
        Op::ShiftLeft => "shift",
        _ => return None,
    })
}

pub fn is_supported(compute: &Compute) -> bool {
    let Some(axis) = compute.rank().checked_sub(1).filter(|&axis| compute.dims[axis] >= LANES) else { return false };
    let is_vector = |Access { view, offsets }: &Access| {
        offsets.is_empty()
            && view.strides[axis] == 1
            && matches!(view.dtype, DType::I8 | DType::U8 | DType::I16 | DType::I32)
    };
    let is_known = |term: &Term| match term {
        Term::Load(access) => is_vector(access) || access.direct().is_some_and(|view| view.strides[axis] == 0),
        Term::Apply(Op::ShiftRight | Op::RoundingShift | Op::LessI32 | Op::EqualI32 | Op::SelectI32, _) => true,
        Term::Apply(op, _) => plain_instruction(*op).is_some(),
        _ => true,
    };
    let terms = &compute.formula.terms;
    terms.len() <= MOST_TERMS
        && terms.iter().all(|term| term.lane() == Lane::I32 && is_known(term))
        && compute.stores.iter().all(|store| is_vector(&store.to))
}

/// For a loop along `loop_axis`. A product's sums are in the variable `sums`.
pub fn code(compute: &Compute, scope: &Scope, loop_axis: usize) -> Code {
    let mut translator = Translator { compute, scope, loop_axis, instructions: Vec::new(), vectors: HashMap::new() };
    let results = Vec::from_iter(compute.stores.iter().map(|store| translator.vector(store.term)));
    for (store, result) in compute.stores.iter().zip(results) {
        let store = Instruction { arguments: translator.place(&store.to), ..Instruction::new("store", &[result]) };
        translator.push(Instruction { varies: true, ..store });
    }
    registers::allocate(&translator.instructions)
}

/// A value that all lanes have.
struct Scalar {
    expression: TokenStream,
    /// From pass to pass of the loop.
    varies: bool,
}

struct Translator<'a> {
    compute: &'a Compute,
    scope: &'a Scope<'a>,
    loop_axis: usize,
    instructions: Vec<Instruction>,
    /// The instruction that gives each term.
    vectors: HashMap<usize, usize>,
}

impl Translator<'_> {
    fn push(&mut self, mut instruction: Instruction) -> usize {
        instruction.varies |= instruction.operands.iter().any(|&operand| self.instructions[operand].varies);
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    fn apply(&mut self, name: &'static str, operands: &[usize]) -> usize {
        self.push(Instruction::new(name, operands))
    }

    fn with_immediate(&mut self, name: &'static str, operands: &[usize], immediate: usize) -> usize {
        self.push(Instruction { immediate: Some(immediate), ..Instruction::new(name, operands) })
    }

    fn with_scalar(&mut self, name: &'static str, operands: &[usize], Scalar { expression, varies }: Scalar) -> usize {
        self.push(Instruction { arguments: expression, varies, ..Instruction::new(name, operands) })
    }

    fn place(&self, access: &Access) -> TokenStream {
        let (buffer, at) = self.scope.locate(&access.view);
        quote!(#buffer, #at)
    }

    fn term(&self, number: usize) -> &Term {
        &self.compute.formula.terms[number]
    }

    fn literal_in(&self, term: usize, range: std::ops::Range<i32>) -> Option<usize> {
        let &Term::Literal(Number::I32(value)) = self.term(term) else { return None };
        range.contains(&value).then_some(value as usize)
    }

    fn scalar(&self, term: usize) -> Option<Scalar> {
        let (expression, varies) = match self.term(term) {
            Term::Literal(number) => (literal(*number), false),
            Term::Argument(slot, _) => (value("k", *slot).into_token_stream(), false),
            Term::Load(access) if access.view.strides[self.compute.rank() - 1] == 0 => {
                (self.scope.load(access), access.view.strides[self.loop_axis] != 0)
            }
            _ => return None,
        };
        Some(Scalar { expression, varies })
    }

    fn vector(&mut self, term: usize) -> usize {
        if let Some(&known) = self.vectors.get(&term) {
            return known;
        }
        let vector = self.translate(term);
        self.vectors.insert(term, vector);
        vector
    }

    fn translate(&mut self, term: usize) -> usize {
        if let Some(byte) = self.literal_in(term, 0..256) {
            return self.with_immediate("splat_byte", &[], byte);
        }
        if let Some(scalar) = self.scalar(term) {
            return self.with_scalar("splat", &[], scalar);
        }
        let load = Instruction::new("load", &[]);
        match self.term(term).clone() {
            Term::Load(access) => {
                let is_overwritten = self.compute.stores.iter().any(|store| store.to.view.buffer == access.view.buffer);
                let varies = access.view.strides[self.loop_axis] != 0;
                self.push(Instruction { arguments: self.place(&access), varies, can_repeat: !is_overwritten, ..load })
            }
            Term::Lookup(table, index) => {
                // The instruction changes its operand, so that is a value of its own.
                let index = self.vector(index);
                let index = if table.dtype == DType::I32 {
                    self.push(Instruction { varies: true, ..Instruction::new("copy", &[index]) })
                } else {
                    let mask = self.with_immediate("splat_byte", &[], 255);
                    self.apply("and", &[index, mask])
                };
                let arguments = self.scope.buffer(&table).into_token_stream();
                self.push(Instruction { arguments, ..Instruction::new("lookup", &[index]) })
            }
            Term::Apply(op, operands) => self.operation(op, &operands),
            _ => self.push(Instruction { arguments: quote!(sums, 0), varies: true, ..load }),
        }
    }

    fn operation(&mut self, op: Op, operands: &[usize]) -> usize {
        let (a, b) = (operands[0], operands[1]);
        match (op, self.literal_in(b, 1..32)) {
            (Op::ShiftLeft | Op::ShiftRight, Some(count)) => {
                let a = self.vector(a);
                self.with_immediate(if op == Op::ShiftLeft { "shift_left" } else { "shift_right" }, &[a], count)
            }
            (Op::ShiftRight, None) => {
                let operands = [self.vector(a), self.negated(b)];
                self.apply("shift", &operands)
            }
            // The instruction rounds halves up, so negative numbers are lowered first, unless the count is zero.
            (Op::RoundingShift, literal) => {
                let [a, count] = [self.vector(a), self.negated(b)];
                let signs = if literal.is_some() { a } else { self.apply("and", &[a, count]) };
                let lowering = self.with_immediate("shift_right", &[signs], 31);
                let lowered = self.apply("saturating_add", &[a, lowering]);
                self.apply("rounding_shift", &[lowered, count])
            }
            (Op::LessI32 | Op::EqualI32, _) => {
                let [one, zero] = [1, 0].map(|byte| self.with_immediate("splat_byte", &[], byte));
                self.compare(op, [a, b], [one, zero])
            }
            (Op::SelectI32, _) => {
                let [x, y] = [b, operands[2]].map(|term| self.vector(term));
                match self.term(a).clone() {
                    Term::Apply(op @ (Op::LessI32 | Op::EqualI32), sides) => {
                        self.compare(op, [sides[0], sides[1]], [x, y])
                    }
                    _ => {
                        let [condition, zero] = [self.vector(a), self.with_immediate("splat_byte", &[], 0)];
                        self.apply("if_equal", &[condition, zero, y, x])
                    }
                }
            }
            _ => self.plain(op, a, b),
        }
    }

    fn plain(&mut self, op: Op, a: usize, b: usize) -> usize {
        let (a, b) = if op.commutes() && self.scalar(a).is_some() { (b, a) } else { (a, b) };
        let a = self.vector(a);
        match (op, self.scalar(b)) {
            (Op::AddI32, Some(scalar)) => self.with_scalar("add_scalar", &[a], scalar),
            (Op::SubI32, Some(scalar)) => self.with_scalar("sub_scalar", &[a], scalar),
            (Op::MulI32, Some(scalar)) => self.with_scalar("mul_scalar", &[a], scalar),
            _ => {
                let b = self.vector(b);
                self.apply(plain_instruction(op).expect("the formula is supported"), &[a, b])
            }
        }
    }

    fn compare(&mut self, op: Op, sides: [usize; 2], [x, y]: [usize; 2]) -> usize {
        let [a, b] = sides.map(|term| self.vector(term));
        self.apply(if op == Op::LessI32 { "if_less" } else { "if_equal" }, &[a, b, x, y])
    }

    fn negated(&mut self, term: usize) -> usize {
        if let Some(Scalar { expression, varies }) = self.scalar(term) {
            return self.with_scalar(
                "splat",
                &[],
                Scalar { expression: quote!(i32::wrapping_neg(#expression)), varies },
            );
        }
        let vector = self.vector(term);
        self.apply("negate", &[vector])
    }
}
