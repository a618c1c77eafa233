//! Products of two float tensors that both arrive at run time, as those of attention do.

use super::dense::factors;
use crate::ir::Leeway;
use crate::ops::normalize::Probabilities;
use crate::ops::prelude::*;

/// `[.., rows, depth]` times `[.., columns, depth]`.
pub fn multiply(builder: &mut Builder, left: &View, right: &View) -> Result<Expr> {
    let is_coarse = [left, right].iter().all(|factor| builder.coarse.contains(&factor.buffer));
    let (left, scale, leeway) = match (Probabilities::behind(builder, left), is_coarse) {
        // There are fewer sums to divide than there are probabilities.
        (Some(Probabilities { exponentials, inverse_sums }), false) => {
            (exponentials, builder.read(&inverse_sums.distinct()), Leeway::None)
        }
        (Some(_), true) => (left.clone(), Expr::float(1.0), Leeway::CoarseProbabilities),
        (None, true) => (left.clone(), Expr::float(1.0), Leeway::Coarse),
        (None, false) => (left.clone(), Expr::float(1.0), Leeway::None),
    };
    let (activations, weights) = factors(builder, &left, right)?;
    let rank = weights.rank() - 1;
    let sums = builder.product_with(activations, weights, rank, leeway)?;
    Ok(builder.read(&sums) * scale)
}
