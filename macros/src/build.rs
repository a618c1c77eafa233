//! How the including crate is being built. A macro runs inside rustc, so it has rustc's arguments.

use std::sync::Once;
use tflite_aot_compiler::Compiled;

/// Unoptimised, a call of a model with more takes a good part of a second.
const HEAVY_MACS: u64 = 10_000_000;

/// Whether machine code is made without optimisation. A check, documentation and an editor make none.
fn is_unoptimised(arguments: impl Iterator<Item = String>) -> bool {
    let mut makes_code = false;
    let mut is_optimised = false;
    for argument in arguments {
        makes_code |= argument.starts_with("--emit=") && argument.contains("link");
        let level = argument.trim_start_matches("-C").strip_prefix("opt-level=");
        is_optimised = level.map_or(is_optimised || argument == "-O", |level| level != "0");
    }
    makes_code && !is_optimised
}

/// It is plain text and no lint, so it cannot fail a build that denies warnings.
pub fn warn_if_slow(name: &str, compiled: &Compiled) {
    static WARNING: Once = Once::new();
    let macs = || compiled.report().steps.iter().map(|step| step.macs).fold(0, u64::saturating_add);
    if is_unoptimised(std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()))
        && macs() >= HEAVY_MACS
    {
        let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
        WARNING.call_once(|| {
            eprintln!(
                "warning: the model `{name}` is built without optimisation, and will be hundreds of times slower than with --release.
Run `tflite-aot add` to give it an optimised crate of its own, or put this in the workspace's Cargo.toml:

[profile.dev.package.{package}]
opt-level = 3
debug-assertions = false
overflow-checks = false
"
            );
        });
    }
}

#[test]
fn only_a_debug_build_is_unoptimised() {
    let check = |line: &str| is_unoptimised(line.split(' ').map(str::to_owned));
    assert!(check("rustc --emit=dep-info,link -C debuginfo=2"));
    assert!(check("rustc --emit=dep-info,metadata,link -C opt-level=3 -Copt-level=0"));
    assert!(!check("rustc --emit=dep-info,link -C opt-level=s"));
    assert!(!check("rustc --emit=dep-info,metadata"));
    assert!(!check("rust-analyzer-proc-macro-srv"));
}
