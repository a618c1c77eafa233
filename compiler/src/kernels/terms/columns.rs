//! The constants of a product's columns, side by side. One pointer then reaches all those of a tile.

use crate::error::Result;
use crate::ir::{Builder, Compute, DType, View};

/// From this depth on, the products of a dense layer hide the cost of a few more pointers, so its constants may shrink.
const NARROWING_DEPTH: usize = 128;

pub fn interleave(builder: &mut Builder, compute: &mut Compute) -> Result<()> {
    let Some(product) = compute.product() else { return Ok(()) };
    let axis = compute.rank() - 1;
    let may_narrow = product.depth >= NARROWING_DEPTH && compute.len() == compute.dims[axis];
    let mut fields = Vec::new();
    for access in compute.formula.loads_mut().filter(|access| access.offsets.is_empty()) {
        let view = &mut access.view;
        let is_by_column = view.strides[axis] != 0 && view.distinct().len() == view.dims[axis] && view.moves.is_empty();
        let values = (is_by_column && view.dtype == DType::I32).then(|| builder.values(&view.distinct())).flatten();
        let Some(values) = values else { continue };
        let values = Vec::from_iter(values.into_iter().map(|value| value.int()));
        let holds = |dtype: &DType| values.iter().all(|value| (dtype.range().0..=dtype.range().1).contains(value));
        let dtype = [DType::I8, DType::I16].into_iter().find(holds).filter(|_| may_narrow).unwrap_or(DType::I32);
        fields.push(Field { view, dtype, values });
    }
    for dtype in [DType::I8, DType::I16, DType::I32] {
        join(builder, fields.iter_mut().filter(|field| field.dtype == dtype).collect())?;
    }
    Ok(())
}

/// A constant with one value for each column, and the type to store them as.
struct Field<'a> {
    view: &'a mut View,
    dtype: DType,
    values: Vec<i64>,
}

fn join(builder: &mut Builder, fields: Vec<&mut Field>) -> Result<()> {
    let count = fields.len();
    let Some(first) = fields.first().filter(|first| count > 1 || first.dtype != DType::I32) else { return Ok(()) };
    let key = ("columns", first.dtype, Vec::from_iter(fields.iter().map(|field| field.view.clone())));
    let table = builder.once(key, |builder| {
        builder.ints(first.dtype, (0..count * first.values.len()).map(|at| fields[at % count].values[at / count]))
    })?;
    for (number, field) in fields.into_iter().enumerate() {
        let column = table.stride(0, number, field.values.len(), count as isize);
        *field.view = column.spread(&field.view.dims);
    }
    Ok(())
}
