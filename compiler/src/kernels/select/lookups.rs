//! A table that is also a product's weights, as a language model's embeddings are, is looked up in its packed form.
//!
//! That goes element by element, which is nothing beside a product with the whole table.

use crate::error::Result;
use crate::ir::{Access, BufferId, Builder, Compute, DType, Expr, Kind, Program, View};
use crate::kernels::Layout;
use crate::kernels::common::install::Needs;
use crate::kernels::common::layout::Panels;
use crate::kernels::common::shape::Shape;
use std::collections::HashMap;

pub fn can_read(layout: Layout) -> bool {
    matches!(layout, Layout::AsGiven | Layout::Panels(Panels { groups_first_axis: false, .. }))
}

/// The constants that are read at indices, each with its packed form if it has one.
pub struct Tables(HashMap<BufferId, Option<Packed>>);

struct Packed {
    view: View,
    panels: Panels,
    /// The elements of each row of the table.
    depth: usize,
}

impl Tables {
    pub fn of(program: &Program) -> Self {
        let mut tables = HashMap::new();
        for node in program.blocks().flatten() {
            node.visit(&mut |view, usage| {
                if usage.indexed && program.buffers[view.buffer.0].is_constant() {
                    tables.insert(view.buffer, None);
                }
            });
        }
        Self(tables)
    }

    pub fn contains(&self, buffer: BufferId) -> bool {
        self.0.contains_key(&buffer)
    }

    /// Takes note of a product that is about to get weights in `layout`, if they are a whole table, row by row.
    pub fn notice(&mut self, builder: &mut Builder, shape: &Shape, layout: Layout) {
        let weights = shape.weights();
        let (Some(table), Layout::Panels(panels), Some(window)) =
            (self.0.get_mut(&weights.buffer), layout, shape.window())
        else {
            return;
        };
        let depth = shape.product.depth;
        let is_whole = shape.columns * depth * weights.dtype.size() == builder.buffers[weights.buffer.0].bytes;
        if is_whole && builder.is_constant(&weights) && weights.is_row_major() && window.run == depth {
            // The builder remembers it for the product.
            let packed = Needs::dense(builder, shape, window, panels).ok().and_then(|needs| needs.packed);
            *table = packed.map(|(view, _)| Packed { view, panels, depth });
        }
    }

    fn packed(&self, access: &Access) -> Option<&Packed> {
        let packed = self.0.get(&access.view.buffer)?.as_ref()?;
        let is_lookup = !access.offsets.is_empty() && access.view.moves.is_empty();
        (is_lookup && access.view.dtype == packed.view.dtype && access.view.len() <= packed.view.len())
            .then_some(packed)
    }

    pub fn is_read_by(&self, compute: &Compute) -> bool {
        compute.formulas().flat_map(|formula| formula.loads()).any(|access| self.packed(access).is_some())
    }

    /// Adds the node to the builder, reading packed tables where there are any.
    pub fn redirect(&self, builder: &mut Builder, mut compute: Compute) -> Result<()> {
        for access in compute.formulas_mut().flat_map(|formula| formula.loads_mut()) {
            if let Some(packed) = self.packed(access) {
                *access = packed.access(builder, access)?;
            }
        }
        builder.push(Kind::Compute(compute));
        Ok(())
    }
}

impl Packed {
    fn access(&self, builder: &mut Builder, access: &Access) -> Result<Access> {
        let view = &access.view;
        let mut element = Expr::int(view.offset as i32).broadcast(&view.dims);
        for (axis, (len, stride)) in view.axes().enumerate().filter(|(_, (_, stride))| *stride != 0) {
            element = element + builder.iota(len, axis, view.rank())? * stride as i64;
        }
        let element = access.offsets.iter().fold(element, |element, offsets| element + builder.read(offsets));
        let [depth, columns, group] = [self.depth, self.panels.columns, self.panels.group].map(|size| size as i64);
        let column = &element / depth;
        let term = &element % depth;
        let groups_before = &column / columns * self.depth.div_ceil(self.panels.group) as i64 + &term / group;
        let offsets =
            builder.map(DType::I32, &((groups_before * columns + &column % columns) * group + term % group))?;
        Ok(Access { view: self.view.with_axes([]).spread(&view.dims), offsets: vec![offsets] })
    }
}
