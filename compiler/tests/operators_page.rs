//! `docs/operators.md` ends with the compiler's own table of operators.

const MARK: &str =
    "<!-- Generated from here on: UPDATE_DOCS=1 cargo test -p tflite-aot-compiler --test operators_page -->\n\n";

#[test]
fn is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operators.md");
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let current = [page.split_once(MARK).unwrap().0, MARK, &tflite_aot_compiler::operators_markdown()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "docs/operators.md is stale: run this test with UPDATE_DOCS=1");
    }
}
