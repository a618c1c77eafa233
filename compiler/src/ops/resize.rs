//! Image resizing. Source positions and weights are found at build time.

use super::movement::gather;
use super::prelude::*;

/// The input, with the old and the new length of its height and its width.
fn geometry(builder: &Builder, call: &Call) -> Result<(Tensor, [(usize, usize); 2])> {
    let x = call.input(0)?;
    let ([_, height, width, _], &[new_height, new_width]) = (x.shape()?, &call.sizes(builder, 1)?[..]) else {
        bail!("its size must be two numbers")
    };
    ensure!(![height, width, new_height, new_width].contains(&0), "an image is empty");
    x.with_axes([x.dims[0], new_height, new_width, x.dims[3]].map(|len| (len, 0))).checked()?;
    builder.budget.work(new_height + new_width, 32)?;
    Ok((x, [(height, new_height), (width, new_width)]))
}

/// The old and new lengths whose ratio is the distance between samples.
fn ratio((old, new): (usize, usize), align_corners: bool) -> (usize, usize) {
    if align_corners && new > 1 { (old - 1, new - 1) } else { (old, new) }
}

/// The elements of `x` at `positions` along each of `axes`.
fn sampled(builder: &mut Builder, x: &View, picks: &[(usize, &[usize])]) -> Result<Expr> {
    let (mut first, mut offsets) = (x.clone(), Vec::new());
    for &(axis, positions) in picks {
        let offset =
            builder.ints(DType::I32, positions.iter().map(|&position| position as i64 * x.strides[axis] as i64))?;
        offsets.push(builder.read(&offset.along(axis, 4)));
        first = first.slice(axis, 0, 1);
    }
    let access = gather::access(builder, &first, &offsets)?;
    Ok(builder.load(access))
}

pub fn nearest(builder: &mut Builder, call: &Call) -> Result<View> {
    let ((x, lens), options) = (geometry(builder, call)?, call.options::<options::ResizeNearest>()?);
    let [rows, columns] = lens.map(|lens| {
        let (old, new) = ratio(lens, options.align_corners);
        let source = |position: usize| {
            let at = (position as f32 + if options.half_pixel_centers { 0.5 } else { 0.0 }) * (old as f32 / new as f32);
            (if options.align_corners { at.round() } else { at } as usize).min(lens.0 - 1)
        };
        Vec::from_iter((0..lens.1).map(source))
    });
    let result = sampled(builder, &x, &[(1, &rows), (2, &columns)])?;
    builder.map(x.dtype, &result)
}

/// For each new position along an axis: the two old ones around it, and the second's weight.
struct Samples {
    ends: [Vec<usize>; 2],
    weights: Expr,
}

impl Samples {
    /// With `fixed`, weights are integers out of 1024.
    fn new(
        builder: &mut Builder,
        axis: usize,
        lens: (usize, usize),
        options: &options::ResizeBilinear,
        fixed: bool,
    ) -> Result<Self> {
        let (old, new) = ratio(lens, options.align_corners);
        let position = |index: usize| match (fixed, options.half_pixel_centers) {
            (false, false) => f64::from(index as f32 * (old as f32 / new as f32)),
            (false, true) => f64::from((index as f32 + 0.5) * (old as f32 / new as f32) - 0.5),
            (true, centred) => {
                let step = ((1024 * old + new / 2) / new) as i64;
                (index as i64 * step + if centred { step / 2 - 512 } else { 0 }) as f64 / 1024.0
            }
        };
        let positions = Vec::from_iter((0..lens.1).map(position));
        let ends = [f64::floor, f64::ceil]
            .map(|round| Vec::from_iter(positions.iter().map(|&at| (round(at) as usize).min(lens.0 - 1))));
        let fractions = positions.iter().zip(&ends[0]).map(|(at, &low)| at - low as f64);
        let weights = if fixed {
            builder.ints(DType::I32, fractions.map(|f| (f * 1024.0) as i64))?
        } else {
            builder.floats(fractions.map(|f| f as f32))?
        };
        Ok(Self { ends, weights: builder.read(&weights.along(axis, 4)) })
    }

    /// Interpolates along `axis`.
    fn apply(&self, builder: &mut Builder, x: &View, axis: usize) -> Result<Expr> {
        let (low, high) =
            (sampled(builder, x, &[(axis, &self.ends[0])])?, sampled(builder, x, &[(axis, &self.ends[1])])?);
        let (low, high) = (low.to(self.weights.lane()), high.to(self.weights.lane()));
        if self.weights.lane().is_float() {
            // A difference would make NaN of an infinity.
            return Ok(low * (Expr::float(1.0) - &self.weights) + high * &self.weights);
        }
        Ok(&low * 1024 + (high - &low) * &self.weights)
    }
}

pub fn bilinear(builder: &mut Builder, call: &Call) -> Result<View> {
    let ((x, [heights, widths]), options) = (geometry(builder, call)?, call.options::<options::ResizeBilinear>()?);
    let fixed = matches!(x.dtype, DType::I8 | DType::I16);
    let (rows, mut columns) =
        (Samples::new(builder, 1, heights, &options, fixed)?, Samples::new(builder, 2, widths, &options, fixed)?);
    if x.dtype == DType::U8 {
        // The reference works in floats and then truncates, so every rounding must be its own.
        let mut sum = Expr::float(0.0);
        for (column, row) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let weight = |samples: &Samples, end| {
                if end == 0 { Expr::float(1.0) - &samples.weights } else { samples.weights.clone() }
            };
            let corner = sampled(builder, &x, &[(1, &rows.ends[row]), (2, &columns.ends[column])])?.to(Lane::F32);
            sum = sum + (corner * weight(&rows, row) * weight(&columns, column)).unfused();
        }
        return builder.map(x.dtype, &(sum + 0.5).to(Lane::I32).saturate(x.dtype));
    }
    ensure!(fixed || x.dtype.is_float(), "operands of type {} are not supported", x.dtype);
    if !fixed {
        // Widening first leaves the larger pass with whole rows to combine.
        let wide = columns.apply(builder, &x, 2)?;
        let wide = builder.map(DType::F32, &wide)?;
        let result = rows.apply(builder, &wide, 1)?;
        return builder.map(x.dtype, &result);
    }
    let tall = rows.apply(builder, &x, 1)?;
    let tall = builder.map(DType::I32, &tall)?;
    if x.dtype == DType::I16 {
        columns.weights = columns.weights.to(Lane::I64);
    }
    let sum = columns.apply(builder, &tall, 2)?;
    builder.map(x.dtype, &((&sum + (1 << 19) - sum.less(0).to(sum.lane())) >> 20).saturate(x.dtype))
}
