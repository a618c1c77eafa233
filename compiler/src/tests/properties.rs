//! On seeded random graphs, every stage keeps the results of the program that lowering made.

use super::Setting;
use crate::ir::Number;
use crate::ir::interpreter::{Failed, Interpreter};
use crate::plan::{Life, Plan};
use crate::target::Target;
use crate::{Options, compile, ops, pipeline, tflite};
use std::ops::Range;
use test_models::random::{Size, case};

/// The error allowed in a float output, as a share of its largest value.
const TOLERANCE: f64 = 1e-4;

/// Added to the listing of a plan in which a result lies over what it is computed from.
const OVERWRITES: &str = "a result overwrites an input";

type Outputs = Vec<Vec<Number>>;

fn run(mut interpreter: Interpreter, mut inputs: &[u8]) -> Result<Outputs, Failed> {
    let mut outputs = Vec::new();
    while !inputs.is_empty() {
        outputs.extend(interpreter.call(&mut inputs)?);
    }
    Ok(outputs)
}

fn is_close(got: &[Number], expected: &[Number]) -> bool {
    let allowed = TOLERANCE * expected.iter().map(|x| x.float().abs()).fold(0.0, f64::max);
    let is_near =
        |got: Number, expected: Number| got.lane().is_float() && (got.float() - expected.float()).abs() <= allowed;
    got.len() == expected.len()
        && got.iter().zip(expected).all(|(&got, &expected)| got == expected || is_near(got, expected))
}

/// Gives the listing that the stages leave.
fn check(setting: Setting, seed: u64) -> String {
    let case = case(seed, Size::Small);
    let options = setting.options();
    let mut program = ops::lower(&tflite::Model::read(&case.model).unwrap(), &options).unwrap();
    let expected = run(Interpreter::new(&program), &case.inputs).unwrap();
    let compare = |stage: &str, interpreter: Interpreter, before: &str, after: &str| {
        let got = run(interpreter, &case.inputs).unwrap();
        let is_kept = got.iter().zip(&expected).all(|(got, expected)| is_close(got, expected));
        assert!(
            is_kept,
            "`{stage}` changes the results of seed {seed} for {setting:?}. It turns\n{before}\ninto\n{after}"
        );
    };
    let mut listing = program.to_string();
    for stage in pipeline::stages(&options) {
        stage.apply(&mut program, &setting.machine(), &options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let before = std::mem::replace(&mut listing, program.to_string());
        if listing != before {
            compare(stage.name, Interpreter::new(&program), &before, &listing);
        }
    }
    let plan = Plan::new(program, setting.machine()).unwrap();
    compare("plan", Interpreter::of_plan(&plan), &listing, &format!("{:?}", plan.lives));
    listing + if plan.lives.iter().any(|lives| overwrites_an_input(&plan, lives)) { OVERWRITES } else { "" }
}

fn overwrites_an_input(plan: &Plan, lives: &[Life]) -> bool {
    let places = |life: &Life| Some([life, &lives[life.overlap?.index]].map(|life| plan.place(life.buffer)));
    lives.iter().filter_map(places).any(|[result, input]| result.start < input.end && input.start < result.end)
}

/// The graphs must come to use each of `features`. `STAGE_SEEDS=FIRST..END` tries others.
fn check_all(setting: Setting, seeds: Range<u64>, features: &[&str]) {
    let chosen = std::env::var("STAGE_SEEDS").ok().map(|seeds| {
        let (first, end) = seeds.split_once("..").expect("STAGE_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let listings = String::from_iter(chosen.unwrap_or(seeds).map(|seed| check(setting, seed)));
    for feature in features {
        assert!(listings.contains(feature), "no graph has {feature:?}");
    }
}

#[test]
fn on_x86() {
    check_all(Setting::Plain(Target::X86_64), 0..16, &["by Matmul", "by Depthwise", " + 128"]);
}

#[test]
fn on_aarch64() {
    check_all(Setting::Plain(Target::Aarch64), 16..24, &["by Matmul"]);
}

#[test]
fn on_an_application_core() {
    check_all(Setting::Plain(Target::Application), 24..28, &["by Matmul"]);
}

#[test]
fn with_line_buffers() {
    check_all(Setting::Frugal(Target::CortexDsp), 50..60, &["by Dsp", "Slide", ": when ", OVERWRITES]);
    check_all(Setting::Frugal(Target::Helium), 57..60, &["by Helium ", "by HeliumDepthwise"]);
    check_all(Setting::Frugal(Target::RiscV), 68..70, &["by Stacked"]);
}

#[test]
fn with_line_buffers_for_max_ram() {
    check_all(Setting::Frugal(Target::X86_64), 72..75, &["Slide"]);
}

#[test]
fn in_patches() {
    let seeds = [1, 5, 7, 21, 24, 46];
    for (seed, target) in seeds.into_iter().zip([Target::CortexDsp, Target::Helium].into_iter().cycle()) {
        let [patched, by_line] = [Setting::Patched, Setting::Frugal].map(|setting| check(setting(target), seed));
        assert_ne!(patched, by_line, "seed {seed} has no patches");
    }
    check_all(Setting::Patched(Target::X86_64), 0..4, &[]);
}

#[test]
fn a_refusal_gives_the_least_max_ram_that_works() {
    let mut savings = 0;
    for seed in 50..60 {
        let model = case(seed, Size::Small).model;
        let target = [Target::CortexDsp, Target::X86_64][seed as usize % 2];
        let arena_bytes = |max_ram| {
            compile(&model, &Options { target, max_ram, ..Options::default() })
                .map(|compiled| compiled.plan.arena_bytes)
        };
        let refusal = arena_bytes(Some(0)).unwrap_err().to_string();
        let least: usize = refusal.split(' ').find_map(|word| word.parse().ok()).unwrap();
        let usual = arena_bytes(None).unwrap();
        assert!(arena_bytes(Some(least)).unwrap() <= least && least <= usual, "seed {seed}");
        assert!(arena_bytes(Some(least - 1)).is_err(), "seed {seed}");
        assert_eq!(arena_bytes(Some(usual)).unwrap(), usual, "seed {seed}");
        savings += usual - least;
    }
    assert!(savings > 0);
}

#[test]
fn in_strips_for_the_caches() {
    check_all(Setting::TinyCaches, 36..48, &[": strips ", "Slide"]);
}

#[test]
fn on_threads() {
    check_all(Setting::Threads, 68..80, &[": threads "]);
}
