//! An 8-bit product multiplies either signed or unsigned activations, so a kernel may have to move them by 128.
//! That adds a constant to each column's sum, which is taken out again here, for free where the formula adds one anyway.

use super::shape::Shape;
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Expr, Formula, Op, Term, View, coalesce, for_each_index, position};

/// Changes the formula to suit sums in which each activation counts `offset` more.
pub fn compensate(builder: &mut Builder, compute: &mut Compute, offset: i32) -> Result<()> {
    let sum = compute.formula.terms.iter().position(|term| matches!(term, Term::Accumulator(_)));
    let Some(sum) = sum.filter(|_| offset != 0) else { return Ok(()) };
    let totals = column_totals(builder, &Shape::of(compute))?;
    let excess = builder.read(&totals) * offset;
    let (target, replacement) = match constant_addend(builder, compute, sum) {
        Some(Addend { addition, shifted, constant, shift }) => {
            (addition, Expr::term(&compute.formula, shifted) + kept(builder, &(constant - (excess << shift)))?)
        }
        None => (sum, Expr::term(&compute.formula, sum) - kept(builder, &excess)?),
    };
    // Terms up to the target keep their numbers, which the replacement refers to.
    let dims = compute.dims.clone();
    let results = compute.stores.iter_mut().map(|store| &mut store.term).collect();
    let mut replaced = None;
    compute.formula.rewrite(results, |formula, term| {
        let number = formula.push(term.clone());
        if number != target {
            return Some(number);
        }
        replaced.insert(replacement.flatten(&dims, formula)).as_ref().ok().copied()
    });
    replaced.transpose()?;
    compute.tidy();
    Ok(())
}

fn kept(builder: &mut Builder, value: &Expr) -> Result<Expr> {
    let view = builder.map(DType::I32, value)?;
    Ok(builder.read(&view))
}

/// `addition = shifted + constant`, where `shifted` is the sum times two to the `shift`.
struct Addend {
    addition: usize,
    shifted: usize,
    constant: Expr,
    shift: Expr,
}

/// Finds that form, if it is the sum's only use.
fn constant_addend(builder: &Builder, compute: &Compute, sum: usize) -> Option<Addend> {
    let formula = &compute.formula;
    let users = formula.users(&Vec::from_iter(compute.stores.iter().map(|store| store.term)));
    // The one user of `term`, if it is `term op constant`, and that constant.
    let applied = |term: usize, op: Op| {
        let &[Some(user)] = &users[term][..] else { return None };
        let operands = formula.operands_of(user, op).filter(|operands| operands[0] == term)?;
        Some((user, constant(builder, formula, operands[1])?))
    };
    let (shifted, shift) = applied(sum, Op::ShiftLeft).unwrap_or((sum, Expr::int(0)));
    let (addition, constant) = applied(shifted, Op::AddI32)?;
    Some(Addend { addition, shifted, constant, shift })
}

fn constant(builder: &Builder, formula: &Formula, term: usize) -> Option<Expr> {
    match &formula.terms[term] {
        Term::Literal(number) => Some(Expr::literal(*number)),
        Term::Load(access) => access.direct().filter(|view| builder.is_constant(view)).map(|view| builder.read(view)),
        _ => None,
    }
}

/// The sum of each column's `i8` weights, as `[batches.., 1, 1, columns]`.
fn column_totals(builder: &mut Builder, shape: &Shape) -> Result<View> {
    let weights = shape.weights();
    let kept = shape.axes.lines + 1;
    let totals = builder.once(("totals", weights.clone(), kept), |builder| {
        let Some(data) = builder.data(&weights).cloned() else {
            let totals = builder.reduce(Op::ADD, &builder.read(&weights), &Vec::from_iter(kept..weights.rank()))?;
            return Ok(totals.permute(&Vec::from_iter(0..kept)));
        };
        builder.budget.work(weights.len() / 2, 1)?;
        let mut window = [weights.axes_from(kept)];
        coalesce(&mut window);
        let mut window = window[0].insert_axis(0, 1);
        let mut totals = Vec::new();
        for_each_index(&weights.dims[..kept], |column| {
            window.offset = position(&weights, column);
            totals.push(total(&data, &window));
            Some(())
        });
        let totals = builder.ints(DType::I32, totals)?;
        builder.reshape(&totals, &weights.dims[..kept])
    })?;
    Ok(totals.splice(shape.axes.lines, 0, &[(1, 0); 2]))
}

/// Builds often run this unoptimised, so it is a plain loop that takes eight neighbours at once.
fn total(data: &[u8], window: &View) -> i64 {
    const SIGNS: u64 = 0x8080_8080_8080_8080;
    const EVEN_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    /// A product with this has the sum of all four 16-bit parts in its top one.
    const PARTS: u64 = 0x0001_0001_0001_0001;
    let innermost = window.rank() - 1;
    let mut total = 0;
    for_each_index(&window.dims[..innermost], |index| {
        let mut at = position(window, index);
        let (mut left, stride) = window.axis(innermost);
        if stride == 1 {
            let words = data[at as usize..][..left].as_chunks::<8>().0;
            let mut word = 0;
            while word < words.len() {
                let unsigned = u64::from_le_bytes(words[word]) ^ SIGNS;
                let pairs = (unsigned & EVEN_BYTES) + (unsigned >> 8 & EVEN_BYTES);
                total += (pairs.wrapping_mul(PARTS) >> 48) as i64 - 8 * 128;
                word += 1;
            }
            at += 8 * words.len() as isize;
            left %= 8;
        }
        while left > 0 {
            total += data[at as usize] as i8 as i64;
            at += stride;
            left -= 1;
        }
        Some(())
    });
    total
}
