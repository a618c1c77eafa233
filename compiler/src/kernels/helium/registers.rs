//! Gives the values of a loop's body their registers. As many as pay stay there from before the loop.

use crate::emit::{int, value};
use crate::kernels::cheapest;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::cmp::Reverse;
use std::collections::BTreeSet;

const REGISTERS: usize = 8;

/// A method of the runtime's `Vectors`. Its result is known by its number.
pub struct Instruction {
    pub name: &'static str,
    pub operands: Vec<usize>,
    pub immediate: Option<usize>,
    pub arguments: TokenStream,
    /// Whether its result differs from pass to pass.
    pub varies: bool,
    /// Whether it may run again where its result is needed, in place of a spill.
    pub can_repeat: bool,
}

impl Instruction {
    pub fn new(name: &'static str, operands: &[usize]) -> Self {
        let can_repeat = operands.is_empty();
        Self {
            name,
            operands: operands.into(),
            immediate: None,
            arguments: TokenStream::new(),
            varies: false,
            can_repeat,
        }
    }
}

pub struct Code {
    pub before: TokenStream,
    pub each: TokenStream,
}

/// The last of the `instructions` are the stores.
pub fn allocate(instructions: &[Instruction]) -> Code {
    let reads =
        instructions.iter().filter(|instruction| instruction.varies).flat_map(|instruction| &instruction.operands);
    let reads = Vec::from_iter(reads.copied().filter(|&operand| !instructions[operand].varies));
    let mut constants = Vec::from_iter(BTreeSet::from_iter(reads.iter().copied()));
    constants.sort_by_key(|&constant| {
        let uses = reads.iter().filter(|&&read| read == constant).count();
        Reverse(uses + instructions[constant].operands.len())
    });
    let attempts =
        (0..=constants.len().min(REGISTERS - 1)).rev().filter_map(|kept| attempt(instructions, &constants[..kept]));
    let [before, each] = cheapest(attempts, |[_, each]| each.len() as f32).expect("no instruction needs all registers");
    Code { before: quote!(let mut q = Vectors::any(); #(#before)*), each: quote!(#(#each)*) }
}

/// The statements before the loop and in it, if the registers suffice beside those for the values that are `kept`.
fn attempt(instructions: &[Instruction], kept: &[usize]) -> Option<[Vec<TokenStream>; 2]> {
    let mut allocator = Allocator {
        instructions,
        kept,
        registers: [None; REGISTERS],
        spilled: BTreeSet::new(),
        statements: Vec::new(),
    };
    allocator.run(&needed(instructions, kept, &[]))?;
    let before = std::mem::take(&mut allocator.statements);
    allocator.spilled.clear();
    allocator.registers = allocator.registers.map(|held| held.filter(|value| kept.contains(value)));
    let stores = Vec::from_iter((0..instructions.len()).filter(|&number| instructions[number].name == "store"));
    allocator.run(&needed(instructions, &stores, kept))?;
    Some([before, allocator.statements])
}

/// The instructions that lead from the `given` values to the `results`, in order, less those that run on demand.
fn needed(instructions: &[Instruction], results: &[usize], given: &[usize]) -> Vec<usize> {
    let mut needed = BTreeSet::from_iter(results.iter().copied());
    for number in (0..instructions.len()).rev() {
        if needed.contains(&number) {
            needed.extend(instructions[number].operands.iter().filter(|operand| !given.contains(operand)));
        }
    }
    needed.into_iter().filter(|number| !instructions[*number].can_repeat || results.contains(number)).collect()
}

struct Allocator<'a> {
    instructions: &'a [Instruction],
    kept: &'a [usize],
    /// The value that each holds.
    registers: [Option<usize>; REGISTERS],
    spilled: BTreeSet<usize>,
    statements: Vec<TokenStream>,
}

impl Allocator<'_> {
    fn run(&mut self, order: &[usize]) -> Option<()> {
        for (position, &number) in order.iter().enumerate() {
            let Instruction { name, operands, .. } = &self.instructions[number];
            let (now, later) = (&order[position..], &order[position + 1..]);
            let registers =
                operands.iter().map(|&operand| self.fetch(operand, operands, now)).collect::<Option<Vec<_>>>()?;
            let is_last_use = |&register: &usize| self.next_use(self.registers[register], later).is_none();
            let reused = registers.iter().copied().find(is_last_use).filter(|_| *name != "lookup");
            let result = reused.or_else(|| self.vacate(operands, later))?;
            self.registers[result] = Some(number);
            if *name != "copy" || reused.is_none() {
                self.emit(number, result, &registers);
            }
        }
        Some(())
    }

    /// How soon the `coming` instructions read a value. One that is kept is always about to be read.
    fn next_use(&self, value: Option<usize>, coming: &[usize]) -> Option<usize> {
        let value = value?;
        let reads = |&number: &usize| self.instructions[number].operands.contains(&value);
        if self.kept.contains(&value) { Some(0) } else { coming.iter().position(reads) }
    }

    /// The register of a value, which is brought into one if need be.
    fn fetch(&mut self, number: usize, in_use: &[usize], coming: &[usize]) -> Option<usize> {
        if let Some(register) = self.registers.iter().position(|&held| held == Some(number)) {
            return Some(register);
        }
        let register = self.vacate(in_use, coming)?;
        self.registers[register] = Some(number);
        if self.instructions[number].can_repeat {
            self.emit(number, register, &[]);
        } else {
            let (register, spill) = (int(register), value("spill", number));
            self.statements.push(quote!(q.load::<#register>(&#spill, 0);));
        }
        Some(register)
    }

    /// A register that is free, or else one that needs no spill, or else that whose value is needed last.
    fn vacate(&mut self, in_use: &[usize], coming: &[usize]) -> Option<usize> {
        let is_safe = |number: usize| self.instructions[number].can_repeat || self.spilled.contains(&number);
        let is_fixed = |number: usize| in_use.contains(&number) || self.kept.contains(&number);
        let merit = |&register: &usize| {
            let held = self.registers[register];
            let next_use = self.next_use(held, coming);
            (next_use.is_none(), held.is_some_and(is_safe), next_use, Reverse(register))
        };
        let register =
            (0..REGISTERS).filter(|&register| !self.registers[register].is_some_and(is_fixed)).max_by_key(merit)?;
        let held = self.registers[register];
        if let Some(number) = held.filter(|&number| !is_safe(number) && self.next_use(held, coming).is_some()) {
            let (register, spill) = (int(register), value("spill", number));
            self.statements.push(quote!(let #spill = q.spill::<#register>();));
            self.spilled.insert(number);
        }
        Some(register)
    }

    fn emit(&mut self, number: usize, result: usize, operands: &[usize]) {
        let Instruction { name, immediate, arguments, .. } = &self.instructions[number];
        let name = format_ident!("{name}");
        let constants = [result].into_iter().chain(operands.iter().copied()).chain(*immediate).map(int);
        self.statements.push(quote!(q.#name::<#(#constants),*>(#arguments);));
    }
}
