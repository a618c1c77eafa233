//! A formula that looks up one byte, and goes on with nothing but that byte, needs only one lookup in another table.
//! A quantised SiLU is the common case: a sigmoid's table, a product and a rescale.

use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Expr, Formula, Lane, Number, Program, Term, View};

const ENTRIES: i64 = 256;
/// The new lookup takes two terms, so it has to replace more.
const FEWEST_TERMS: usize = 4;

/// Arithmetic alone is worth a table from this many terms, for this many elements.
const FEWEST_PLAIN_TERMS: usize = 8;
const FEWEST_PLAIN_ELEMENTS: usize = 4096;

/// With `has_quick_lookups`, long arithmetic on a byte becomes a table too.
pub fn run(program: &mut Program, has_quick_lookups: bool) -> Result<()> {
    program.edit_computes(|builder, compute| tabulate(builder, compute, has_quick_lookups))
}

/// What a term is a function of.
#[derive(Clone, Copy, PartialEq)]
struct Dependence {
    /// The term of at most 256 values that decides it alone.
    byte: usize,
    lowest: i64,
    passes_lookup: bool,
}

fn tabulate(builder: &mut Builder, compute: &mut Compute, has_quick_lookups: bool) -> Result<()> {
    let takes_arithmetic = has_quick_lookups && compute.len() >= FEWEST_PLAIN_ELEMENTS;
    if !takes_arithmetic && !compute.formula.terms.iter().any(|term| matches!(term, Term::Lookup(..))) {
        return Ok(());
    }
    let formula = &compute.formula;
    let dependences = dependences(formula);
    let users = formula.users(&Vec::from_iter(compute.stores.iter().map(|store| store.term)));
    let mut replacements = vec![None; formula.terms.len()];
    for (result, dependence) in dependences.iter().enumerate() {
        // Only a lookup that ends a formula can be set apart, to run on vectors full of bytes.
        let is_only_result = takes_arithmetic && matches!(&compute.stores[..], [store] if store.term == result);
        let Some(dependence) = dependence.filter(|of| of.passes_lookup || is_only_result) else { continue };
        let is_alike = |term: usize| dependences[term] == Some(dependence);
        let alike = Vec::from_iter((0..formula.terms.len()).filter(|&term| is_alike(term)));
        let fewest_terms = if dependence.passes_lookup { FEWEST_TERMS } else { FEWEST_PLAIN_TERMS };
        let is_used_outside = |term: &usize| users[*term].iter().any(|user| !user.is_some_and(is_alike));
        if alike.len() >= fewest_terms && alike.iter().copied().filter(is_used_outside).eq([result]) {
            replacements[result] = lookup(builder, formula, dependence, result)?;
        }
    }
    let mut numbers = Vec::new();
    let mut replacements = replacements.into_iter();
    let results = compute.stores.iter_mut().map(|store| &mut store.term).collect();
    compute.formula.rewrite(results, |formula, term| {
        let replaced = replacements.next().flatten().and_then(|Replacement { byte, table, lowest }| {
            let entry = Expr::term(formula, numbers[byte]).lookup(&table, DType::U8.range());
            (entry + lowest).flatten(&[], formula).ok()
        });
        numbers.push(replaced.unwrap_or_else(|| formula.push(term.clone())));
        numbers.last().copied()
    });
    compute.tidy();
    Ok(())
}

fn dependences(formula: &Formula) -> Vec<Option<Dependence>> {
    let mut dependences: Vec<Option<Dependence>> = Vec::new();
    for (number, (term, (lowest, highest))) in formula.terms.iter().zip(formula.ranges()).enumerate() {
        let varying = term.operands().iter().filter(|&&operand| !matches!(formula.terms[operand], Term::Literal(_)));
        let joined = |first: Option<Dependence>, second: Option<Dependence>| {
            let (first, second) = first.zip(second).filter(|(first, second)| first.byte == second.byte)?;
            Some(if first.passes_lookup { first } else { second })
        };
        let inherited = varying.map(|&operand| dependences[operand]).reduce(joined).flatten();
        let is_lookup = matches!(term, Term::Lookup(..));
        let inherited = inherited.map(|from| Dependence { passes_lookup: from.passes_lookup || is_lookup, ..from });
        let is_byte = highest.saturating_sub(lowest) < ENTRIES;
        dependences.push(inherited.or(is_byte.then_some(Dependence { byte: number, lowest, passes_lookup: false })));
    }
    dependences
}

/// The entry of `table` for the term `byte`, plus `lowest`.
#[derive(Clone)]
struct Replacement {
    byte: usize,
    table: View,
    lowest: i64,
}

/// `None` if the values of `result` fit neither `i8` nor `u8`.
fn lookup(builder: &mut Builder, formula: &Formula, of: Dependence, result: usize) -> Result<Option<Replacement>> {
    builder.budget.work(ENTRIES as usize * result, 4)?;
    // An entry is found by the low byte.
    let bytes = (0..ENTRIES).map(|entry| of.lowest + (entry - of.lowest).rem_euclid(ENTRIES));
    let mut values: Vec<Option<Vec<Number>>> = Vec::new();
    for (number, term) in formula.terms[..=result].iter().enumerate() {
        values.push(match term {
            _ if number == of.byte => Some(bytes.clone().map(|byte| Number::I32(byte as i32)).collect()),
            _ => evaluate(builder, term, &values),
        });
    }
    let Some(results) = values.pop().flatten().filter(|results| results[0].lane() == Lane::I32) else {
        return Ok(None);
    };
    let results = Vec::from_iter(results.into_iter().map(Number::int));
    let lowest = if results.iter().any(|&result| result < 0) { DType::I8.range().0 } else { 0 };
    if results.iter().any(|result| !(0..ENTRIES).contains(&(result - lowest))) {
        return Ok(None);
    }
    let table = builder.ints(DType::U8, results.into_iter().map(|result| result - lowest))?;
    Ok(Some(Replacement { byte: of.byte, table, lowest }))
}

/// A term's value for each entry, if those of its operands are known.
fn evaluate(builder: &Builder, term: &Term, values: &[Option<Vec<Number>>]) -> Option<Vec<Number>> {
    let operands = term.operands().iter().map(|&operand| values[operand].as_ref()).collect::<Option<Vec<_>>>()?;
    let at = |entry: usize| Vec::from_iter(operands.iter().map(|operand| operand[entry]));
    let entries = 0..ENTRIES as usize;
    match term {
        Term::Literal(literal) => Some(entries.map(|_| *literal).collect()),
        Term::Apply(op, _) => entries.map(|entry| op.evaluate(&at(entry))).collect(),
        Term::Lookup(table, _) => {
            let table = builder.values(table)?;
            Some(operands[0].iter().map(|index| table[index.int().rem_euclid(table.len() as i64) as usize]).collect())
        }
        _ => None,
    }
}
