//! Element-wise arithmetic on whole tensors, with broadcasting, as the lowering of operators writes it.

use super::op::Family;
use super::{Access, DType, Formula, Lane, Number, Op, Term, View, broadcast_dims};
use crate::error::Result;
use std::collections::HashMap;
use std::rc::Rc;

/// A mismatch of types or shapes is kept in the expression, and reported when it is stored.
#[derive(Clone)]
pub struct Expr(Rc<Inner>);

#[derive(Clone)]
struct Inner {
    /// Its operands are numbered within `operands`.
    term: Term,
    operands: Vec<Expr>,
    dims: Result<Vec<usize>>,
    range: (i64, i64),
}

/// An expression, or a number that takes the type of the expression that it meets.
pub trait Operand {
    fn with_lane(self, lane: Lane) -> Expr;
}

macro_rules! operands {
    ($($type:ty: |$value:ident, $lane:pat_param| $body:expr;)*) => {$(
        impl Operand for $type {
            fn with_lane(self, $lane: Lane) -> Expr {
                let $value = self;
                $body
            }
        }
    )*};
}

operands! {
    Expr: |expr, _| expr;
    &Expr: |expr, _| expr.clone();
    i32: |value, lane| Expr::literal(Number::of_int(lane, value.into()));
    i64: |value, lane| Expr::literal(Number::of_int(lane, value));
    f32: |value, lane| Expr::literal(Number::of_float(lane, value.into()));
    f64: |value, lane| Expr::literal(Number::of_float(lane, value));
}

impl Expr {
    fn leaf(term: Term, dims: Result<Vec<usize>>, range: (i64, i64)) -> Self {
        Self(Rc::new(Inner { term, operands: Vec::new(), dims, range }))
    }

    pub fn literal(number: Number) -> Self {
        Self::leaf(Term::Literal(number), Ok(Vec::new()), (number.int(), number.int()))
    }

    pub fn int(value: i32) -> Self {
        Self::literal(Number::I32(value))
    }

    pub fn float(value: f32) -> Self {
        Self::literal(Number::F32(value))
    }

    pub fn load(access: Access) -> Self {
        let dims = access.views().try_fold(Vec::new(), |dims, view| joint(&dims, &view.dims));
        let range = access.view.dtype.range();
        Self::leaf(Term::Load(access), dims, range)
    }

    /// A term of the formula that this expression will be appended to.
    pub fn term(formula: &Formula, number: usize) -> Self {
        match formula.terms[number] {
            Term::Literal(literal) => Self::literal(literal),
            ref term => Self::leaf(Term::Argument(number, term.lane()), Ok(Vec::new()), term.lane().dtype().range()),
        }
    }

    pub fn lane(&self) -> Lane {
        self.0.term.lane()
    }

    pub fn dims(&self) -> Result<Vec<usize>> {
        self.0.dims.clone()
    }

    /// The lowest and the highest value of an integer.
    pub fn range(&self) -> (i64, i64) {
        self.0.range
    }

    pub fn fits(&self, (low, high): (i64, i64)) -> bool {
        low <= self.0.range.0 && self.0.range.1 <= high
    }

    /// The same, with a range that the caller has proved.
    pub fn known_within(&self, (low, high): (i64, i64)) -> Self {
        let range = (low.max(self.0.range.0), high.min(self.0.range.1));
        Self(Rc::new(Inner { range, ..(*self.0).clone() }))
    }

    pub fn broadcast(&self, dims: &[usize]) -> Self {
        Self(Rc::new(Inner { dims: self.dims().and_then(|own| joint(&own, dims)), ..(*self.0).clone() }))
    }

    pub fn as_literal(&self) -> Option<Number> {
        if let Term::Literal(number) = self.0.term { Some(number) } else { None }
    }

    pub fn apply(op: Op, operands: &[&Expr]) -> Self {
        let mut dims = operands.iter().try_fold(Vec::new(), |dims, operand| joint(&dims, &operand.dims()?));
        if !operands.iter().map(|operand| operand.lane()).eq(op.operands().iter().copied()) {
            let types: Vec<_> = operands.iter().map(|operand| operand.lane().dtype().to_string()).collect();
            dims = Err(error!("`{}` is not defined for operands of type {}", op.method(), types.join(" and ")));
        }
        if dims.is_err() {
            return Self::leaf(Term::Accumulator(op.result()), dims, op.result().dtype().range());
        }
        let inner = match Self::simplified(op, operands) {
            Some(simpler) => Inner { dims, ..(*simpler.0).clone() },
            None => Inner {
                term: Term::Apply(op, (0..operands.len()).collect()),
                operands: operands.iter().map(|&operand| operand.clone()).collect(),
                dims,
                range: op.range(&Vec::from_iter(operands.iter().map(|operand| operand.range()))),
            },
        };
        Self(Rc::new(inner))
    }

