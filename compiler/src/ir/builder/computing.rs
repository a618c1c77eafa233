//! Formulas, reductions and products: folded if their operands are known, and else nodes.

use super::{Builder, decoded, layout_of};
use crate::error::Result;
use crate::ir::fold::{self, fold};
use crate::ir::{Access, Callee, Compute, DType, Expr, Failure, Formula, Kind, Number, Op};
use crate::ir::{Leeway, Product, Reduction, Source, Storage, Store, View};
use crate::limits::{Cost, TERMS};
use std::rc::Rc;

/// Folding may make a constant this much larger than its operands; beyond that, the work stays for run time.
const FOLDED_GROWTH: usize = 16 << 10;

impl Builder {
    fn storing(to: Access, value: &Expr) -> Result<Compute> {
        let dims = to.view.dims.clone();
        let mut formula = Formula::default();
        value.dims()?;
        let term = value.stored_as(to.view.dtype).flatten(&dims, &mut formula)?;
        let mut compute = Compute { dims, source: None, formula, stores: vec![Store::new(to, term)], kernel: None };
        compute.tidy();
        Ok(compute)
    }

    /// Writes to a buffer at run time, whatever is known of the value.
    pub fn store(&mut self, to: &View, value: &Expr) -> Result<()> {
        let compute = Self::storing(to.clone().into(), value)?;
        if compute.len() > 0 {
            self.push(Kind::Compute(compute));
        }
        Ok(())
    }

    /// Fills the new buffer `whole` by writing `pieces` in order.
    pub fn assemble(&mut self, whole: &View, pieces: Vec<(Access, Expr)>) -> Result<View> {
        let computes = pieces.into_iter().map(|(to, value)| Self::storing(to, &value)).collect::<Result<_>>()?;
        self.produce(whole, computes)
    }

    fn produce(&mut self, whole: &View, mut computes: Vec<Compute>) -> Result<View> {
        computes.retain(|compute| compute.len() > 0);
        let mut is_known = true;
        let mut operand_bytes = 0;
        let mut work = 0_usize;
        for compute in &computes {
            compute.visit(&mut |view, _| {
                if view.buffer != whole.buffer {
                    is_known &= self.is_constant(view);
                    operand_bytes += self.buffers[view.buffer.0].bytes;
                    work = work.max(view.len());
                }
            });
        }
        let bytes = self.buffers[whole.buffer.0].bytes;
        if is_known && (self.folds_any_size || bytes.max(work) <= operand_bytes + FOLDED_GROWTH) {
            self.fold_into(whole, &computes)?;
        } else {
            computes.into_iter().for_each(|compute| self.push(Kind::Compute(compute)));
        }
        Ok(whole.clone())
    }

    fn fold_into(&mut self, whole: &View, computes: &[Compute]) -> Result<()> {
        self.budget.spend(Cost::Constants, self.buffers[whole.buffer.0].bytes)?;
        let mut data = vec![0; self.buffers[whole.buffer.0].bytes];
        for compute in computes {
            self.budget.work(1, fold::work(compute))?;
            fold(&self.buffers, compute, &mut data).ok_or_else(|| error!("a constant index is out of range"))?;
        }
        self.buffers[whole.buffer.0].storage = Storage::Constant(Rc::new(data));
        Ok(())
    }

    /// A new buffer of zeros with `pieces` copied in. Constants stay constants, however much they grow.
    pub fn rearranged(&mut self, whole: &View, pieces: Vec<(View, View)>) -> Result<View> {
        let covered: usize = pieces.iter().map(|(to, _)| to.len()).sum();
        let constant = pieces.iter().all(|(_, from)| self.is_constant(from));
        let copies = pieces
            .into_iter()
            .map(|(to, from)| Self::storing(to.into(), &decoded(Expr::load(from.clone().into()), from.dtype)));
        let mut copies = copies.collect::<Result<Vec<_>>>()?;
        copies.retain(|copy| copy.len() > 0);
        if constant {
            return self.fold_into(whole, &copies).map(|()| whole.clone());
        }
        if covered < whole.len() {
            self.buffers[whole.buffer.0].make_mutable();
            self.store(whole, &Expr::int(0))?;
        }
        copies.into_iter().for_each(|copy| self.push(Kind::Compute(copy)));
        Ok(whole.clone())
    }

    /// The value of an expression, laid out as its newest whole operand is.
    pub fn map(&mut self, dtype: DType, value: &Expr) -> Result<View> {
        let dims = value.dims()?;
        let mut formula = Formula::default();
        value.flatten(&dims, &mut formula)?;
        // Along an axis where every operand repeats, the result is a broadcast too.
        let varies = |axis: usize| formula.loads().flat_map(Access::views).any(|view| view.strides[axis] != 0);
        let distinct =
            Vec::from_iter((0..dims.len()).map(|axis| if varies(axis) { dims[axis] } else { dims[axis].min(1) }));
        let operands = formula.loads().filter_map(Access::direct).filter(|view| !self.is_constant(view));
        let whole = self.dense(dtype, &distinct, &layout_of(operands, dims.len()))?;
        let result = whole.broadcast(&dims)?;
        let mut compute = Self::storing(result.clone().into(), value)?;
        compute.rearrange(|view| view.with_axes(distinct.iter().copied().zip(view.strides.iter().copied())));
        if !dtype.is_float() {
            self.buffers[whole.buffer.0].range = Some(value.stored_as(dtype).range());
        }
        self.produce(&whole, vec![compute])?;
        Ok(result)
    }

