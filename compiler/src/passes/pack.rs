//! Chooses the kernel of each product and lays its weights out for it. Constant weights are packed at build time.

use super::graph::edit_blocks;
use super::panels::{column_pairs, panels};
use super::tiling::{self, Problem};
use super::winograd;
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Kernel, Kind, Packed, Program, Source, Tile, Tiles, View, coalesce};
use crate::target::Target;

use tflite_aot_runtime::kernels::{Axis, Depthwise, Matmul, Winograd};

pub fn run(program: &mut Program) -> Result<()> {
    let mut growth = winograd::GROWTH_BYTES;
    let sensitivity = super::sensitivity::Sensitivity::of(program);
    edit_blocks(program, &mut |graph| {
        for index in graph.indices() {
            if graph.compute(index).and_then(operands).is_none() {
                continue;
            }
            let Some(mut node) = graph.take(index) else { continue };
            if let Kind::Compute(compute) = &mut node.kind {
                graph.g.origin = node.origins.first().cloned();
                let allowed = if sensitivity.of_sum(compute) { &mut 0 } else { &mut growth };
                let (copies, ()) = graph.g.nested(|g| pack(g, compute, allowed))?;
                graph.insert_before(index, copies);
            }
            graph.put(index, node);
        }
        Ok(())
    })
}

fn operands(compute: &Compute) -> Option<(View, View)> {
    if let Some(Source::Product { a, b }) = &compute.source { Some((a.clone(), b.clone())) } else { None }
}

/// The terms of a sum that share a lane.
fn group(target: Target, a: DType, b: DType, is_depthwise: bool) -> usize {
    // Without vectors, interleaving bytes costs more than it saves.
    let is_single = a.size() * b.size() == 1 && (target == Target::Scalar || (target.is_small() && is_depthwise));
    if a == DType::F32 || is_single { 1 } else { 4 / a.size().max(b.size()) }
}

/// Orders the axes as `[those that the weights vary along.., others.., lines, rows, columns]`.
fn arrange(compute: &mut Compute) -> Option<()> {
    let (a, b) = operands(compute)?;
    let last = compute.dims.len() - 1;
    compute.rearrange(|view| {
        (0..last).filter(|&axis| a.strides[axis] < 0).fold(view.clone(), |view, axis| view.reverse(axis))
    });
    let mut order = Vec::from_iter(0..last);
    order.sort_by_key(|&axis| (b.strides[axis] == 0, -a.strides[axis].abs()));
    compute.merge_axes(&order);
    let (b, last) = (operands(compute)?.1, compute.dims.len() - 1);
    let varying = (0..last).filter(|&axis| b.strides[axis] != 0).count();
    for _ in last - varying..2 {
        compute.rearrange(|view| view.insert_axis(varying, 1));
    }
    // Tiles run along the rows, so a very short innermost axis gives way to a longer one.
    let rows = compute.dims.len() - 2;
    if compute.dims[rows] < 4 && compute.dims[rows - 1] > compute.dims[rows] {
        compute.rearrange(|view| view.move_axis(rows, rows - 1));
    }
    Some(())
}

fn axis((len, stride): (usize, isize)) -> Axis {
    Axis { len, stride: stride as usize }
}

/// A product whose axes are arranged.
struct Product {
    /// As `[lines, rows, columns, window..]`.
    a: View,
    /// As `[outer.., columns, window..]`, without repeats along the outer axes.
    b: View,
    outer: usize,
    group: usize,
}

fn pack(g: &mut Builder, compute: &mut Compute, growth: &mut usize) -> Result<()> {
    let Some((a, b)) = arrange(compute).and_then(|()| operands(compute)) else { return Ok(()) };
    let outer = compute.dims.len() - 3;
    let distinct =
        (0..outer).filter(|&axis| b.strides[axis] == 0).fold(b.splice(outer, 2, &[]), |b, axis| b.slice(axis, 0, 1));
    let product = Product {
        a: a.splice(0, outer, &[]),
        b: distinct,
        outer,
        group: group(g.target, a.dtype, b.dtype, a.strides[outer + 2] != 0),
    };
    let mut packed = match product.winograd(g, growth)? {
        Some(packed) => packed,
        None if product.a.strides[2] == 0 => product.matmul(g)?,
        None => product.depthwise(g)?,
    };
    // Kernels read whole groups and vectors, so the last read can pass the end of the activations.
    let (low, high) = product.a.extent(1);
    let reach = packed.a.dims[0];
    g.buffers[a.buffer.0].bytes += reach.saturating_sub((high - low) as usize) * a.dtype.size();
    packed.a = a.splice(outer, a.rank() - outer, &[(reach, 1)]);
    let len = packed.b.splice(0, outer, &[]).extent(1);
    let outer_axes = a.dims.iter().copied().zip(packed.b.strides.iter().copied()).take(outer);
    packed.b = packed.b.with_axes(outer_axes.chain([((len.1 - len.0) as usize, 1)]));
    compute.source = Some(Source::Packed(Box::new(packed)));
    Ok(())
}

