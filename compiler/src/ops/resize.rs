//! Image resizing. Source positions and weights are found at build time.

use super::movement::gather;
use super::prelude::*;
use super::window::{HEIGHT, IMAGE_RANK, WIDTH};

/// For signed integers, the weight of a whole sample.
const FIXED_ONE: i32 = 1024;

/// What happens to one axis.
#[derive(Clone, Copy)]
struct Stretch {
    axis: usize,
    old_len: usize,
    new_len: usize,
}

impl Stretch {
    /// Of the height and of the width.
    fn both(builder: &Builder, call: &Call, x: &View) -> Result<[Self; 2]> {
        let [batch, height, width, channels] = x.shape()?;
        let &[new_height, new_width] = &call.sizes(builder, 1)?[..] else { bail!("its size must be two numbers") };
        ensure!(![height, width, new_height, new_width].contains(&0), "an image is empty");
        x.with_axes([batch, new_height, new_width, channels].map(|len| (len, 0))).checked()?;
        builder.budget.work(new_height + new_width, 32)?;
        Ok([
            Self { axis: HEIGHT, old_len: height, new_len: new_height },
            Self { axis: WIDTH, old_len: width, new_len: new_width },
        ])
    }

    /// The old and new lengths whose ratio is the distance between samples.
    fn ratio(self, align_corners: bool) -> (usize, usize) {
        let ends = usize::from(align_corners && self.new_len > 1);
        (self.old_len - ends, self.new_len - ends)
    }
}

/// The elements of `x` at the positions that are picked along some axes.
fn sampled(builder: &mut Builder, x: &View, picks: &[(usize, &[usize])]) -> Result<Expr> {
    let mut first = x.clone();
    let mut offsets = Vec::new();
    for &(axis, positions) in picks {
        let stride = x.strides[axis] as i64;
        let offset = builder.ints(DType::I32, positions.iter().map(|&position| position as i64 * stride))?;
        offsets.push(builder.read(&offset.along(axis, IMAGE_RANK)));
        first = first.slice(axis, 0, 1);
    }
    let access = gather::access(builder, &first, &offsets)?;
    Ok(builder.load(access))
}

pub fn nearest(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let options = call.options::<options::ResizeNearest>()?;
    let centre = if options.half_pixel_centers { 0.5 } else { 0.0 };
    let [rows, columns] = Stretch::both(builder, call, &x)?.map(|stretch| {
        let (old, new) = stretch.ratio(options.align_corners);
        let source = |position: usize| {
            let exact = (position as f32 + centre) * (old as f32 / new as f32);
            let whole = if options.align_corners { exact.round() } else { exact.floor() };
            (whole as usize).min(stretch.old_len - 1)
        };
        Vec::from_iter((0..stretch.new_len).map(source))
    });
    let result = sampled(builder, &x, &[(HEIGHT, &rows), (WIDTH, &columns)])?;
    builder.map(x.dtype, &result)
}

/// For each new position along an axis: the two old ones around it, and the second's weight.
struct Samples {
    axis: usize,
    ends: [Vec<usize>; 2],
    weights: Expr,
}

impl Samples {
    /// With `is_fixed`, weights are integers out of [`FIXED_ONE`].
    fn new(builder: &mut Builder, stretch: Stretch, options: &options::ResizeBilinear, is_fixed: bool) -> Result<Self> {
        let (old, new) = stretch.ratio(options.align_corners);
        let float_position = |index: usize| {
            let centre = if options.half_pixel_centers { 0.5 } else { 0.0 };
            f64::from((index as f32 + centre) * (old as f32 / new as f32) - centre)
        };
        let fixed_position = |index: usize| {
            let step = ((FIXED_ONE as usize * old + new / 2) / new) as i64;
            let first = if options.half_pixel_centers { step / 2 - i64::from(FIXED_ONE / 2) } else { 0 };
            (first + index as i64 * step) as f64 / f64::from(FIXED_ONE)
        };
        let position = |index| if is_fixed { fixed_position(index) } else { float_position(index) };
        let positions = Vec::from_iter((0..stretch.new_len).map(position));
        let ends = [f64::floor, f64::ceil]
            .map(|round| Vec::from_iter(positions.iter().map(|&at| (round(at) as usize).min(stretch.old_len - 1))));
        let fractions = positions.iter().zip(&ends[0]).map(|(at, &low)| at - low as f64);
        let weights = if is_fixed {
            builder.ints(DType::I32, fractions.map(|fraction| (fraction * f64::from(FIXED_ONE)) as i64))?
        } else {
            builder.floats(fractions.map(|fraction| fraction as f32))?
        };
        Ok(Self { axis: stretch.axis, ends, weights: builder.read(&weights.along(stretch.axis, IMAGE_RANK)) })
    }

    /// The float weight of the first or the second end.
    fn weight_of(&self, end: usize) -> Expr {
        if end == 0 { Expr::float(1.0) - &self.weights } else { self.weights.clone() }
    }

