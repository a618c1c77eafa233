//! Metadata is read where it is sound, stays text, and never keeps a model from compiling.

use tflite_aot_compiler::{Context, Options, compile, printable};

const MODEL: &[u8] = include_bytes!("../../models/colours.tflite");

fn position(bytes: &[u8]) -> usize {
    MODEL.windows(bytes.len()).position(|window| window == bytes).unwrap()
}

#[test]
fn no_damaged_byte_of_it_is_an_error() {
    let start = position(b"M001") - 4;
    let length = u32::from_le_bytes(*MODEL[start - 4..].first_chunk().unwrap()) as usize;
    let mut with_labels = 0;
    for at in (start..start + length).chain(position(b"PK\x03\x04")..MODEL.len()) {
        let mut file = MODEL.to_vec();
        file[at] ^= [0xff, 0x01, 0x10][at % 3];
        let compiled = compile(&file, &Options::default()).unwrap_or_else(|error| panic!("byte {at}: {error}"));
        with_labels += usize::from(compiled.api().methods[0].outputs[0].metadata.labels.len() == 3);
    }
    assert!(with_labels > length / 2, "most damage leaves the labels");
}

#[test]
fn labels_and_descriptions_stay_text() {
    let mut file = MODEL.to_vec();
    for (old, new) in [(&b"green"[..], &b"\"];\x1b\\"[..]), (b"Tells the main", b"*/\n```\n\"]fn x(")] {
        file[position(old)..][..old.len()].copy_from_slice(new);
    }
    let context = Context::new("Model", "runtime", "weights").unwrap();
    let source = compile(&file, &Options::default()).unwrap().source(&context).unwrap();
    assert!(source.contains(r#""\"];\u{1b}\\""#) && source.contains("`* /") && !source.contains('\x1b'), "{source}");
    assert!(
        source.lines().filter(|line| line.contains("```")).all(|line| !line.contains("///") && !line.contains("doc"))
    );
}

#[test]
fn long_names_keep_their_ends() {
    let name = |end: &str| printable(&format!("model/{}{end}", "blöck/".repeat(50)));
    assert!(name("bias").starts_with("model/") && name("bias").ends_with("/bias") && name("bias").len() < 160);
    assert_eq!(printable(&"x".repeat(120)), "x".repeat(120));
}
