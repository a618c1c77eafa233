//! Finds the inputs and outputs that look like state which the caller passes from call to call.

use super::{Signature, Tensor};
use crate::error::{Interface, printable};
use crate::options::matches_pattern;
use std::collections::BTreeSet;

type Port = (String, usize);

/// The options of the command line that would make them state.
pub fn suggestions(signatures: &[Signature], tensors: &[Tensor]) -> Vec<String> {
    if signatures.iter().any(|signature| !signature.state_inputs.is_empty()) {
        return Vec::new();
    }
    let pairs = BTreeSet::from_iter(signatures.iter().flat_map(|signature| pairs(signature, tensors)));
    let namesakes = Vec::from_iter(pairs.iter().filter(|(input, output)| input == output).map(|(name, _)| *name));
    let inputs = signatures.iter().flat_map(|signature| &signature.inputs).map(|(name, _)| name.as_str());
    let values = match pattern(&namesakes, inputs) {
        Some(pattern) => vec![pattern],
        None if !namesakes.is_empty() => namesakes.into_iter().map(str::to_owned).collect(),
        None => pairs.iter().map(|(input, output)| format!("{input}={output}")).collect(),
    };
    values.iter().map(|value| Interface::shell_option("--state", &printable(value))).collect()
}

/// An input pairs with an output of its type and shape: the one of its name, or else the only one.
fn pairs<'a>(signature: &'a Signature, tensors: &[Tensor]) -> Vec<(&'a str, &'a str)> {
    let kind = |(_, id): &Port| (&tensors[*id].dtype, &tensors[*id].shape, tensors[*id].quantization);
    let partner = |input: &'a Port| {
        let alike = |ports: &'a [Port]| Vec::from_iter(ports.iter().filter(|port| kind(port) == kind(input)));
        let outputs = alike(&signature.outputs);
        let is_unambiguous = outputs.len() == 1 && alike(&signature.inputs).len() == 1;
        let output = outputs.into_iter().find(|output| output.0 == input.0 || is_unambiguous)?;
        Some((input.0.as_str(), output.0.as_str()))
    };
    let mut pairs = Vec::from_iter(signature.inputs.iter().filter_map(partner));
    // Something has to be the data, and that usually comes first.
    if !pairs.is_empty() && (pairs.len() == signature.inputs.len() || signature.outputs.len() == 1) {
        pairs.remove(0);
    }
    pairs
}

/// One pattern that matches several `names`, which are sorted, and no other input.
fn pattern<'a>(names: &[&str], mut inputs: impl Iterator<Item = &'a str>) -> Option<String> {
    let [first, .., last] = names else { return None };
    let prefix = String::from_iter(first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a));
    let pattern = format!("{prefix}*");
    inputs.all(|input| !matches_pattern(&pattern, input) || names.binary_search(&input).is_ok()).then_some(pattern)
}
