//! Makes and compiles the models of the tests. Each file in `tests/` includes the source that has its name.

mod api;
mod edges;
mod long_sums;
mod narrow_weights;
mod not_finite;
mod variants;
mod whole_sums;
mod windows;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};
use test_models::random::{self, Size};
use tflite_aot_compiler::{Options, SimdLimit, Target, compile};
use variants::Variant;

const UNOPTIMIZED: Variant = ("Unoptimized", |options| (options.simd, options.optimize) = (SimdLimit::Scalar, false));
const SCALAR: Variant = ("Scalar", |options| options.simd = SimdLimit::Scalar);
const SSE2: Variant = ("Sse2", |options| options.simd = SimdLimit::Sse2);
const AVX2: Variant = ("Avx2", |options| options.simd = SimdLimit::Avx2);
const AVX_VNNI: Variant = ("AvxVnni", |options| options.simd = SimdLimit::AvxVnni);
const WIDEST: Variant = ("Widest", |_| {});
const DSP: Variant = ("ForDsp", |options| options.target = Target::CortexDsp);
const HELIUM: Variant = ("ForHelium", |options| options.target = Target::Helium);
const THREADED: Variant = ("Threaded", |options| options.threads = true);

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let write = |name: &str, source: String| fs::write(out.join(name), source).unwrap();
    write("api.rs", api::source(&out));
    write("random.rs", random(&out, 0..32, Size::Small, &[UNOPTIMIZED, SCALAR, SSE2, AVX2, WIDEST, DSP, HELIUM]));
    write("threads.rs", random(&out, 32..40, Size::Large, &[WIDEST, THREADED]));
    write(
        "recorded.rs",
        models("RECORDED_CASES").iter().map(|path| variants::module(path, &[SCALAR, AVX2, WIDEST], &out)).collect(),
    );
    write("damaged.rs", damaged(&out));
    write("edges.rs", edges::source(&out));
    write("long_sums.rs", long_sums::source(&out));
    write("narrow_weights.rs", narrow_weights::source(&out));
    write("not_finite.rs", not_finite::source(&out));
    write("whole_sums.rs", whole_sums::source(&out));
    write("windows.rs", windows::source(&out));
}

fn random(out: &Path, seeds: Range<u64>, size: Size, variants: &[Variant]) -> String {
    let module = |seed| {
        let (case, path) = (random::case(seed, size), out.join(format!("seed_{seed}.tflite")));
        fs::write(&path, case.model).unwrap();
        fs::write(path.with_extension("inputs"), case.inputs).unwrap();
        variants::module(&path, variants, out)
    };
    seeds.map(module).collect()
}

/// Damaged models that compile, and are small enough to run soon.
fn damaged(out: &Path) -> String {
    let (models, mut options) = (models("DAMAGED_MODELS"), Options::default());
    options.max_ram = Some(1 << 20);
    let module = |seed: u64| {
        let file = test_damage::damaged(&fs::read(&models[seed as usize % models.len()]).unwrap(), seed);
        let compiled = compile(&file, &options).ok()?;
        let macs: u64 = compiled.report().steps.iter().map(|step| step.macs).sum();
        let path = out.join(format!("damaged_{seed}.tflite"));
        fs::write(&path, file).unwrap();
        (macs < 1 << 18).then(|| variants::module(&path, &[WIDEST], out))
    };
    let seeds = setting("DAMAGED_SEEDS", "0..128");
    let (first, end) = seeds.split_once("..").expect("DAMAGED_SEEDS is FIRST..END");
    (first.parse().unwrap()..end.parse().unwrap()).filter_map(module).collect()
}

/// Those in the folder that `variable` names.
fn models(variable: &str) -> Vec<PathBuf> {
    let folder = setting(variable, concat!(env!("CARGO_MANIFEST_DIR"), "/recorded"));
    println!("cargo::rerun-if-changed={folder}");
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "tflite"));
    paths.sort();
    paths
}

fn setting(variable: &str, default: &str) -> String {
    println!("cargo::rerun-if-env-changed={variable}");
    env::var(variable).unwrap_or(default.to_owned())
}
