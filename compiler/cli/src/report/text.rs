//! Plain tables. Cells end in tabs, which the caller aligns.

use super::{fate_name, macs, sum};
use indicatif::{HumanBytes, HumanCount};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{Result, Write};
use tflite_aot_compiler::inspect::{Bound, Fate, Inspection, Operator, Tensor};
use tflite_aot_compiler::{Metadata, TensorMetadata, printable, shortened};

/// The length of a list, unless all of it is asked for.
const SHORT_LIST: usize = 8;

pub fn write(out: &mut impl Write, inspection: &Inspection, all: bool) -> Result<()> {
    let most = if all { usize::MAX } else { SHORT_LIST };
    about(out, &inspection.metadata)?;
    signatures(out, inspection)?;
    open_sizes(out, inspection, most)?;
    bounded_sizes(out, inspection, most)?;
    if all {
        each_operator(out, inspection)?;
    }
    kinds(out, inspection)?;
    fusions(out, inspection, most)?;
    costs(out, inspection)
}

fn pattern(dims: &[Option<usize>]) -> String {
    let sizes = Vec::from_iter(dims.iter().map(|dim| dim.map_or("?".to_owned(), |dim| dim.to_string())));
    format!("[{}]", sizes.join(", "))
}

fn typed(tensor: &Tensor) -> String {
    let shape = tensor.shape.as_ref().map_or_else(|| pattern(&tensor.declared), |shape| format!("{shape:?}"));
    format!("{}{shape}", tensor.dtype)
}

fn name(tensor: &Tensor) -> String {
    let (_, index) = tensor.place;
    if tensor.name.is_empty() { format!("tensor {index}") } else { printable(&tensor.name) }
}

fn position(operator: &Operator) -> String {
    match operator.place {
        (0, position) => position.to_string(),
        (subgraph, position) => format!("{position} of subgraph {subgraph}"),
    }
}

fn count(count: Option<u64>) -> String {
    count.map_or("?".to_owned(), |count| HumanCount(count).to_string())
}

fn bytes(bytes: usize) -> String {
    match bytes as u64 {
        bytes @ ..1024 => format!("{bytes} bytes"),
        bytes => format!("{} bytes ({})", HumanCount(bytes), HumanBytes(bytes)),
    }
}

fn list(out: &mut impl Write, lines: &[String], most: usize) -> Result<()> {
    lines.iter().take(most).try_for_each(|line| writeln!(out, "{line}"))?;
    match lines.len().saturating_sub(most) {
        0 => Ok(()),
        rest => writeln!(out, "  and {rest} more, which --all lists"),
    }
}

fn prose(text: &str) -> String {
    shortened(&Vec::from_iter(text.split_whitespace()).join(" "), 400).replace("\\'", "'")
}

fn about(out: &mut impl Write, metadata: &Metadata) -> Result<()> {
    let Metadata { name, description, version, author, license, .. } = metadata;
    let fields =
        [("Name", name), ("About", description), ("Version", version), ("Author", author), ("Licence", license)];
    let lines =
        fields.iter().filter(|(_, text)| !text.is_empty()).map(|(title, text)| format!("{title}\t{}\n", prose(text)));
    match String::from_iter(lines) {
        text if text.is_empty() => Ok(()),
        text => writeln!(out, "{text}"),
    }
}

/// What the metadata says about an input or an output.
fn notes(metadata: &TensorMetadata) -> Vec<String> {
    let TensorMetadata { description, labels, normalization, audio, .. } = metadata;
    let first_labels = Vec::from_iter(labels.iter().take(4).map(|label| format!("`{}`", printable(label)))).join(", ");
    let notes = [
        (!description.is_empty()).then(|| prose(description)),
        normalization.as_ref().map(|(mean, deviation)| format!("mean {mean:?}, deviation {deviation:?}")),
        audio.map(|(rate, channels)| format!("{rate} Hz, channels: {channels}")),
        (!labels.is_empty()).then(|| format!("{} labels, from {first_labels}", labels.len())),
    ];
    notes.into_iter().flatten().collect()
}