    fn simplified(op: Op, operands: &[&Expr]) -> Option<Self> {
        if let Some(numbers) = operands.iter().map(|operand| operand.as_literal()).collect::<Option<Vec<_>>>() {
            return op.evaluate(&numbers).map(Self::literal);
        }
        let &[a, b] = operands else { return None };
        let is_identity = |operand: &Expr| operand.as_literal().is_some_and(|number| Some(number) == op.identity());
        match op {
            // With a NaN, these give their second operand whatever the first is.
            Op::Min | Op::Max | Op::MinF64 | Op::MaxF64 => is_identity(a).then(|| b.clone()),
            _ if is_identity(b) => Some(a.clone()),
            _ if op.commutes() && is_identity(a) => Some(b.clone()),
            Op::MinI32 | Op::MinI64 if b.range().1 <= a.range().0 => Some(b.clone()),
            Op::MinI32 | Op::MinI64 if a.range().1 <= b.range().0 => Some(a.clone()),
            Op::MaxI32 | Op::MaxI64 if b.range().0 >= a.range().1 => Some(b.clone()),
            Op::MaxI32 | Op::MaxI64 if a.range().0 >= b.range().1 => Some(a.clone()),
            _ => None,
        }
    }

    pub fn then(&self, op: Op) -> Self {
        Self::apply(op, &[self])
    }

    pub fn with(&self, op: Op, other: impl Operand) -> Self {
        Self::apply(op, &[self, &other.with_lane(self.lane())])
    }

    fn binary(&self, family: Family, other: impl Operand) -> Self {
        self.with(Op::of(family, self.lane()), other)
    }

    /// A float NaN in `self` passes through.
    pub fn min(&self, other: impl Operand) -> Self {
        other.with_lane(self.lane()).binary(Op::MIN, self)
    }

    pub fn max(&self, other: impl Operand) -> Self {
        other.with_lane(self.lane()).binary(Op::MAX, self)
    }

    pub fn clamp(&self, low: impl Operand, high: impl Operand) -> Self {
        self.max(low).min(high)
    }

    pub fn saturate(&self, dtype: DType) -> Self {
        self.clamp(dtype.range().0, dtype.range().1)
    }

    /// In 64 bits, if a sum of `count` such integers could overflow 32.
    pub fn summable(&self, count: usize) -> Self {
        let most = i64::from(i32::MAX) / count.max(1) as i64;
        if self.lane() == Lane::I32 && !self.fits((-most, most)) { self.to(Lane::I64) } else { self.clone() }
    }

    pub fn abs(&self) -> Self {
        if self.lane() == Lane::F32 { self.then(Op::Abs) } else { self.max(-self) }
    }

    /// The same float, in a form that no multiply-add absorbs, for results that must be rounded on their own.
    pub fn unfused(&self) -> Self {
        self.min(f32::MAX)
    }

    pub fn square(&self) -> Self {
        self * self
    }

    pub fn less(&self, other: impl Operand) -> Self {
        self.binary([Op::LessI32, Op::LessI64, Op::Less, Op::LessF64], other)
    }

    pub fn greater(&self, other: impl Operand) -> Self {
        other.with_lane(self.lane()).less(self)
    }

    pub fn less_equal(&self, other: impl Operand) -> Self {
        match self.lane() {
            Lane::F32 => self.with(Op::LessEqual, other),
            Lane::F64 => self.with(Op::LessEqualF64, other),
            _ => self.greater(other).not(),
        }
    }

    pub fn equal(&self, other: impl Operand) -> Self {
        self.binary([Op::EqualI32, Op::EqualI64, Op::Equal, Op::EqualF64], other)
    }

    pub fn not(&self) -> Self {
        self ^ 1
    }

    /// `a` where `self` is not zero, else `b`.
    pub fn select(&self, a: &Expr, b: impl Operand) -> Self {
        let op = Op::of([Op::SelectI32, Op::SelectI64, Op::Select, Op::SelectF64], a.lane());
        Self::apply(op, &[self, a, &b.with_lane(a.lane())])
    }

