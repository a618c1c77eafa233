//! Convolutions and pooling.

use super::generator::{Generator, Shape};
use crate::Field::{self, Byte, Int};
use crate::Id;
use crate::schema::*;

const HEIGHT: usize = 0;
const WIDTH: usize = 1;

/// How a window slides. Arrays are height, then width.
struct Window {
    size: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    valid: bool,
}

impl Window {
    /// A stride of 1 with the padding that keeps the size.
    fn same(size: usize) -> Self {
        Self { size: [size; 2], stride: [1; 2], dilation: [1; 2], valid: false }
    }

    fn reach(&self, axis: usize) -> usize {
        (self.size[axis] - 1) * self.dilation[axis]
    }

    fn output(&self, input: Shape, channels: usize) -> Shape {
        let len =
            |axis: usize| (input[axis + 1] - usize::from(self.valid) * self.reach(axis)).div_ceil(self.stride[axis]);
        [input[0], len(HEIGHT), len(WIDTH), channels]
    }

    /// The options of every sliding operator start alike.
    fn options(&self, rest: &[Field]) -> Vec<Field> {
        [&[Byte(self.valid.into()), Int(self.stride[WIDTH]), Int(self.stride[HEIGHT])], rest].concat()
    }
}

impl Generator {
    fn window(&mut self, x: Id) -> Window {
        let size = self.pick(&[[1, 1], [1, 1], [3, 3], [3, 3], [3, 3], [2, 2], [5, 5], [1, 3], [4, 1]]);
        let stride = self.pick(&[[1, 1], [1, 1], [1, 1], [2, 2], [1, 2], [3, 1]]);
        self.with_any_padding(x, Window { size, stride, dilation: [1; 2], valid: false })
    }

    fn dilated_window(&mut self, x: Id) -> Window {
        let dilation = self.pick(&[[1, 1], [1, 1], [1, 1], [1, 1], [2, 2], [1, 3]]);
        let window = Window { dilation, ..self.window(x) };
        self.with_any_padding(x, window)
    }

    fn with_any_padding(&mut self, x: Id, window: Window) -> Window {
        let fits = [HEIGHT, WIDTH].into_iter().all(|axis| window.reach(axis) < self.shape(x)[axis + 1]);
        Window { valid: fits && self.rng.bool(), ..window }
    }

    fn conv_with(&mut self, x: Id, window: &Window, channels: usize) -> Id {
        let input = self.shape(x);
        let [weights, bias] = self.parameters(x, &[channels, window.size[HEIGHT], window.size[WIDTH], input[3]], 0);
        let options = window.options(&[self.activation(), Int(window.dilation[WIDTH]), Int(window.dilation[HEIGHT])]);
        self.compute(CONV_2D, &options, &[x, weights, bias], &window.output(input, channels))
    }

    /// With few channels, the compiler computes several pixels at once.
    pub fn conv(&mut self, x: Id) -> Id {
        let window = self.dilated_window(x);
        let channels = self.channels();
        self.conv_with(x, &window, channels)
    }

    /// With enough channels for Winograd's method.
    pub fn conv_3x3(&mut self, x: Id) -> Id {
        let window = self.with_any_padding(x, Window::same(3));
        let channels = self.pick(&[8, 11, 16, 17, 32]);
        self.conv_with(x, &window, channels)
    }

    fn depthwise_with(&mut self, x: Id, window: &Window, multiplier: usize) -> Id {
        let input = self.shape(x);
        let channels = input[3] * multiplier;
        let [weights, bias] = self.parameters(x, &[1, window.size[HEIGHT], window.size[WIDTH], channels], 3);
        let rest = [Int(multiplier), self.activation(), Int(window.dilation[WIDTH]), Int(window.dilation[HEIGHT])];
        self.compute(DEPTHWISE_CONV_2D, &window.options(&rest), &[x, weights, bias], &window.output(input, channels))
    }

    pub fn depthwise(&mut self, x: Id) -> Id {
        let window = self.dilated_window(x);
        let multiplier = self.pick(&[1, 1, 1, 2, 3]);
        self.depthwise_with(x, &window, multiplier)
    }

    pub fn transpose_conv(&mut self, x: Id) -> Id {
        let [batch, height, width, depth] = self.shape(x);
        let size = self.pick(&[[2, 2], [3, 3], [3, 3], [4, 4], [1, 5]]);
        let stride = self.pick(&[[2, 2], [2, 2], [2, 2], [1, 1], [1, 3]]);
        let window = Window { size, stride, dilation: [1; 2], valid: self.one_in(3) };
        let overhang = |axis: usize| usize::from(window.valid) * size[axis].saturating_sub(stride[axis]);
        let channels = self.pick(&[1, 3, 8, 17]);
        let shape =
            [batch, height * stride[HEIGHT] + overhang(HEIGHT), width * stride[WIDTH] + overhang(WIDTH), channels];
        let [weights, bias] = self.parameters(x, &[channels, size[HEIGHT], size[WIDTH], depth], 0);
        let inputs = [self.graph.ints(&shape), weights, x, bias];
        self.compute(TRANSPOSE_CONV, &window.options(&[]), &inputs, &shape)
    }

    /// A block of ResNet or of MobileNet. It keeps the shape.
    pub fn residual(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let inner_channels = self.channels();
        let is_mobile = self.rng.bool();
        let window = Window::same(if is_mobile { 1 } else { 3 });
        let mut inner = self.conv_with(x, &window, inner_channels);
        if is_mobile {
            inner = self.depthwise_with(inner, &Window::same(3), 1);
        }
        let change = self.conv_with(inner, &window, shape[3]);
        let options = [self.activation()];
        self.compute(ADD, &options, &[x, change], &shape)
    }

    pub fn pool(&mut self, x: Id) -> Id {
        let input = self.shape(x);
        let builtin = self.pick(&[MAX_POOL_2D, AVERAGE_POOL_2D]);
        let window = self.window(x);
        let options = window.options(&[Int(window.size[WIDTH]), Int(window.size[HEIGHT]), self.activation()]);
        self.rearrange(builtin, &options, &[x], &window.output(input, input[3]))
    }
}
