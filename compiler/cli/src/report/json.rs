//! `docs/command-line.md` lists the keys.

use super::{fate_name, macs};
use serde_json::{Value, json};
use tflite_aot_compiler::inspect::{Allocation, Cause, Inspection, Operator, Signature, Step, Tensor};
use tflite_aot_compiler::{Compiled, Interface, Metadata, Method, Slot, TensorMetadata};

/// In printable ASCII without `<`, so that no name can control a terminal or end a script element.
pub fn text(report: &Value) -> String {
    let mut text = String::new();
    for unit in report.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if byte != b'<' => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    text
}

pub fn of(inspection: &Inspection) -> Value {
    let compiled = inspection.compiled.as_ref().ok();
    let costs = compiled.map(Compiled::report);
    let signature = |(index, own): (usize, &Signature)| {
        signature(inspection, own, compiled.map(|compiled| &compiled.api().methods[index]))
    };
    let mut report = json!({
        "compiles": compiled.is_some(),
        "error": inspection.compiled.as_ref().err().map(|error| error.explain(Interface::CommandLine)),
        "has_state": inspection.has_state,
        "state_suggestions": inspection.state_suggestions,
        "arena_bytes": costs.as_ref().map(|costs| costs.arena_bytes),
        "arena_lower_bound_bytes": costs.as_ref().map(|costs| costs.arena_lower_bound_bytes),
        "state_bytes": costs.as_ref().map(|costs| costs.state_bytes),
        "weight_bytes": costs.as_ref().map(|costs| costs.weight_bytes),
        "macs": macs(inspection),
    });
    let Metadata { name, description, version, author, license, .. } = &inspection.metadata;
    report["metadata"] =
        json!({ "name": name, "description": description, "version": version, "author": author, "license": license });
    report["signatures"] = inspection.signatures.iter().enumerate().map(signature).collect();
    report["causes"] = inspection.causes.iter().map(cause).collect();
    report["tensors"] = inspection.tensors.iter().map(tensor).collect();
    report["operators"] = inspection.operators.iter().map(operator).collect();
    report["steps"] = inspection.steps.iter().map(step).collect();
    report["allocations"] = inspection.allocations.iter().map(allocation).collect();
    report
}

fn signature(inspection: &Inspection, signature: &Signature, method: Option<&Method>) -> Value {
    let ports = |ports: &[(String, usize)], state: &[usize], slots: Option<&Vec<Slot>>| {
        let mut slots = slots.into_iter().flatten();
        Value::from_iter(ports.iter().enumerate().map(|(position, (name, id))| {
            let is_state = state.contains(&position);
            let mut port = tensor(&inspection.tensors[*id]);
            port["name"] = json!(name);
            port["tensor"] = json!(id);
            port["metadata"] = json!(inspection.metadata.of(inspection.tensors[*id].place).map(tensor_metadata));
            port["is_state"] = json!(is_state);
            port["field"] = json!(if is_state { None } else { slots.next().map(|slot| &slot.field) });
            port
        }))
    };
    json!({
        "name": signature.name,
        "method": method.map(|method| &method.name),
        "can_fail": method.map(|method| method.can_fail),
        "inputs": ports(&signature.inputs, &signature.state_inputs, method.map(|method| &method.inputs)),
        "outputs": ports(&signature.outputs, &signature.state_outputs, method.map(|method| &method.outputs)),
    })
}

fn tensor_metadata(metadata: &TensorMetadata) -> Value {
    let (mean, deviation) = metadata.normalization.clone().unzip();
    let (sample_rate, channels) = metadata.audio.unzip();
    json!({
        "description": metadata.description,
        "labels": metadata.labels,
        "mean": mean,
        "deviation": deviation,
        "sample_rate": sample_rate,
        "channels": channels,
    })
}

fn tensor(tensor: &Tensor) -> Value {
    let (subgraph, index) = tensor.place;
    json!({
        "subgraph": subgraph,
        "index": index,
        "name": tensor.name,
        "type": tensor.dtype,
        "declared_shape": tensor.declared,
        "shape": tensor.shape,
        "quantization": tensor.quantization.map(|(scale, zero)| json!({ "scale": scale, "zero_point": zero })),
        "causes": tensor.causes,
        "bound": tensor.bound.as_ref().map(|bound| json!({ "axis": bound.axis, "capacity": bound.capacity, "cause": bound.cause })),
    })
}

fn cause(cause: &Cause) -> Value {
    json!({ "reason": cause.reason, "fix": cause.fix, "blocks": cause.blocks, "operator": cause.operator })
}

fn operator(operator: &Operator) -> Value {
    let (subgraph, index) = operator.place;
    json!({
        "subgraph": subgraph,
        "index": index,
        "name": operator.name,
        "inputs": operator.inputs,
        "outputs": operator.outputs,
        "macs": operator.macs,
        "fate": fate_name(operator.fate),
        "steps": operator.steps,
    })
}

fn step(step: &Step) -> Value {
    json!({
        "operators": step.operators,
        "reads": step.reads,
        "dims": step.dims,
        "runs": step.runs,
        "macs": step.macs,
        "weight_bytes": step.weight_bytes,
        "touched_bytes": step.touched_bytes,
        "live_bytes": step.live_bytes,
    })
}

fn allocation(allocation: &Allocation) -> Value {
    json!({ "offset": allocation.offset, "bytes": allocation.bytes, "first": allocation.first, "last": allocation.last })
}
