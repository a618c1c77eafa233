//! How the weights reach rustc.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;
use std::time::{Duration, SystemTime};
use tflite_aot_compiler::write_files;

/// A literal is escaped, hashed and parsed again, which takes far longer than to compile the model.
const LARGEST_LITERAL: usize = 1 << 20;

/// An expression for a reference to `weights`. Large ones go through a file in `scratch`, where that can be written.
///
/// `origin` tells this use of the macro from others, and stays the same when the model's contents change.
pub fn expression(weights: &[u8], scratch: &Path, origin: impl Hash) -> TokenStream {
    let folder = scratch.join(format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(origin)));
    let is_for_file = weights.len() > LARGEST_LITERAL && scratch.is_dir();
    match is_for_file.then(|| store(weights, &folder)).flatten() {
        Some(file) => quote!(::core::include_bytes!(#file)),
        None => Literal::byte_string(weights).into_token_stream(),
    }
}

/// Leaves the weights as the one file in `folder`, and gives its path. It is named for its contents, so a build that
/// runs beside this one, as an editor's does, cannot put other weights under this code.
fn store(weights: &[u8], folder: &Path) -> Option<String> {
    let name = format!("{:x}.weights", checksum(weights));
    write_files(folder, &[(name.clone().into(), weights)]).ok()?;
    let file = folder.join(name);
    // Cargo would build again after a file that is newer than the start of this build.
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    File::options().write(true).open(&file).ok()?.set_modified(long_ago).ok()?;
    for other in fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()) {
        if other != file && other.extension() == file.extension() {
            _ = fs::remove_file(other);
        }
    }
    file.into_os_string().into_string().ok()
}

/// A plain loop over wide words, because macros run unoptimised and the standard hashers then take seconds.
fn checksum(bytes: &[u8]) -> u128 {
    const ODD_FACTOR: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let (mut words, rest) = bytes.as_chunks();
    let mut sum = BuildHasherDefault::<DefaultHasher>::new().hash_one((bytes.len(), rest)).into();
    while let [word, later @ ..] = words {
        sum = u128::wrapping_mul(sum ^ sum >> 64 ^ u128::from_ne_bytes(*word), ODD_FACTOR);
        words = later;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    fn included(weights: &[u8], scratch: &Path, origin: &str) -> String {
        let call: syn::Macro = syn::parse2(expression(weights, scratch, origin)).unwrap();
        call.parse_body::<syn::LitStr>().unwrap().value()
    }

    #[test]
    fn new_weights_get_a_new_file_and_remove_only_their_own_old_one() {
        let scratch = tempfile::tempdir().unwrap();
        let mut weights = vec![1; LARGEST_LITERAL + 3];
        let neighbour = included(&weights, scratch.path(), "neighbour");
        for at in [0, 15, 4096, LARGEST_LITERAL + 2] {
            let old = included(&weights, scratch.path(), "model");
            weights[at] ^= 0x80;
            let new = included(&weights, scratch.path(), "model");
            assert!(fs::read(new).unwrap() == weights);
            assert!(!Path::new(&old).exists());
        }
        assert!(Path::new(&neighbour).exists());
    }

    #[test]
    fn a_damaged_file_is_mended_by_builds_that_run_at_once() {
        let scratch = tempfile::tempdir().unwrap();
        let weights = vec![1; LARGEST_LITERAL + 1];
        fs::write(included(&weights, scratch.path(), "model"), "damaged").unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(fs::read(included(&weights, scratch.path(), "model")).unwrap() == weights));
            }
        });
    }

    #[test]
    fn without_a_folder_they_are_a_literal() {
        let weights = vec![b'a'; LARGEST_LITERAL + 1];
        let literal = expression(&weights, Path::new("no such folder"), ());
        assert!(syn::parse2::<syn::LitByteStr>(literal).unwrap().value() == weights);
    }
}
