//! The 64-bit targets for kernels and boot loaders, whose code must leave the vector registers alone.
//! The build script reads this too.

/// Whether `triple` is one. Turning a vector feature on does not change that: LLVM still cannot compile vectors.
pub fn is_soft_float(triple: &str) -> bool {
    matches!(triple, "x86_64-unknown-none" | "x86_64-unknown-uefi") || triple.ends_with("-softfloat")
}
