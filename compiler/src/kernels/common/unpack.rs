//! Reads weights back from each layout, for the interpreter.

use super::layout::{Layout, Panels};
use super::low_bit;
use super::shape::Shape;
use crate::ir::{Compute, Expr, for_each_index, position};
use crate::kernels::dsp::PAIRED_ORDER;
use crate::kernels::winograd::POINTS;

/// The weights of the sum at `index`, in the order of the activations' window. `element` reads their buffer.
pub fn packed_weights(compute: &Compute, index: &[usize], element: &dyn Fn(isize) -> f64) -> Vec<f64> {
    let view = &compute.product().expect("only a product has weights").weights;
    let layout = compute.kernel.as_ref().map_or(Layout::AsGiven, |kernel| kernel.layout());
    let (&column, outer) = index.split_last().expect("a product has columns");
    let at = |place: usize| element(position(view, outer) + place as isize);
    let window = match layout {
        Layout::AsGiven => view.dims[compute.rank()..].to_vec(),
        Layout::Winograd { .. } => vec![9, Shape::of(compute).product.depth / 9],
        _ => Shape::of(compute)
            .window()
            .map_or(Shape::of(compute).summed_activations().dims.to_vec(), |window| window.dims().to_vec()),
    };
    let mut weights = Vec::new();
    for_each_index(&window, |term| {
        weights.push(match layout {
            Layout::AsGiven => element(position(view, &[index, term].concat())),
            Layout::Panels(panels) => at(place(panels, column, term, &window)),
            Layout::ColumnPairs(panels) => {
                let plain = place(panels, column - column % 2, term, &window);
                let pair = plain - plain % 4 + 2 * PAIRED_ORDER[plain % 4];
                if column % 2 == 0 { at(pair) } else { at(pair + 1) + f64::from(at(pair) < 0.0) }
            }
            Layout::Winograd { panels, columns } => {
                at((POINTS + term[0]) * columns * window[1] + place(panels, column, &term[1..], &window[1..]))
            }
            Layout::LowBit(panels, packing) => {
                let known = |value: Expr| value.as_literal().expect("it is made of literals").int();
                let (byte, position) =
                    low_bit::locate(&Expr::int(place(panels, column, term, &window) as i32), packing);
                known(low_bit::extract(&Expr::int(at(known(byte) as usize) as i32), &position, packing)) as f64
            }
            Layout::Folded => unreachable!("the kernel that runs a folded product has a layout of its own"),
        });
        Some(())
    });
    weights
}

/// The place of a weight of `column`, at `term` of a `window`.
fn place(panels: Panels, column: usize, term: &[usize], window: &[usize]) -> usize {
    let grouped_axis = if panels.groups_first_axis { 0 } else { window.len() - 1 };
    let mut group = column / panels.columns;
    for (axis, (&at, &len)) in term.iter().zip(window).enumerate() {
        let size = if axis == grouped_axis { panels.group } else { 1 };
        group = group * len.div_ceil(size) + at / size;
    }
    (group * panels.columns + column % panels.columns) * panels.group + term[grouped_axis] % panels.group
}
