//! How weights lie for the kernels. A constant has one layout, which all its readers share.

use crate::error::Result;
use crate::ir::{Access, Builder, DType, Expr, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Where the model has them.
    AsGiven,
    Panels(Panels),
    /// Panels in which two columns share each 16 bits.
    ColumnPairs(Panels),
    /// Panels for each point of Winograd's method, and then for each tap, each of so many columns.
    Winograd {
        panels: Panels,
        columns: usize,
    },
    /// Panels with so many weights in each byte.
    LowBit(Panels, usize),
    /// A copy for each of several pixels, which the kernel then packs.
    Folded,
}

/// Weights `[columns, window..]` as `[panel, window.., column in panel, term in group]`, padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    pub columns: usize,
    /// The terms along one axis of the window that share a lane.
    pub group: usize,
    /// Whether that is the window's first axis, and not its last.
    pub groups_first_axis: bool,
}

impl Panels {
    pub fn new(columns: usize, group: usize) -> Self {
        Self { columns, group, groups_first_axis: false }
    }

    /// Packs `weights`, whose axes before `column_axis` stay as they are. Constants are packed at build time, once.
    pub fn pack(self, builder: &mut Builder, weights: &View, column_axis: usize) -> Result<View> {
        builder.once((self, weights.clone(), column_axis), |builder| self.rearrange(builder, weights, column_axis))
    }

    fn rearrange(self, builder: &mut Builder, weights: &View, column_axis: usize) -> Result<View> {
        let grouped_axis = if self.groups_first_axis { column_axis + 1 } else { weights.rank() - 1 };
        let in_panel_axis = weights.rank();
        let in_group_axis = weights.rank() + 1;
        let mut dims = [&weights.dims[..], &[self.columns, self.group]].concat();
        dims[column_axis] = dims[column_axis].div_ceil(self.columns);
        dims[grouped_axis] = dims[grouped_axis].div_ceil(self.group);
        let whole = builder.buffer(weights.dtype, &dims)?;
        let mut pieces = Vec::new();
        for panels in Blocks::of(weights.dims[column_axis], self.columns) {
            for groups in Blocks::of(weights.dims[grouped_axis], self.group) {
                let to = whole.slice(column_axis, panels.first, panels.count).slice(in_panel_axis, 0, panels.len);
                let to = to.slice(grouped_axis, groups.first, groups.count).slice(in_group_axis, 0, groups.len);
                let from = panels.split_off(weights, column_axis);
                pieces.push((to, groups.split_off(&from, grouped_axis)));
            }
        }
        let fills_lanes = self.group * weights.dtype.size() == size_of::<i32>() && !weights.dtype.is_float();
        if builder.is_constant(weights) || (self.group > 1 && !fills_lanes) {
            return builder.rearranged(&whole, pieces);
        }
        // At run time, whole lanes move, and each is written once.
        let mut lanes = Vec::from_iter(pieces.iter().map(|(to, from)| self.lanes(builder, to, from)));
        let filled = weights.dims[column_axis] % self.columns;
        let last_panel = whole.slice(column_axis, dims[column_axis] - 1, usize::from(filled > 0));
        lanes.push((
            self.as_lanes(&last_panel.slice(in_panel_axis, filled, self.columns - filled)).into(),
            Expr::int(0),
        ));
        builder.assemble(&whole, lanes)
    }

    /// A view whose last axis is within a group, with an element for each group.
    fn as_lanes(self, view: &View) -> View {
        let groups = view.index(view.rank() - 1, 0);
        if self.group == 1 {
            return groups;
        }
        let group = self.group as isize;
        let lanes = groups.with_axes(groups.axes().map(|(len, stride)| (len, stride / group)));
        View { dtype: DType::I32, offset: view.offset / group, ..lanes }
    }

    /// Where the groups of a piece go, and each as one lane.
    fn lanes(self, builder: &Builder, to: &View, from: &View) -> (Access, Expr) {
        let last = from.rank() - 1;
        let is_aligned = |place: &isize| place % self.group as isize == 0;
        let is_ready = from.axis(last) == (self.group, 1)
            && from.moves.is_empty()
            && from.strides[..last].iter().chain([&from.offset]).all(is_aligned);
        if self.group == 1 || is_ready {
            return (self.as_lanes(to).into(), builder.read(&self.as_lanes(from)));
        }
        let bits = 8 * from.dtype.size() as i32;
        let term = |term: usize| (builder.read(&from.index(last, term)) & ((1 << bits) - 1)) << (bits * term as i32);
        (self.as_lanes(to).into(), (0..from.dims[last]).fold(Expr::int(0), |lane, next| lane | term(next)))
    }
}

/// `count` blocks of `size` along an axis, from the `first`, of which `len` places each are filled.
#[derive(Clone, Copy)]
struct Blocks {
    size: usize,
    first: usize,
    count: usize,
    len: usize,
}

impl Blocks {
    /// The whole blocks of an axis, and then its rest.
    fn of(len: usize, size: usize) -> impl Iterator<Item = Self> {
        let whole = Self { size, first: 0, count: len / size, len: size };
        let rest = Self { size, first: len / size, count: 1, len: len % size };
        [whole, rest].into_iter().filter(|blocks| blocks.count * blocks.len > 0)
    }

    /// These blocks along `axis`, with the places in a block as a new last axis.
    fn split_off(self, view: &View, axis: usize) -> View {
        let blocks = view.slice(axis, self.first * self.size, self.count * self.len).split_axis(axis, self.len);
        blocks.move_axis(axis + 1, view.rank())
    }
}
