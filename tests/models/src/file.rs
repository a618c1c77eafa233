//! Graphs as the bytes of a .tflite file.

use crate::table::Value::{self, Child, Children, Number};
use crate::table::{Table, encode};
use crate::{Field, Graph, Id, Operator, Tensor};

/// The choices that writers of the format make differently.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// Stores the weights after the flatbuffer, this many bytes past an aligned address.
    pub weights_after: Option<usize>,
    /// Leaves out the one-byte opcode field.
    pub no_old_opcode: bool,
    /// Leaves out the four-byte opcode field.
    pub no_new_opcode: bool,
}

/// The first graph is the main one, and operators refer to the others by position.
pub fn write(graphs: &[Graph], layout: Layout) -> Vec<u8> {
    let model = |weights_start: usize| Writer { layout, weights_start, ..Writer::default() }.model(graphs);
    let Some(gap) = layout.weights_after else { return model(0).0 };
    // Offsets have a fixed width, so a first pass finds where the flatbuffer ends.
    let start = model(2).0.len().next_multiple_of(16) + gap;
    let (mut file, weights) = model(start);
    file.resize(start, 0);
    [file, weights].concat()
}

#[derive(Default)]
struct Writer<'a> {
    layout: Layout,
    weights_start: usize,
    weights: Vec<u8>,
    /// Equal constants share a buffer, as converters make them.
    known: std::collections::BTreeMap<&'a [u8], u64>,
    buffers: Vec<Table>,
    opcodes: Vec<Table>,
}

fn ints(values: &[usize]) -> Value {
    Value::vector(&Vec::from_iter(values.iter().map(|&value| value as i32)))
}

fn names(graph: &Graph, ids: &[Id]) -> Value {
    let entry = |&id: &Id| [(0, Value::text(&graph.tensors[id].name)), (1, Number(id as u64))].into();
    Children(ids.iter().map(entry).collect())
}

impl<'a> Writer<'a> {
    fn buffer(&mut self, data: &'a [u8]) -> Value {
        Number(*self.known.entry(data).or_insert_with(|| {
            let offset = self.weights_start + self.weights.len();
            self.buffers.push(if self.layout.weights_after.is_none() || data.is_empty() {
                [(0, Value::vector(data))].into()
            } else {
                self.weights.extend(data);
                [(1, Number(offset as u64)), (2, Number(data.len() as u64))].into()
            });
            self.buffers.len() as u64 - 1
        }))
    }

    fn tensor(&mut self, tensor: &'a Tensor) -> Table {
        let dim = |(axis, &dim): (usize, &usize)| if tensor.open_axes.contains(&axis) { -1 } else { dim as i32 };
        let mut quantization = Table::from([
            (2, Value::vector(&tensor.scales)),
            (3, Value::vector(&vec![tensor.zero_point; tensor.scales.len()])),
            (6, Number(tensor.quantized_axis as u64)),
        ]);
        if let Some((size, scales)) = tensor.blocks {
            let no_zero_points = Number(u64::MAX);
            let details = Table::from([(0, Number(scales as u64)), (1, no_zero_points), (2, Number(size as u64))]);
            quantization.extend([(4, Number(2)), (5, Child(details))]);
        }
        Table::from([
            (0, ints(&tensor.shape)),
            (1, Number(tensor.kind as u64)),
            (2, self.buffer(&tensor.data)),
            (3, Value::text(&tensor.name)),
            (4, Child(quantization)),
            (5, Number(tensor.is_variable.into())),
            (7, Value::vector(&Vec::from_iter(tensor.shape.iter().enumerate().map(dim)))),
            (8, Number(1)),
        ])
    }

    fn operator(&mut self, operator: &Operator) -> Table {
        let (code, mut opcode) = (operator.builtin.code as u64, Table::new());
        let mut table = Table::from([(1, ints(&operator.inputs)), (2, ints(&operator.outputs))]);
        opcode.extend((!self.layout.no_old_opcode).then_some((0, Number(code.min(127)))));
        opcode.extend((!self.layout.no_new_opcode).then_some((3, Number(code))));
        opcode.extend((operator.version != 1).then_some((2, Number(operator.version.into()))));
        if let Some((name, options)) = &operator.custom {
            opcode.insert(1, Value::text(name));
            table.insert(5, Value::vector(options));
        }
        if operator.builtin.options != 0 {
            let fields = operator.options.iter().map(|field| match field {
                Field::Byte(value) => Number((*value).into()),
                Field::Int(value) => Number(*value as u64),
                Field::Float(value) => Number(value.to_bits().into()),
                Field::Text(text) => Value::text(text),
            });
            table.extend([(3, Number(operator.builtin.options.into())), (4, Child((0..).zip(fields).collect()))]);
        }
        let index = self.opcodes.iter().position(|known| *known == opcode).unwrap_or(self.opcodes.len());
        self.opcodes.extend((index == self.opcodes.len()).then_some(opcode));
        table.insert(0, Number(index as u64));
        table
    }

    fn graph(&mut self, graph: &'a Graph) -> Table {
        Table::from([
            (0, Children(graph.tensors.iter().map(|tensor| self.tensor(tensor)).collect())),
            (1, ints(&graph.inputs)),
            (2, ints(&graph.outputs)),
            (3, Children(graph.operators.iter().map(|operator| self.operator(operator)).collect())),
        ])
    }

    /// The flatbuffer, and the weights that follow it.
    fn model(mut self, graphs: &'a [Graph]) -> (Vec<u8>, Vec<u8>) {
        self.buffer(&[]);
        let subgraphs = graphs.iter().map(|graph| self.graph(graph)).collect();
        let signatures = (0..).zip(graphs).filter_map(|(index, graph)| {
            let name = Value::text(graph.signature.as_ref()?);
            let (inputs, outputs) = (names(graph, &graph.inputs), names(graph, &graph.outputs));
            Some([(0, inputs), (1, outputs), (2, name), (4, Number(index))].into())
        });
        let lists = [(1, self.opcodes), (2, subgraphs), (4, self.buffers), (7, signatures.collect())];
        let lists = lists.map(|(slot, tables)| (slot, Children(tables)));
        (encode(&lists.into_iter().chain([(0, Number(3))]).collect()), self.weights)
    }
}
