//! Sizes that depend on data: what is refused, and what `inspect` tells. The recorded cases `bounded_*` run them.

use test_models::schema::*;
use test_models::{Field, Graph, Id, Layout, Tensor, write};
use tflite_aot_compiler::inspect::inspect;
use tflite_aot_compiler::{Options, compile};

/// A model that gives `finish` the positions of the true elements among five, as `i32[count, 1]`.
fn with_positions(finish: impl FnOnce(&mut Graph, Id) -> Id) -> Vec<u8> {
    let mut g = Graph::default();
    let mask = g.input(Tensor::new(Type::Bool, &[5]));
    let found = g.apply(WHERE, &[], &[mask], open().named("found"));
    let result = finish(&mut g, found);
    write(&[g.returning(&[result])], Layout::default())
}

fn open() -> Tensor {
    Tensor::i32(&[1, 1]).open(&[0])
}

fn total(g: &mut Graph, x: Id) -> Id {
    let axis = g.ints(&[0]);
    g.apply(SUM, &[], &[x, axis], Tensor::i32(&[1]))
}

fn refusal(file: &[u8]) -> String {
    compile(file, &Options::default()).err().expect("it compiled").to_string()
}

#[test]
fn an_output_whose_size_varies_is_refused_with_its_cause() {
    let error = refusal(&with_positions(|g, found| g.apply(NEG, &[], &[found], open())));
    assert!(error.contains("an output of the model") && error.contains("WHERE (operator 0)"), "{error}");
}

#[test]
fn an_operator_that_would_mix_in_the_unused_capacity_is_refused() {
    // Reversed, and reshaped so that the count is last, the unused positions lie among the others.
    let reversed = with_positions(|g, found| {
        let axis = g.ints(&[0]);
        let reversed = g.apply(REVERSE_V2, &[], &[found, axis], open());
        total(g, reversed)
    });
    let reshaped = with_positions(|g, found| {
        let pairs = g.apply(CONCATENATION, &[Field::Int(1)], &[found, found], open());
        let shape = g.tensor(Tensor::i32(&[2]).holding(&[2, -1]));
        let rows = g.apply(RESHAPE, &[], &[pairs, shape], open());
        let axis = g.ints(&[1]);
        g.apply(SUM, &[], &[rows, axis], Tensor::i32(&[2]))
    });
    for (file, operator) in [(reversed, "REVERSE_V2"), (reshaped, "RESHAPE")] {
        let error = refusal(&file);
        assert!(error.starts_with(operator) && error.contains("WHERE (operator 0)"), "{error}");
    }
}

#[test]
fn inspect_gives_the_capacity_and_the_cause() {
    let inspection = inspect(&with_positions(total), &Options::default()).unwrap();
    assert!(inspection.compiled.is_ok());
    let bounded =
        Vec::from_iter(inspection.tensors.iter().filter_map(|tensor| Some((&tensor.name, tensor.bound.as_ref()?))));
    let [(name, bound)] = bounded[..] else { panic!("{bounded:?}") };
    assert_eq!((&name[..], bound.axis, bound.capacity), ("found", 0, 5));
    assert_eq!(bound.cause, "what WHERE (operator 0) finds");
}

#[test]
fn inspect_counts_the_work_of_blocks_at_full_capacity() {
    let mut g = Graph::default();
    let mask = g.input(Tensor::new(Type::Bool, &[5000]));
    let found = g.apply(WHERE, &[], &[mask], open());
    let rows = g.apply(CAST, &[], &[found], Tensor::f32(&[1, 1]).open(&[0]));
    let weights = g.tensor(Tensor::f32(&[3, 1]).holding(&[1.0_f32, 2.0, 3.0]));
    let layer = g.apply(FULLY_CONNECTED, &[], &[rows, weights], Tensor::f32(&[1, 3]).open(&[0]));
    let axis = g.ints(&[0]);
    let sums = g.apply(SUM, &[], &[layer, axis], Tensor::f32(&[3]));
    let inspection = inspect(&write(&[g.returning(&[sums])], Layout::default()), &Options::default()).unwrap();
    assert!(inspection.compiled.is_ok());
    assert_eq!(inspection.operators.iter().filter_map(|operator| operator.macs).sum::<u64>(), 5000 * 3);
}
