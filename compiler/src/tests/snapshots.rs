//! What each stage makes of a small program. `UPDATE_EXPECT=1` rewrites the files in `snapshots/`.

use super::Setting;
use crate::ir::{Builder, DType, Expr, Function, Op, Port, Program, View};
use crate::limits::Budget;
use crate::pipeline;
use crate::target::Target;

/// A program under construction.
struct Sketch {
    builder: Builder,
    inputs: Vec<View>,
}

impl Sketch {
    fn input(&mut self, dtype: DType, dims: &[usize]) -> View {
        self.inputs.push(self.builder.buffer(dtype, dims).unwrap());
        self.inputs[self.inputs.len() - 1].clone()
    }

    fn constant(&mut self, dtype: DType, dims: &[usize]) -> View {
        let values = self.builder.ints(dtype, (0..dims.iter().product()).map(|at: usize| at as i64 % 7)).unwrap();
        self.builder.reshape(&values, dims).unwrap()
    }

    fn map(&mut self, x: &View, function: impl Fn(Expr) -> Expr) -> View {
        self.builder.map(x.dtype, &function(self.builder.read(x))).unwrap()
    }

    /// `[rows, depth]` times weights `[columns, depth]`.
    fn dense(&mut self, x: &View, weights: &View) -> View {
        let dims = [x.dims[0], weights.dims[0], x.dims[1]];
        self.builder.product(x.insert_axis(1, 1).spread(&dims), weights.spread(&dims), 2).unwrap()
    }

    /// The largest of each three lines of `[lines, rows, channels]`, with a border, for every `stride`th line.
    fn pool(&mut self, x: &View, stride: usize) -> View {
        let padded = self.builder.pad(x, &[(1, 1), (0, 1), (0, 0)], &Expr::int(0)).unwrap();
        let windows = padded.slice(1, 0, x.dims[1]).stride(0, 0, x.dims[0] / stride, stride as isize).splice(
            3,
            0,
            &[(3, padded.strides[0])],
        );
        self.builder.reduce(Op::MAX, &self.builder.read(&windows), &[3]).unwrap().index(3, 0)
    }

    fn softmax(&mut self, x: &View) -> View {
        let exps = self.map(x, |x| x.then(Op::Exp));
        let sums = self.builder.reduce(Op::ADD, &self.builder.read(&exps), &[1]).unwrap();
        let sums = self.builder.read(&sums);
        self.map(&exps, |exp| exp / &sums)
    }
}

/// Compares the program before and after `stage` with the file `name`. `build` gives the outputs.
fn snapshot(name: &str, stage: &str, setting: Setting, build: impl FnOnce(&mut Sketch) -> Vec<View>) {
    let mut sketch = Sketch { builder: Builder::default(), inputs: Vec::new() };
    sketch.builder.budget = Budget::new(1 << 20, 100);
    let results = build(&mut sketch);
    let Sketch { mut builder, inputs } = sketch;
    let outputs =
        Vec::from_iter(results.iter().map(|view| builder.copy(view, &Vec::from_iter(0..view.rank())).unwrap()));
    let port = |view: View| Port { name: String::new(), view, complex: false, quantization: None };
    let [inputs, outputs] = [inputs, outputs].map(|views| views.into_iter().map(port).collect());
    let function = Function { name: name.to_owned(), inputs, outputs, body: builder.swap_block(Vec::new()) };
    let mut program = Program::new(builder, vec![function], Vec::new());

    let options = setting.options();
    for next in pipeline::stages(&options) {
        let before = program.to_string();
        next.apply(&mut program, &setting.machine(), &options).unwrap();
        if next.name == stage {
            let path = format!("{}/src/tests/snapshots/{name}.txt", env!("CARGO_MANIFEST_DIR"));
            return expect_test::expect_file![path].assert_eq(&format!("{before}\n-- {stage} --\n\n{program}"));
        }
    }
    panic!("there is no stage `{stage}`");
}

const X86: Setting = Setting::Plain(Target::X86_64);
const F32: DType = DType::F32;