    fn interpolate(&self, builder: &mut Builder, x: &View) -> Result<Expr> {
        let lane = self.weights.lane();
        let low = sampled(builder, x, &[(self.axis, &self.ends[0])])?.to(lane);
        let high = sampled(builder, x, &[(self.axis, &self.ends[1])])?.to(lane);
        if lane.is_float() {
            // A difference would make NaN of an infinity.
            return Ok(low * self.weight_of(0) + high * self.weight_of(1));
        }
        Ok(&low * FIXED_ONE + (high - &low) * &self.weights)
    }
}

pub fn bilinear(builder: &mut Builder, call: &Call) -> Result<View> {
    let mut x = call.input(0)?.view;
    // TensorFlow's result is always float.
    if call.operator.is_flex() && x.dtype != DType::F32 {
        x = builder.map(DType::F32, &builder.read(&x))?;
    }
    let [vertical, horizontal] = Stretch::both(builder, call, &x)?;
    let options = call.options::<options::ResizeBilinear>()?;
    let is_fixed = matches!(x.dtype, DType::I8 | DType::I16);
    let rows = Samples::new(builder, vertical, &options, is_fixed)?;
    let columns = Samples::new(builder, horizontal, &options, is_fixed)?;
    let result = match x.dtype {
        _ if is_fixed => bilinear_in_fixed_point(builder, &x, &rows, columns)?,
        DType::U8 => bilinear_of_u8(builder, &x, &rows, &columns)?,
        dtype if dtype.is_float() => {
            // Widening first leaves the larger pass with whole rows to combine.
            let wide = columns.interpolate(builder, &x)?;
            let wide = builder.map(DType::F32, &wide)?;
            rows.interpolate(builder, &wide)?
        }
        other => bail!("operands of type {other} are not supported"),
    };
    builder.map(x.dtype, &result)
}

fn bilinear_in_fixed_point(builder: &mut Builder, x: &View, rows: &Samples, mut columns: Samples) -> Result<Expr> {
    let tall = rows.interpolate(builder, x)?;
    let tall = builder.map(DType::I32, &tall)?;
    if x.dtype == DType::I16 {
        columns.weights = columns.weights.to(Lane::I64);
    }
    let sum = columns.interpolate(builder, &tall)?;
    // It has 20 bits after the point. Halves round away from zero.
    Ok(((&sum + (1 << 19) - sum.less(0).to(sum.lane())) >> 20).saturate(x.dtype))
}

/// The reference works in floats and then truncates, so every rounding must be its own.
fn bilinear_of_u8(builder: &mut Builder, x: &View, rows: &Samples, columns: &Samples) -> Result<Expr> {
    let mut sum = Expr::float(0.0);
    for (column, row) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let corner = sampled(builder, x, &[(HEIGHT, &rows.ends[row]), (WIDTH, &columns.ends[column])])?.to(Lane::F32);
        sum = sum + (corner * rows.weight_of(row) * columns.weight_of(column)).unfused();
    }
    Ok((sum + 0.5).to(Lane::I32).saturate(x.dtype))
}

/// The weight of a sample at `distance`, by Keys's cubic with that `slope` at 1.
fn cubic(distance: f32, slope: f32) -> f32 {
    if distance <= 1.0 {
        ((slope + 2.0) * distance - (slope + 3.0)) * distance * distance + 1.0
    } else {
        (((distance - 5.0) * distance + 8.0) * distance - 4.0) * slope
    }
}

/// The four old positions around a new one, each with its weight.
fn cubic_taps(stretch: Stretch, options: &options::ResizeBilinear, index: usize) -> [(usize, f32); 4] {
    let (old, new) = stretch.ratio(options.align_corners);
    let (centre, slope) = if options.half_pixel_centers { (0.5, -0.5) } else { (0.0, -0.75) };
    let position = (index as f32 + centre) * (old as f32 / new as f32) - centre;
    // TensorFlow looks its weights up, in steps of 1/1024.
    let fraction = ((position - position.floor()) * 1024.0).round_ties_even() / 1024.0;
    let taps = [-1.0, 0.0, 1.0, 2.0].map(|step: f32| {
        let at = position.floor() + step;
        let inside = at.clamp(0.0, (stretch.old_len - 1) as f32);
        let counts = inside == at || !options.half_pixel_centers;
        ((inside as usize).min(stretch.old_len - 1), if counts { cubic((step - fraction).abs(), slope) } else { 0.0 })
    });
    let total: f32 = taps.iter().map(|(_, weight)| weight).sum();
    taps.map(|(at, weight)| (at, weight / total))
}

pub fn bicubic(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let options = call.options::<options::ResizeBilinear>()?;
    Stretch::both(builder, call, &x)?.into_iter().rev().try_fold(x.view, |x, stretch| {
        let taps = Vec::from_iter((0..stretch.new_len).map(|index| cubic_taps(stretch, &options, index)));
        let mut sum = Expr::float(0.0);
        for tap in 0..4 {
            let (positions, weights): (Vec<_>, Vec<_>) = taps.iter().map(|taps| taps[tap]).unzip();
            let weights = builder.floats(weights)?.along(stretch.axis, IMAGE_RANK);
            sum = sum + sampled(builder, &x, &[(stretch.axis, &positions)])?.to(Lane::F32) * builder.read(&weights);
        }
        builder.map(DType::F32, &sum)
    })
}