impl Product {
    fn depth(&self) -> usize {
        self.a.dims[3..].iter().product()
    }

    /// The elements of the activations that a kernel reaches, if it reads `last` more at the end of `axes`.
    fn reach(&self, axes: &[Axis], last: usize) -> View {
        let all = [axis(self.a.axis(0)), axis(self.a.axis(1))].into_iter().chain(axes.iter().copied());
        self.a.with_axes([(all.map(|axis| (axis.len - 1) * axis.stride).sum::<usize>() + last, 1)])
    }

    fn matmul(&self, g: &mut Builder) -> Result<Packed> {
        let (b, group, columns) = (&self.b, self.group, self.a.dims[2]);
        // Float weights that are computed at run time are read where they are, if their rows are whole vectors.
        let in_place = !g.is_constant(b)
            && self.a.dtype == DType::F32
            && b.strides[self.outer] == 1
            && columns.is_multiple_of(g.target.lanes())
            && b.strides.iter().all(|&s| s >= 0);
        let mut windows = vec![self.a.splice(0, 3, &[])];
        windows.extend(in_place.then(|| b.splice(0, self.outer + 1, &[])));
        coalesce(&mut windows);
        if windows[0].strides.last() != Some(&1) {
            windows.iter_mut().for_each(|window| *window = window.insert_axis(window.rank(), 1));
        }
        ensure!(windows[0].rank() <= 4, "a convolution's window has too many axes");
        windows.iter_mut().for_each(|window| *window = window.splice(0, 0, &vec![(1, 0); 4 - window.rank()]));
        let (taps, run) = ([0, 1, 2].map(|tap| axis(windows[0].axis(tap))), windows[0].dims[3]);
        let is_int8 = (self.a.dtype, b.dtype) == (DType::I8, DType::I8);
        let is_helium = g.target == Target::Helium
            && is_int8
            && taps[0].len * taps[1].len == 1
            && run < 1 << 20
            && taps[2].len < 1 << 16;
        let group = if is_helium { 16 } else { group };
        let groups = run.div_ceil(group);
        let depth = groups * taps.iter().map(|tap| tap.len).product::<usize>();
        let vector_bytes = g.target.lanes() * group * b.dtype.size();
        let problem = Problem {
            target: g.target,
            rows: self.a.dims[1],
            columns,
            depth,
            run: groups,
            is_float: group == 1,
            vector_bytes,
            can_pad: !in_place,
        };
        let mut tiles = match problem.dsp(self.a.strides[1] as usize) {
            _ if is_helium => {
                let rows = self.a.dims[1].min(2);
                Tiles::Helium(Tile { rows, vectors: 8 / rows, chains: 1 })
            }
            Some(tile) if g.target.has_dsp() && is_int8 => Tiles::Dsp { tile, paired: false },
            _ => Tiles::Generic([problem.wide(), problem.narrow(problem.wide())]),
        };
        let (Tiles::Generic([wide, _]) | Tiles::Dsp { tile: wide, .. } | Tiles::Helium(wide)) = tiles;
        let panel = if in_place { columns } else { wide.vectors * g.target.lanes() };
        let (b, weight_strides) = if let [_, window] = &windows[..] {
            (b.clone(), [0, window.strides[0], window.strides[1], window.strides[2], window.strides[3]])
        } else {
            let flat = g.reshape(b, &[&b.dims[..=self.outer], &windows[0].dims].concat())?;
            let mut panels = panels(g, &flat, self.outer, [panel, group], &[0, 1, 2, 3])?;
            // Separating the sums takes as long as a group for each row saves.
            if let Tiles::Dsp { tile, paired } = &mut tiles
                && depth > tile.rows
                && let Some(pairs) = column_pairs(g, &panels, depth)?
            {
                (panels, *paired) = (pairs, true);
            }
            (panels.clone(), std::array::from_fn(|index| panels.strides[self.outer + index]))
        };
        let (weight_bytes, activation_bytes) = (
            depth * columns.div_ceil(g.target.lanes()) * vector_bytes,
            self.reach(&taps, run).len() * self.a.dtype.size(),
        );
        let kernel = Kernel::Matmul(Matmul {
            lines: axis(self.a.axis(0)),
            rows: axis(self.a.axis(1)),
            columns,
            taps,
            groups,
            panel,
            weight_strides: weight_strides.map(|stride| stride as usize),
            // Without a cache, what counts is that a panel's biases and multipliers are fetched once.
            panels_outermost: g.target.is_small()
                || (weight_bytes > 32 << 10 && (weight_bytes > activation_bytes || activation_bytes < 256 << 10)),
        });
        Ok(Packed {
            kernel,
            tiles,
            a: self.reach(&taps, groups * group),
            b,
            scratch: None,
            group: self.group,
            depth: self.depth(),
        })
    }