    /// The entry of `table` for each value of `self`.
    pub fn lookup(&self, table: &View, range: (i64, i64)) -> Self {
        let term = Term::Lookup(table.clone(), 0);
        Self(Rc::new(Inner { term, operands: vec![self.clone()], dims: self.dims(), range }))
    }

    /// The same number in another type; floats are truncated.
    pub fn to(&self, lane: Lane) -> Self {
        match (self.lane(), lane) {
            (from, to) if from == to => self.clone(),
            (Lane::I32, Lane::F32) => self.then(Op::ToFloat),
            (Lane::F32, Lane::I32) => self.then(Op::Truncate),
            (Lane::I64, Lane::I32) => self.then(Op::I64ToI32),
            (Lane::I64, Lane::F32) => self.then(Op::I64ToF32),
            (Lane::I64, _) => self.then(Op::I64ToF64),
            (Lane::F64, Lane::F32) => self.then(Op::F64ToF32),
            (Lane::I32, _) => self.then(Op::I32ToI64).to(lane),
            (Lane::F32, _) => self.then(Op::F32ToF64).to(lane),
            (Lane::F64, _) => self.then(Op::F64ToI64).to(lane),
        }
    }

    /// What storing as `dtype` keeps, as a C cast does: integers wrap.
    pub fn stored_as(&self, dtype: DType) -> Self {
        if dtype == DType::F16 {
            return match &self.0.term {
                Term::Apply(Op::DecodeF16, _) => self.0.operands[0].broadcast(&self.dims().unwrap_or_default()),
                _ => self.to(Lane::F32).then(Op::EncodeF16),
            };
        }
        let value = self.to(dtype.lane());
        let (low, high) = dtype.range();
        match dtype {
            DType::Bool if self.lane() != Lane::I32 || !self.fits((0, 1)) => self.equal(0).not(),
            _ if dtype.is_float() || value.fits((low, high)) => value,
            _ => ((value - low) & (high - low)) + low,
        }
    }

    /// Appends its terms to `formula`, with every load broadcast to `dims`, and gives the last one's number.
    pub fn flatten(&self, dims: &[usize], formula: &mut Formula) -> Result<usize> {
        let own = self.dims()?;
        ensure!(broadcast_dims(&own, dims).as_deref() == Some(dims), "shape {own:?} does not fit shape {dims:?}");
        self.append(dims, formula, &mut HashMap::new())
    }

    fn append(&self, dims: &[usize], formula: &mut Formula, done: &mut HashMap<*const Inner, usize>) -> Result<usize> {
        if let Some(&number) = done.get(&Rc::as_ptr(&self.0)) {
            return Ok(number);
        }
        if let Term::Argument(number, _) = self.0.term {
            return Ok(number);
        }
        let operands = self.0.operands.iter().map(|operand| operand.append(dims, formula, done));
        let mut term = self.0.term.renumbered(&operands.collect::<Result<Vec<_>>>()?);
        if let Term::Load(access) = &mut term {
            for view in access.views_mut() {
                *view = view.spread(dims);
            }
        }
        let number = formula.push(term);
        done.insert(Rc::as_ptr(&self.0), number);
        Ok(number)
    }
}

fn joint(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    broadcast_dims(a, b).ok_or_else(|| error!("shapes {a:?} and {b:?} cannot be broadcast together"))
}

macro_rules! operators {
    ($($trait:ident $method:ident $family:expr;)*) => {$(
        impl<T: Operand> std::ops::$trait<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary($family, other)
            }
        }

        impl<T: Operand> std::ops::$trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary($family, other)
            }
        }
    )*};
}

// Where a type lacks an operation, its place holds one that reports the mismatch.
operators! {
    Add add Op::ADD;
    Sub sub Op::SUB;
    Mul mul Op::MUL;
    Div div Op::DIV;
    Rem rem [Op::RemI32, Op::RemI64, Op::Rem, Op::Rem];
    BitAnd bitand [Op::And, Op::AndI64, Op::And, Op::And];
    BitOr bitor [Op::Or; 4];
    BitXor bitxor [Op::Xor, Op::XorI64, Op::Xor, Op::Xor];
    Shl shl [Op::ShiftLeft, Op::ShiftLeftI64, Op::ShiftLeft, Op::ShiftLeft];
    Shr shr [Op::ShiftRight, Op::ShiftRightI64, Op::ShiftRight, Op::ShiftRight];
}

impl std::ops::Neg for &Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        if self.lane() == Lane::F32 { self.then(Op::Negate) } else { 0.with_lane(self.lane()) - self }
    }
}