fn signatures(out: &mut impl Write, inspection: &Inspection) -> Result<()> {
    for (index, signature) in inspection.signatures.iter().enumerate() {
        match signature.name.as_str() {
            "" => write!(out, "Main graph")?,
            name => write!(out, "Signature `{}`", printable(name))?,
        }
        if let Ok(compiled) = &inspection.compiled {
            let method = &compiled.api().methods[index];
            write!(out, ", as {}(){}", method.name, if method.can_fail { ", which returns a Result" } else { "" })?;
        }
        writeln!(out)?;
        for (role, ports, state) in [
            ("input", &signature.inputs, &signature.state_inputs),
            ("output", &signature.outputs, &signature.state_outputs),
        ] {
            for (position, (name, id)) in ports.iter().enumerate() {
                let tensor = &inspection.tensors[*id];
                let mark = if state.contains(&position) { ", state" } else { "" };
                write!(out, "  {role} {position}\t{}\t{}{mark}", printable(name), typed(tensor))?;
                if let Some((scale, zero_point)) = tensor.quantization {
                    write!(out, "\tscale {scale}, zero point {zero_point}")?;
                }
                writeln!(out)?;
                for note in inspection.metadata.of(tensor.place).into_iter().flat_map(notes) {
                    writeln!(out, "\t{note}")?;
                }
            }
        }
        writeln!(out)?;
    }
    if !inspection.state_suggestions.is_empty() {
        let options = inspection.state_suggestions.join(" ");
        writeln!(out, "Inputs and outputs pair up. If they are state, the instance can keep it: {options}\n")?;
    }
    Ok(())
}

/// For each cause, a line for every tensor whose size it leaves open.
fn dependent_tensors(inspection: &Inspection) -> Vec<Vec<String>> {
    let mut writers = vec![None; inspection.tensors.len()];
    for operator in &inspection.operators {
        operator.outputs.iter().for_each(|&output| writers[output] = Some(operator));
    }
    let mut lines = vec![Vec::new(); inspection.causes.len()];
    for (tensor, writer) in inspection.tensors.iter().zip(writers).filter(|(tensor, _)| !tensor.causes.is_empty()) {
        let source = writer.map_or("an input".to_owned(), |by| format!("from {} (operator {})", by.name, position(by)));
        let line = format!("  {}{}\t{source}\t{}", tensor.dtype, pattern(&tensor.declared), name(tensor));
        tensor.causes.iter().for_each(|&cause| lines[cause].push(line.clone()));
    }
    lines
}

fn bounded_sizes(out: &mut impl Write, inspection: &Inspection, most: usize) -> Result<()> {
    let line = |tensor: &Tensor| {
        let Bound { axis, capacity, cause, .. } = tensor.bound.as_ref()?;
        Some(format!("  {}\taxis {axis} holds up to {capacity}\tby {cause}\t{}", tensor.dtype, name(tensor)))
    };
    let lines = Vec::from_iter(inspection.tensors.iter().filter_map(line));
    if lines.is_empty() {
        return Ok(());
    }
    writeln!(out, "Bounded sizes")?;
    list(out, &lines, most)?;
    writeln!(out)
}

fn open_sizes(out: &mut impl Write, inspection: &Inspection, most: usize) -> Result<()> {
    let mut causes = Vec::from_iter(inspection.causes.iter().zip(dependent_tensors(inspection)));
    causes.sort_by_key(|(cause, _)| (!cause.blocks, cause.fix.is_empty()));
    let shown = most.max(causes.iter().filter(|(cause, _)| cause.blocks).count());
    for (cause, lines) in causes.iter().take(shown) {
        let title = if cause.blocks { "Dynamic size" } else { "Open size" };
        writeln!(out, "{title}: {}", cause.reason)?;
        if !cause.fix.is_empty() {
            let label = if cause.blocks { "Way out" } else { "No obstacle" };
            writeln!(out, "{label}: {}", cause.fix)?;
        }
        // What is no obstacle needs no list.
        if cause.blocks || most > SHORT_LIST {
            list(out, lines, most)?;
        } else if lines.len() != 1 {
            writeln!(out, "  {} tensors depend on it, which --all lists", lines.len())?;
        }
        writeln!(out)?;
    }
    match causes.len().saturating_sub(shown) {
        0 => Ok(()),
        rest => writeln!(out, "{rest} more open sizes are no obstacle, and --all lists them\n"),
    }
}