    /// `growth` is the number of bytes that the weights may still gain.
    fn winograd(&self, g: &mut Builder, growth: &mut usize) -> Result<Option<Packed>> {
        let (a, [lines, rows]) = (&self.a, [0, 1].map(|index| axis(self.a.axis(index))));
        let (&[_, _, columns, 3, 3, channels], &[down, across, 0, tap_down, tap_across, 1]) =
            (&a.dims[..], &a.strides[..])
        else {
            return Ok(None);
        };
        let is_shared = self.b.dims[..self.outer].iter().all(|&len| len == 1);
        if !is_shared || (down, across) != (tap_down, tap_across) || !winograd::pays(g, &self.b, lines.len, rows.len) {
            return Ok(None);
        }
        if !g.is_finite(&self.b) {
            return Ok(None);
        }
        let Some(left) = growth.checked_sub(4 * 4 * self.b.len()) else { return Ok(None) };
        *growth = left;
        let (target, tiles) = (g.target, lines.len.div_ceil(4) * rows.len.div_ceil(4));
        let problem = |rows| Problem {
            target,
            rows,
            columns,
            depth: channels,
            run: channels,
            is_float: true,
            vector_bytes: 4 * target.lanes(),
            can_pad: true,
        };
        let batch = winograd::batch(tiles, channels, columns, target.lanes(), |batch| {
            problem(batch).cost(problem(batch).wide())
        });
        let (problem, wide) = (problem(batch), problem(batch).wide());
        let shape = Winograd {
            lines,
            rows,
            channels,
            columns,
            batch,
            panel: wide.vectors * g.target.lanes(),
            prefetch: lines.len * rows.len * (channels + columns) * 4 > 1 << 20,
        };
        let weights = self.b.splice(0, self.outer, &[]);
        let matrices = g.once(("winograd", weights.clone()), |g| winograd::transform(g, &weights))?;

        let b = panels(g, &matrices, 1, [shape.panel, 1], &[0])?.splice(0, 0, &vec![(1, 0); self.outer]);
        let (taps, scratch) =
            ([lines, rows].map(|axis| Axis { len: 3, ..axis }), Some(g.buffer(DType::F32, &[shape.scratch_len()])?));
        let (kernel, a) = (Kernel::Winograd(shape), self.reach(&taps, channels.next_multiple_of(g.target.lanes())));
        Ok(Some(Packed {
            kernel,
            tiles: Tiles::Generic([wide, problem.narrow(wide)]),
            a,
            b,
            scratch,
            group: self.group,
            depth: self.depth(),
        }))
    }

    fn depthwise(&self, g: &mut Builder) -> Result<Packed> {
        let (channels, rows) = (self.a.dims[2], axis(self.a.axis(1)));
        let mut window = Vec::from_iter((3..self.a.rank()).filter(|&axis| self.a.dims[axis] > 1));
        ensure!(window.len() <= 2 && self.a.strides[2] == 1, "a depthwise window may have two axes");
        // `x` is the axis that the rows run along. Integers group a lone axis all the same, which saves more.
        window.sort_by_key(|&axis| std::cmp::Reverse(self.a.strides[axis].abs_diff(rows.stride as isize)));
        let is_x = |axis: usize| self.group == 1 && rows.len > 1 && self.a.strides[axis] <= rows.stride as isize;
        let slots = match window[..] {
            [y, x] => [Some(y), Some(x)],
            [x] if is_x(x) => [None, Some(x)],
            _ => [window.first().copied(), None],
        };
        let taps = slots.map(|slot| axis(slot.map_or((1, 0), |slot| self.a.axis(slot))));
        let [y, x] = slots.map(|slot| slot.map_or((1, 0), |slot| self.b.axis(slot - 2 + self.outer)));
        let flat = self.b.splice(self.outer + 1, self.b.rank(), &[x, y]);
        // On Helium the compiler vectorises the loop over all channels.
        let panel = if g.target == Target::Helium { channels } else { g.target.lanes() };
        let b = panels(g, &flat, self.outer, [panel, self.group], &[1, 0])?;
        let kernel = Kernel::Depthwise(Depthwise { lines: axis(self.a.axis(0)), rows, channels, taps, panel });

        let tiles =
            Tiles::Generic(g.target.depthwise_rows().map(|most| tiling::depthwise(rows.len, taps[1].len, most)));
        Ok(Packed {
            kernel,
            tiles,
            a: self.reach(&taps, channels.next_multiple_of(g.target.lanes())),
            b,
            scratch: None,
            group: self.group,
            depth: self.depth(),
        })
    }
}
