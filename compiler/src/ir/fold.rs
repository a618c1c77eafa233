//! Runs a node at build time.

use super::evaluate::{self, Memory, position};
use super::{Buffer, Compute, Number, View, coalesce, for_each_index};

/// What [`fold`] spends of the budget.
pub fn work(compute: &Compute) -> usize {
    if compute.as_copy().is_some() {
        return compute.len() / 2;
    }
    let reducing = compute.reduction().map_or(0, |reduction| {
        reduction.window.iter().fold(4 + reduction.formula.terms.len(), |work, &len| work.saturating_mul(len))
    });
    reducing.saturating_add(1 + compute.formula.terms.len()).saturating_mul(compute.len())
}

/// Runs a node that reads constants and `output`, which is the one buffer that it writes.
pub fn fold(buffers: &[Buffer], compute: &Compute, output: &mut [u8]) -> Option<()> {
    match compute.as_copy() {
        Some((from, to)) => copy(buffers[from.buffer.0].data()?, from, output, to),
        None => evaluate::run(compute, &mut Folding { buffers, output }),
    }
}

struct Folding<'a> {
    buffers: &'a [Buffer],
    output: &'a mut [u8],
}

impl Memory for Folding<'_> {
    fn read(&self, view: &View, at: isize) -> Option<Number> {
        let data = self.buffers[view.buffer.0].data().map_or(&*self.output, |data| data);
        view.dtype.holds(data, at).then(|| view.dtype.read(data, at as usize))
    }

    fn write(&mut self, view: &View, at: isize, value: Number) -> Option<()> {
        view.dtype.holds(self.output, at).then(|| view.dtype.write(self.output, at as usize, value))
    }
}

/// Packing moves every weight through here, often in an unoptimised build, so the loop is as plain as it can be.
fn copy(data: &[u8], from: &View, output: &mut [u8], to: &View) -> Option<()> {
    let mut views = [from.permute(&to.order()), to.permute(&to.order())];
    coalesce(&mut views);
    let [mut from, mut to] = views;
    let size = from.dtype.size() as isize;
    // Elements that are neighbours on both sides move together.
    let mut run_bytes = from.dtype.size();
    if from.strides.last() == Some(&1) && to.strides.last() == Some(&1) {
        run_bytes *= from.last_dim().ok()?;
        [from, to] = [from, to].map(|view| view.index(view.rank() - 1, 0));
    }
    // The last two axes are plain loops.
    let [from, to] = [from, to].map(|view| view.insert_axis(0, 1).insert_axis(0, 1));
    let row_axis = from.rank() - 2;
    let [source_row_stride, source_stride] = [row_axis, row_axis + 1].map(|axis| from.strides[axis] * size);
    let [target_row_stride, target_stride] = [row_axis, row_axis + 1].map(|axis| to.strides[axis] * size);
    let row_len = from.dims[row_axis + 1];
    for_each_index(&from.dims[..row_axis], |index| {
        let first_source = position(&from, index) * size;
        let first_target = position(&to, index) * size;
        for row in 0..from.dims[row_axis] as isize {
            let mut source = first_source + row * source_row_stride;
            let mut target = first_target + row * target_row_stride;
            let mut left = row_len;
            while left > 0 {
                let s = source as usize;
                let t = target as usize;
                match run_bytes {
                    1 => output[t] = data[s],
                    2 => (output[t], output[t + 1]) = (data[s], data[s + 1]),
                    4 => {
                        (output[t], output[t + 1], output[t + 2], output[t + 3]) =
                            (data[s], data[s + 1], data[s + 2], data[s + 3])
                    }
                    _ => output[t..t + run_bytes].copy_from_slice(&data[s..s + run_bytes]),
                }
                source += source_stride;
                target += target_stride;
                left -= 1;
            }
        }
        Some(())
    })
}
