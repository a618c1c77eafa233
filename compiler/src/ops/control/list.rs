//! TensorLists, as tensors with one more axis in front. In a loop, setting an item ends up as a write to one row.

use crate::ops::movement::gather;
use crate::ops::movement::scatter::overwritten;
use crate::ops::movement::slice::moving;
use crate::ops::prelude::*;

pub fn reserve(builder: &mut Builder, call: &Call) -> Result<Item> {
    Ok(Item::EmptyList(call.count(builder, 1)?))
}

fn list(call: &Call) -> Result<View> {
    let list = call.view(0)?;
    ensure!(list.rank() > 0, "a list cannot be made of a scalar");
    Ok(list)
}

pub fn length(builder: &mut Builder, call: &Call) -> Result<View> {
    let len = if let Item::EmptyList(len) = call.item(0)? { *len } else { list(call)?.dims[0] };
    builder.map(DType::I32, &Expr::int(len as i32))
}

pub fn get_item(builder: &mut Builder, call: &Call) -> Result<View> {
    gather::one(builder, call, &list(call)?, 0, 1)
}

pub fn set_item(builder: &mut Builder, call: &Call) -> Result<View> {
    let item = call.view(2)?;
    let list = if let Item::EmptyList(len) = call.item(0)? {
        builder.zeros(item.dtype, &[&[*len], &item.dims[..]].concat())?
    } else {
        list(call)?
    };
    ensure!(
        list.dims[1..] == *item.dims && list.dtype == item.dtype,
        "the items of a list must have one shape and type"
    );
    overwritten(builder, list.dtype, &list.dims, &builder.read(&list), |builder, whole| {
        let place = match gather::row_at_known_index(builder, call, whole, 0, 1) {
            Some(row) => row.into(),
            None => {
                let (first, offset) = gather::slices(builder, whole, &call.scalar(1)?.insert_axis(0, 1))?;
                gather::access(builder, &first, &[offset])?
            }
        };
        Ok((place, builder.read(&item)))
    })
}

/// The list with `rows` replaced, if `before` and `after` are all its other rows at every step.
pub fn rejoin(builder: &mut Builder, before: &Item, rows: &View, after: &Item) -> Result<Option<View>> {
    let (Item::Rows { list, bounds: heads }, Item::Rows { list: same, bounds: tails }) = (before, after) else {
        return Ok(None);
    };
    let fits =
        list == same && rows.dtype == list.dtype && rows.rank() == list.rank() && rows.dims[1..] == list.dims[1..];
    let surround_rows = |(&(start, end), &tail)| start == 0 && tail == (end + rows.dims[0], list.dims[0]);
    if !fits || !heads.iter().zip(tails).all(surround_rows) {
        return Ok(None);
    }
    let rejoined = overwritten(builder, list.dtype, &list.dims, &builder.read(list), |builder, whole| {
        let place = moving(builder, &Vec::from_iter(heads.iter().map(|&(_, end)| whole.slice(0, end, rows.dims[0]))));
        Ok((place.ok_or_else(|| error!("the row that it writes does not move evenly"))?.into(), builder.read(rows)))
    });
    rejoined.map(Some)
}
