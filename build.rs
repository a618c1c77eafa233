//! Writes the target's name and its own folder where `src/target.rs` includes it.

use std::env::var;
use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut triple = var("TARGET")?;
    let architecture = var("CARGO_CFG_TARGET_ARCH")?;
    // The compiler knows these by the first word of the name, which a custom target or a variant may spell otherwise.
    if ["x86_64", "aarch64", "wasm32"].contains(&architecture.as_str()) {
        let (_, rest) = triple.split_once('-').unwrap_or_default();
        triple = format!("{architecture}-{rest}");
    }
    let folder = var("OUT_DIR")?;
    std::fs::write(Path::new(&folder).join("target.rs"), format!("for_target!($ {triple:?} {folder:?});"))?;
    Ok(())
}
