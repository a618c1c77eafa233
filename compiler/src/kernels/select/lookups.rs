//! A table is looked up in its packed form if it has low bits, or if it is also a product's weights, as a language
//! model's embeddings are. That goes element by element.

use crate::error::Result;
use crate::ir::{Access, BufferId, Builder, Compute, DType, Expr, Kind, Program, Term, View};
use crate::kernels::Layout;
use crate::kernels::common::install::Needs;
use crate::kernels::common::layout::Panels;
use crate::kernels::common::low_bit;
use crate::kernels::common::shape::Shape;
use std::collections::BTreeMap;

pub fn can_read(layout: Layout) -> bool {
    matches!(layout, Layout::AsGiven | Layout::LowBit(..) | Layout::Panels(Panels { groups_first_axis: false, .. }))
}

/// The constants that are read at indices, each with its packed form if it has one.
pub struct Tables(BTreeMap<BufferId, Option<Packed>>);

struct Packed {
    view: View,
    panels: Panels,
    /// How many weights share a byte.
    packing: usize,
    /// The elements of each row of the table.
    depth: usize,
}

impl Tables {
    pub fn of(program: &Program) -> Self {
        let mut tables = BTreeMap::new();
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
        let (panels, packing) = match layout {
            Layout::Panels(panels) => (panels, 1),
            Layout::LowBit(panels, packing) => (panels, packing),
            _ => return,
        };
        let (Some(table), Some(window)) = (self.0.get_mut(&weights.buffer), shape.window()) else { return };
        let depth = shape.product.depth;
        let is_whole = shape.columns * depth * weights.dtype.size() == builder.buffers[weights.buffer.0].bytes;
        if is_whole && builder.is_constant(&weights) && weights.is_row_major() && window.run == depth {
            // The builder remembers it for the product.
            let needs =
                Needs::dense(builder, shape, window, panels).and_then(|needs| needs.with_packing(builder, packing));
            *table = needs.ok().and_then(|needs| needs.packed).map(|(view, _)| Packed { view, panels, packing, depth });
        }
    }

    /// Packs the low-bit tables that no product did, as one long row each.
    pub fn pack_low_bits(&mut self, builder: &mut Builder) -> Result<()> {
        for (&buffer, table) in self.0.iter_mut().filter(|(_, table)| table.is_none()) {
            let depth = builder.buffers[buffer.0].bytes;
            let row = View::row_major(buffer, DType::I8, &[1, depth]);
            let packing = builder.packing(&row);
            if packing > 1 {
                let panels = Panels::new(1, low_bit::GROUP);
                let groups = panels.pack(builder, &row, 0)?;
                *table = Some(Packed { view: low_bit::pack(builder, &groups, packing)?, panels, packing, depth });
            }
        }
        Ok(())
    }

    fn packed(&self, access: &Access) -> Option<&Packed> {
        let packed = self.0.get(&access.view.buffer)?.as_ref()?;
        let is_lookup = !access.offsets.is_empty() && access.view.moves.is_empty();
        (is_lookup && access.view.dtype == packed.view.dtype && access.view.len() <= packed.view.len() * packed.packing)
            .then_some(packed)
    }

    pub fn is_read_by(&self, compute: &Compute) -> bool {
        compute.formulas().flat_map(|formula| formula.loads()).any(|access| self.packed(access).is_some())
    }

    /// Adds the node to the builder, reading packed tables where there are any.
    pub fn redirect(&self, builder: &mut Builder, mut compute: Compute) -> Result<()> {
        let mut result = Ok(());
        compute.change_formulas(|formula, results| {
            formula.rewrite(results, |formula, term| {
                let Term::Load(access) = term else { return None };
                let element = self.packed(access)?.element(builder, access);
                element
                    .and_then(|element| element.flatten(&access.view.dims, formula))
                    .map_err(|error| result = Err(error))
                    .ok()
            });
        });
        result?;
        builder.push(Kind::Compute(compute));
        Ok(())
    }
}

impl Packed {
    fn element(&self, builder: &mut Builder, access: &Access) -> Result<Expr> {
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
        let place = (groups_before * columns + &column % columns) * group + term % group;
        let load = |builder: &mut Builder, place: &Expr| {
            let offsets = vec![builder.map(DType::I32, place)?];
            Ok(Expr::load(Access { view: self.view.with_axes([]).spread(&view.dims), offsets }))
        };
        if self.packing == 1 {
            return load(builder, &place);
        }
        let (byte, position) = low_bit::locate(&place, self.packing);
        Ok(low_bit::extract(&load(builder, &byte)?, &builder.keep(&position)?, self.packing))
    }
}
