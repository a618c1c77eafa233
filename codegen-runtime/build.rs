//! Finds out about the target what no single stable `cfg` tells.

#[path = "src/helium_support.rs"]
mod helium_support;
#[path = "src/soft_float.rs"]
mod soft_float;

use helium_support::{CORES, FLAGS};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let triple = variable("TARGET");
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");

    let has_vectors = |architecture: &str, feature: &str| {
        variable("CARGO_CFG_TARGET_ARCH") == architecture
            && variable("CARGO_CFG_TARGET_FEATURE").split(',').any(|enabled| enabled == feature)
            && !soft_float::is_soft_float(&triple)
    };
    set("x86_vectors", has_vectors("x86_64", "sse2"));
    set("neon_vectors", has_vectors("aarch64", "neon"));

    let is_cortex_m = triple.starts_with("thumbv7em") || triple.starts_with("thumbv8m.main");
    set("cortex_m_assembly", is_cortex_m);
    // With the relocation models `rwpi` and `ropi-rwpi`, r9 points to the statics.
    let reserves_r9 =
        |flag: &str| flag.ends_with("=rwpi") || flag.ends_with("=ropi-rwpi") || flag.contains("+reserve-r9");
    set("reserved_r9", flags.split('\x1f').any(reserves_r9));

    let has_helium = is_cortex_m && CORES.iter().chain(&["+mve"]).any(|name| flags.contains(name));
    set("lacks_helium", is_cortex_m && !has_helium);
    // Rust names Helium's registers only on a core with the whole floating-point unit.
    let mut features = flags.split('\x1f').filter_map(|flag| flag.split_once("target-feature="));
    let removes_floats = features.any(|(_, list)| list.contains("-fp") || list.contains("-vfp"));
    set("helium", is_cortex_m && CORES.iter().any(|name| flags.contains(name)) && !removes_floats);
    if has_helium && !FLAGS.iter().all(|flag| flags.contains(flag.trim_start_matches("-C"))) {
        println!("cargo::error=LLVM miscompiles for Helium unless rustflags also has {FLAGS:?}");
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn set(cfg: &str, holds: bool) {
    println!("cargo::rustc-check-cfg=cfg({cfg})");
    if holds {
        println!("cargo::rustc-cfg={cfg}");
    }
}