fn each_operator(out: &mut impl Write, inspection: &Inspection) -> Result<()> {
    writeln!(out, "Position\toperator\tMACs\tfate\tfirst step\tresult\tname")?;
    for operator in &inspection.operators {
        let result = operator.outputs.first().map(|&id| &inspection.tensors[id]);
        let result = result.map_or("\t".to_owned(), |tensor| format!("{}\t{}", typed(tensor), name(tensor)));
        let step = operator.steps.first().map_or(String::new(), usize::to_string);
        let macs = count(operator.macs);
        let fate = fate_name(operator.fate);
        writeln!(out, "  {}\t{}\t{macs}\t{fate}\t{step}\t{result}", position(operator), operator.name)?;
    }
    writeln!(out)
}

fn kinds(out: &mut impl Write, inspection: &Inspection) -> Result<()> {
    let mut kinds: BTreeMap<&str, Vec<&Operator>> = BTreeMap::new();
    inspection.operators.iter().for_each(|operator| kinds.entry(&operator.name).or_default().push(operator));
    let macs = |operators: &[&Operator]| sum(operators.iter().map(|operator| operator.macs));
    let mut rows = Vec::from_iter(kinds);
    rows.sort_by_cached_key(|(_, operators)| Reverse((macs(operators), operators.len())));
    rows.push(("all", inspection.operators.iter().collect()));
    writeln!(out, "Operators\tcount\t{:>15}\tbecame", "MACs")?;
    for (name, operators) in rows {
        let mut fates: BTreeMap<Fate, usize> = BTreeMap::new();
        operators.iter().for_each(|operator| *fates.entry(operator.fate).or_default() += 1);
        let fates = Vec::from_iter(fates.into_iter().map(|(fate, count)| format!("{count} {}", fate_name(fate))));
        writeln!(out, "  {name}\t{:>5}\t{:>15}\t{}", operators.len(), count(macs(&operators)), fates.join(", "))?;
    }
    writeln!(out)
}

fn fusions(out: &mut impl Write, inspection: &Inspection, most: usize) -> Result<()> {
    let mut groups: BTreeMap<String, usize> = BTreeMap::new();
    for step in inspection.steps.iter().filter(|step| step.operators.len() > 1) {
        let names = Vec::from_iter(step.operators.iter().map(|&id| inspection.operators[id].name.as_str()));
        let counted = |name: &&str| match names.iter().filter(|other| *other == name).count() {
            1 => (*name).to_owned(),
            count => format!("{count} {name}"),
        };
        let mut seen = BTreeSet::new();
        let kinds = Vec::from_iter(names.iter().filter(|name| seen.insert(**name)).map(counted));
        *groups.entry(kinds.join(" + ")).or_default() += 1;
    }
    if groups.is_empty() {
        return Ok(());
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, steps)| Reverse(*steps));
    writeln!(out, "Fused\tsteps that do the work, or part of it, of several operators")?;
    list(out, &Vec::from_iter(groups.iter().map(|(names, count)| format!("  {count}\t{names}"))), most)?;
    writeln!(out)
}

fn costs(out: &mut impl Write, inspection: &Inspection) -> Result<()> {
    let state = if inspection.has_state { "carries over from call to call" } else { "none" };
    let Ok(compiled) = &inspection.compiled else { return writeln!(out, "State\t{state}\nCompiles\tno") };
    let report = compiled.report();
    writeln!(out, "Weights\t{}", bytes(report.weight_bytes))?;
    writeln!(
        out,
        "Arena\t{}; its lower bound is {}",
        bytes(report.arena_bytes),
        bytes(report.arena_lower_bound_bytes)
    )?;
    let share =
        if inspection.has_state { format!("{} of the arena; it ", bytes(report.state_bytes)) } else { String::new() };
    writeln!(out, "State\t{share}{state}")?;
    writeln!(out, "Work\t{} MACs in {} steps", count(macs(inspection)), inspection.steps.len())?;
    writeln!(out, "Compiles\tyes")
}
