//! Makes constants, and reads what is known of a view.

use super::{Builder, decoded};
use crate::error::Result;
use crate::ir::{Access, DType, Expr, Lane, Number, Storage, View, for_each_index, position};
use crate::limits::Cost;
use std::rc::Rc;

/// In bytes. rustc needs up to 50 times the size of its largest static, so a larger constant is cut into pieces.
const LARGEST_CONSTANT: usize = 64 << 20;

impl Builder {
    pub fn constant(&mut self, dtype: DType, dims: &[usize], data: Vec<u8>) -> Result<View> {
        let view = self.buffer(dtype, dims)?;
        self.budget.spend(Cost::Constants, data.len())?;
        self.buffers[view.buffer.0].storage = Storage::Constant(Rc::new(data));
        Ok(view)
    }

    pub fn numbers(&mut self, dtype: DType, numbers: impl ExactSizeIterator<Item = Number>) -> Result<View> {
        let len = numbers.len();
        self.budget.work(len, 8)?;
        let mut data = vec![0; len * dtype.size()];
        numbers.enumerate().for_each(|(index, number)| dtype.write(&mut data, index, number));
        self.constant(dtype, &[len], data)
    }

    pub fn ints(
        &mut self,
        dtype: DType,
        values: impl IntoIterator<Item = i64, IntoIter: ExactSizeIterator>,
    ) -> Result<View> {
        self.numbers(dtype, values.into_iter().map(|value| Number::of_int(dtype.lane(), value)))
    }

    pub fn floats(&mut self, values: impl IntoIterator<Item = f32, IntoIter: ExactSizeIterator>) -> Result<View> {
        self.numbers(DType::F32, values.into_iter().map(Number::F32))
    }

    /// The position along `axis` of a tensor of rank `rank`.
    pub fn iota(&mut self, len: usize, axis: usize, rank: usize) -> Result<Expr> {
        let positions = self.ints(DType::I32, (0..len).map(|position| position as i64))?;
        Ok(self.read(&positions.along(axis, rank)))
    }

    /// Constant integers along the last axis.
    pub fn per_channel(&mut self, lane: Lane, values: &[i64]) -> Result<Expr> {
        let view = self.ints(lane.dtype(), values.iter().copied())?;
        Ok(self.read(&view))
    }

    pub fn data(&self, view: &View) -> Option<&Rc<Vec<u8>>> {
        self.buffers[view.buffer.0].data().filter(|_| view.moves.is_empty())
    }

    pub fn is_constant(&self, view: &View) -> bool {
        self.data(view).is_some() || view.len() == 0
    }

    /// How many elements of an `i8` constant fit in a byte, by the range that the model declares: 1, 2 or 4.
    pub fn packing(&self, view: &View) -> usize {
        let buffer = &self.buffers[view.buffer.0];
        match buffer.range.filter(|_| view.dtype == DType::I8 && self.data(view).is_some()) {
            Some((-2, 1)) => 4,
            Some((-8, 7)) => 2,
            _ => 1,
        }
    }

    /// The elements in row-major order, if they are known and the budget allows.
    pub fn values(&self, view: &View) -> Option<Vec<Number>> {
        let len = if self.is_constant(view) { view.len() } else { return None };
        self.budget.work(len + 2, 12).ok()?;
        let mut values = Vec::with_capacity(len);
        for_each_index(&view.dims, |index| {
            values.push(view.dtype.read(self.data(view)?, position(view, index) as usize));
            Some(())
        })?;
        Some(values)
    }

    /// A view in pieces along `axis`, each with its start. Those of a very large constant are constants of their own.
    pub fn pieces(&mut self, view: &View, axis: usize) -> Result<Vec<(usize, View)>> {
        let cuts = view.cuts(axis, LARGEST_CONSTANT);
        if cuts.len() == 1 || !self.is_constant(view) {
            return Ok(vec![(0, view.clone())]);
        }
        let piece = |(start, len): (usize, usize)| {
            let part = view.slice(axis, start, len);
            // Its bytes are copied as they lie, so that a product and a lookup get the same piece.
            let span = part.span();
            let bytes = View { offset: span.start, ..part.with_axes([(span.len(), 1)]) };
            let copy = match part.distinct().is_dense() {
                true => {
                    self.once(("piece", bytes.clone()), |builder| builder.copy(&bytes, &[0]))?.with_axes(part.axes())
                }
                false => self.copy(&part.distinct(), &part.order())?.spread(&part.dims),
            };
            Ok((start, copy))
        };
        cuts.into_iter().map(piece).collect()
    }

    /// Whether a view is known to hold neither infinity nor NaN.
    pub fn is_finite(&mut self, view: &View) -> bool {
        // All bits of the exponent, in an element's top 16.
        let exponent = match view.dtype {
            DType::F16 => 0x7c00,
            DType::F32 => 0x7f80,
            DType::F64 => 0x7ff0,
            _ => return true,
        };
        let Some(data) = self.buffers[view.buffer.0].data().cloned() else { return view.len() == 0 };
        let size = view.dtype.size();
        let scan = |builder: &mut Self| {
            builder.budget.work(data.len() / size, 1)?;
            // A plain loop, because builds often run it unoptimised.
            let data = &data[..];
            let mut end = size;
            while end <= data.len() && ((data[end - 1] as u16) << 8 | data[end - 2] as u16) & exponent != exponent {
                end += size;
            }
            Ok(end > data.len())
        };
        self.once(("finite", view.buffer, view.dtype), scan).unwrap_or(false)
    }

    /// The one value of a constant whose elements are all the same.
    pub fn uniform(&self, view: &View) -> Option<Number> {
        let data = self.data(view).filter(|_| view.len() > 0)?;
        let view = view.distinct();
        let first = view.dtype.read(data, view.offset as usize);
        for_each_index(&view.dims, |index| {
            self.budget.work(1, 1).ok()?;
            (view.dtype.read(data, position(&view, index) as usize) == first).then_some(())
        })?;
        Some(first)
    }

    pub fn read(&self, view: &View) -> Expr {
        match self.uniform(view) {
            Some(number) => decoded(Expr::literal(number).broadcast(&view.dims), view.dtype),
            None => self.load(view.clone().into()),
        }
    }

    pub fn load(&self, access: Access) -> Expr {
        const SCANNED_BYTES: usize = 1 << 16;
        let buffer = &self.buffers[access.view.buffer.0];
        let dtype = access.view.dtype;
        let range = match buffer.data() {
            Some(data)
                if !dtype.is_float() && data.len() <= SCANNED_BYTES && self.budget.work(data.len() / 4, 1).is_ok() =>
            {
                let values = (0..data.len() / dtype.size()).map(|index| dtype.read(data, index).int());
                values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            }
            _ => buffer.range,
        };
        decoded(Expr::load(access).known_within(range.unwrap_or(dtype.range())), dtype)
    }
}