    /// Computes an expression once, for reuse.
    pub fn keep(&mut self, value: &Expr) -> Result<Expr> {
        let view = self.map(value.lane().dtype(), value)?;
        Ok(self.read(&view))
    }

    /// Reduces `axes` of an expression by an associative operation. They stay in the result, with length one.
    pub fn reduce(&mut self, family: [Op; 4], value: &Expr, axes: &[usize]) -> Result<View> {
        let dims = value.dims()?;
        within_limit(&dims)?;
        let op = Op::of(family, value.lane());
        let mut formula = Formula::default();
        let term = value.flatten(&dims, &mut formula)?;
        let kept = Vec::from_iter((0..dims.len()).filter(|axis| !axes.contains(axis)));
        let reduced = Vec::from_iter((0..dims.len()).map(|axis| if axes.contains(&axis) { 1 } else { dims[axis] }));
        let window = Vec::from_iter(axes.iter().map(|&axis| dims[axis]));
        if let (true, Some(identity)) = (window.contains(&0), op.identity()) {
            return self.map(value.lane().dtype(), &Expr::literal(identity).broadcast(&reduced));
        }
        let whole = self.dense(
            value.lane().dtype(),
            &reduced,
            &layout_of(formula.loads().filter_map(Access::direct), dims.len()),
        )?;
        let order = [&kept[..], axes].concat();
        formula.loads_mut().flat_map(Access::views_mut).for_each(|view| *view = view.permute(&order));
        let count =
            Expr::literal(Number::of_int(value.lane(), window.iter().fold(1, |a, &b| (b as i64).saturating_mul(a))));
        self.buffers[whole.buffer.0].range = match op {
            Op::MinI32 | Op::MaxI32 => Some(value.range()),
            Op::AddI32 => Some((value * count).range()),
            _ => None,
        };
        let source = Source::Reduce(Reduction { op, window, formula, term });
        self.produce(&whole, vec![Compute::of_source(source, whole.permute(&kept))])
    }

    /// The sum of `activations * weights` over all axes after the first `rank`. The two have equal dimensions.
    pub fn product(&mut self, activations: View, weights: View, rank: usize) -> Result<View> {
        self.product_with(activations, weights, rank, Leeway::None)
    }

    pub fn product_with(&mut self, activations: View, weights: View, rank: usize, leeway: Leeway) -> Result<View> {
        within_limit(&activations.dims)?;
        let dtype = if activations.dtype.is_float() { DType::F32 } else { DType::I32 };
        if activations.len() == 0 {
            return self.zeros(dtype, &activations.dims[..rank]);
        }
        let sums = self.buffer(dtype, &activations.dims[..rank])?;
        let axis = (0..rank).max_by_key(|&axis| weights.distinct().dims[axis]).unwrap_or(0);
        for (start, piece) in self.pieces(&weights, axis)? {
            let [activations, sums] = [&activations, &sums].map(|view| view.slice(axis, start, piece.dims[axis]));
            let source = Source::Product(Box::new(Product { leeway, ..Product::new(activations, piece, rank) }));
            self.push(Kind::Compute(Compute::of_source(source, sums)));
        }
        Ok(sums)
    }

    /// Calls a function on contiguous inputs and gives its outputs, which have the given types and shapes.
    pub fn call(&mut self, function: Callee, inputs: &[View], outputs: &[(DType, &[usize])]) -> Result<Vec<View>> {
        let inputs = inputs.iter().map(|input| self.row_major(input)).collect::<Result<_>>()?;
        let outputs = outputs.iter().map(|(dtype, dims)| self.buffer(*dtype, dims)).collect::<Result<Vec<_>>>()?;
        self.push(Kind::Call { function, inputs, outputs: outputs.clone() });
        Ok(outputs)
    }

    /// Makes the call fail unless `condition` holds everywhere.
    pub fn require(&mut self, condition: &Expr, failure: Failure) -> Result<()> {
        let condition = self.reduce(Op::MIN, condition, &Vec::from_iter(0..condition.dims()?.len()))?;
        match (self.uniform(&condition), failure) {
            (Some(Number::I32(0)), Failure::IndexOutOfRange) => bail!("a constant index is out of range"),
            (Some(Number::I32(0)), Failure::DivisionByZero) => bail!("it divides by a constant zero"),
            (Some(_), _) => {}
            (None, _) => self.push(Kind::Require { condition: condition.with_axes([]), failure }),
        }
        Ok(())
    }
}

fn within_limit(dims: &[usize]) -> Result<()> {
    let terms = dims.iter().fold(1_usize, |terms, &dim| terms.saturating_mul(dim.max(1)));
    ensure!(terms <= TERMS, "its sums are past the limit of {TERMS} terms");
    Ok(())
}