macro_rules! snapshots {
    ($($name:ident: $stage:literal, $setting:expr, $build:expr;)*) => {$(
        #[test]
        fn $name() {
            snapshot(stringify!($name), $stage, $setting, $build);
        }
    )*};
}

snapshots! {
    unused_work_goes: "dead code", X86, |sketch| {
        let x = sketch.input(F32, &[4]);
        sketch.map(&x, |x| x.then(Op::Exp));
        vec![sketch.map(&x, |x| x + 1)]
    };
    products_of_inputs_leave_a_loop: "hoist", X86, |sketch| recurrence(sketch, |sum, state| sum + state);
    a_product_takes_its_activation: "fuse", X86, |sketch| {
        let x = sketch.input(F32, &[2, 8]);
        let weights = sketch.constant(F32, &[16, 8]);
        let sums = sketch.dense(&x, &weights);
        vec![sketch.map(&sums, |sum| sum.max(0))]
    };
    a_sum_keeps_a_softmax_apart: "fuse", X86, |sketch| {
        let x = sketch.input(F32, &[2, 8]);
        vec![sketch.softmax(&x)]
    };
    exponentials_are_added_up_as_they_are_made: "totals", X86, |sketch| {
        let x = sketch.input(F32, &[2, 64]);
        vec![sketch.softmax(&x)]
    };
    two_reductions_share_a_pass: "totals", X86, |sketch| {
        let x = sketch.input(F32, &[2, 64]);
        let x = sketch.builder.read(&x);
        [Op::MIN, Op::MAX].map(|extreme| sketch.builder.reduce(extreme, &x, &[1]).unwrap()).into()
    };
    a_lookup_after_arithmetic_runs_on_its_own: "lookups apart", X86, |sketch| {
        let x = sketch.input(DType::U8, &[1024]);
        let table = sketch.constant(DType::U8, &[256]);
        vec![sketch.map(&x, |x| (x * 3).saturate(DType::U8).lookup(&table, DType::U8.range()))]
    };
    a_formula_joins_both_halves_of_a_rotation: "distribute", X86, |sketch| {
        let x = sketch.input(F32, &[2, 8]);
        let negated = sketch.map(&x.slice(1, 4, 4), |half| half * -1.0);
        let turned = sketch.builder.concatenate(&[negated, x.slice(1, 0, 4)], 1).unwrap();
        let x = sketch.builder.read(&x);
        vec![sketch.map(&turned, |turned| turned * 0.6 + &x * 0.8)]
    };
    a_shared_result_is_written_where_it_is_joined: "place", X86, |sketch| {
        let x = sketch.input(F32, &[4]);
        let shared = sketch.map(&x, |x| x.then(Op::Exp));
        let total = sketch.builder.reduce(Op::ADD, &sketch.builder.read(&shared), &[0]).unwrap();
        vec![sketch.builder.concatenate(&[x, shared], 0).unwrap(), total]
    };
    unsigned_activations_change_only_the_bias: "select for products", X86, |sketch| {
        let x = sketch.input(DType::I8, &[8, 32]);
        let weights = sketch.constant(DType::I8, &[32, 32]);
        let bias = sketch.constant(DType::I32, &[32]);
        let bias = sketch.builder.read(&bias);
        let sums = sketch.dense(&x, &weights);
        vec![sketch.map(&sums, |sum| (sum << 2) + &bias)]
    };
    two_readers_share_one_layout: "select for products", Setting::Plain(Target::CortexDsp), |sketch| {
        let weights = sketch.constant(DType::I8, &[12, 32]);
        [1, 30].map(|rows| {
            let x = sketch.input(DType::I8, &[rows, 32]);
            sketch.dense(&x, &weights)
        }).into()
    };
    packing_joins_the_formula_before_it: "fuse copies", X86, |sketch| {
        let x = sketch.input(F32, &[32, 4]);
        let keys = sketch.input(F32, &[32, 4]);
        let scaled = sketch.map(&keys, |key| key * 0.5);
        vec![sketch.dense(&x, &scaled)]
    };
    a_byte_times_its_entry_is_one_lookup: "tabulate", X86, |sketch| {
        let x = sketch.input(DType::I8, &[8]);
        let table = sketch.constant(DType::U8, &[256]);
        vec![sketch.map(&x, |x| ((x.lookup(&table, (0, 255)) * &x) >> 2).saturate(DType::I8))]
    };
    a_crossed_operand_is_transposed_first: "straighten", X86, |sketch| {
        let x = sketch.input(DType::F32, &[32, 40]).permute(&[1, 0]);
        let y = sketch.input(DType::F32, &[40, 32]);
        let x = sketch.builder.read(&x);
        vec![sketch.map(&y, |y| y + &x)]
    };
    a_gate_gets_the_quick_sigmoid: "polish", X86, |sketch| recurrence(sketch, |sum, state| sum.then(Op::Sigmoid) * state + 1);
    a_sigmoid_under_a_root_stays_exact: "polish", X86, |sketch| {
        recurrence(sketch, |sum, state| (sum.then(Op::Sigmoid) * 8).then(Op::Sqrt) + state)
    };
    vectors_run_along_long_rows: "select for formulas", X86, |sketch| {
        let x = sketch.input(F32, &[2, 256]);
        vec![sketch.softmax(&x)]
    };
    images_shrink_to_rings_of_lines: "strips", Setting::Frugal(Target::Scalar), |sketch| {
        let x = sketch.input(DType::I32, &[32, 16, 16]);
        let pooled = sketch.pool(&x, 1);
        vec![sketch.pool(&pooled, 4)]
    };
    patches_repeat_what_they_share: "strips", Setting::Patched(Target::Scalar), |sketch| {
        let x = sketch.input(F32, &[16, 3, 32]);
        let padded = sketch.builder.pad(&x, &[(1, 0), (1, 0), (0, 0)], &Expr::float(0.0)).unwrap();
        let windows = padded.with_axes([(16, 128), (3, 32), (4, 0), (2, 128), (2, 32), (32, 1)]);
        let weights = sketch.constant(F32, &[4, 2, 2, 32]).spread(&windows.dims);
        vec![sketch.builder.product(windows, weights, 3).unwrap()]
    };
    one_branch_ends_before_the_next_starts: "strips", Setting::Plain(Target::Scalar), |sketch| {
        let x = sketch.input(F32, &[1, 4]);
        let [widening, narrowing] = [[64, 4], [2, 64]].map(|dims| [0; 2].map(|_| sketch.constant(F32, &dims)));
        let wide = widening.map(|weights| sketch.dense(&x, &weights));
        (0..2).map(|branch| sketch.dense(&wide[branch], &narrowing[branch])).collect()
    };
    rows_stay_in_the_cache: "strips", Setting::TinyCaches, |sketch| {
        let x = sketch.input(F32, &[35, 64]);
        vec![sketch.softmax(&x)]
    };
    a_result_takes_its_operands_memory: "in place", X86, |sketch| {
        let x = sketch.input(F32, &[2, 8]);
        vec![sketch.softmax(&x)]
    };
    each_band_gets_its_own_sums: "bands", Setting::Threads, |sketch| {
        let x = sketch.input(F32, &[64, 256]);
        vec![sketch.softmax(&x)]
    };
}

/// A loop whose state is a function of its last state and of a product with the next row of the input.
fn recurrence(sketch: &mut Sketch, next: fn(Expr, Expr) -> Expr) -> Vec<View> {
    let rows = sketch.input(F32, &[5, 32]);
    let first_state = sketch.input(F32, &[16]);
    let weights = sketch.constant(F32, &[16, 32]);
    let state = sketch.builder.slot_with(&first_state).unwrap();
    let pass = |builder: &mut Builder, counter| {
        let sums = builder.product(rows.following(0, counter).spread(&weights.dims), weights.clone(), 1)?;
        builder.store(&state, &next(builder.read(&sums), builder.read(&state)))
    };
    sketch.builder.repeat(5, pass).unwrap();
    vec![state]
}
