//! A checked reader for .tflite files. Every index in a [`Model`] is in range.

mod flex;
pub mod flexbuffer;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod options;
mod slots;
mod sparse;
mod table;
mod tensor;

pub use table::Table;
pub use tensor::{Contents, Quantization, Tensor, TensorType};

use crate::error::Result;
use crate::limits;
use slots::{alias, buffer, model, opcode, operator, signature, subgraph};

pub struct Model<'a> {
    pub subgraphs: Vec<Subgraph<'a>>,
    pub signatures: Vec<Signature<'a>>,
    file_bytes: usize,
}

pub struct Subgraph<'a> {
    pub tensors: Vec<Tensor<'a>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator<'a>>,
    /// The number of its tensors, operators and operands, which is the work to walk it.
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode<'a> {
    Builtin(i32),
    Custom(&'a str),
}

pub struct Operator<'a> {
    pub opcode: Opcode<'a>,
    /// Converters raise it when the operator uses a type or an option that was added later.
    pub version: i32,
    /// `None` for an optional input that is absent.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub intermediates: Vec<usize>,
    /// Which table the options are; those of the second union count from 256.
    options_type: u16,
    options: Table<'a>,
    pub custom_options: &'a [u8],
}

pub struct Signature<'a> {
    pub name: &'a str,
    pub subgraph: usize,
    /// Names for tensors of the subgraph.
    pub inputs: Vec<(&'a str, usize)>,
    pub outputs: Vec<(&'a str, usize)>,
}

fn index(value: impl Into<i64>, count: usize, what: &str) -> Result<usize> {
    let value = value.into();
    let index = usize::try_from(value).ok().filter(|&index| index < count);
    index.ok_or_else(|| error!("the file is damaged: it refers to {what} {value}, and has {count}"))
}

/// What a tensor, an operator or a subgraph counts for, as about the fewest bytes that a file can state it in.
const ENTRY: usize = 16;

struct Reader<'a> {
    file: &'a [u8],
    buffers: Vec<&'a [u8]>,
    /// Each with its version.
    opcodes: Vec<(Opcode<'a>, i32)>,
    /// How much more may be read. Tables can be shared, so that a small file can describe a huge model.
    allowance: usize,
}

impl<'a> Model<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self> {
        ensure!(!file.is_empty(), "the file is empty");
        let is_tflite = file.get(4..8) == Some(b"TFL3");
        ensure!(is_tflite, "this is not a .tflite model: it lacks the identifier TFL3. {}", advice_for(file));
        let root = Table::root(file)?;
        let version = root.get::<u32>(model::VERSION)?;
        ensure!(version == 3, "the file has schema version {version}, and only version 3 is known");
        let data_of = |table| inline_or_after(file, table, buffer::DATA, buffer::OFFSET);
        let mut reader = Reader {
            file,
            buffers: root.tables(model::BUFFERS)?.map(data_of).collect::<Result<_>>()?,
            opcodes: Vec::new(),
            allowance: (1 << 20) + 2 * file.len(),
        };
        reader.opcodes = root.tables(model::OPCODES)?.map(|table| reader.opcode(table)).collect::<Result<_>>()?;
        let count =
            |slot| root.tables(model::SUBGRAPHS)?.map(|graph| Ok(graph.tables(slot)?.len())).sum::<Result<usize>>();
        within(count(subgraph::TENSORS)?, limits::TENSORS, "tensors")?;
        within(count(subgraph::OPERATORS)?, limits::OPERATORS, "operators")?;
        within(root.tables(model::SIGNATURES)?.len(), limits::SIGNATURES, "signatures")?;
        let subgraphs =
            root.tables(model::SUBGRAPHS)?.map(|table| reader.subgraph(table)).collect::<Result<Vec<_>>>()?;
        ensure!(!subgraphs.is_empty(), "the model has no graph");
        let signatures =
            root.tables(model::SIGNATURES)?.map(|table| reader.signature(table, &subgraphs)).collect::<Result<_>>()?;
        Ok(Self { subgraphs, signatures, file_bytes: file.len() })
    }

    /// What one compilation of it may spend.
    pub fn budget(&self) -> limits::Budget {
        limits::Budget::new(self.file_bytes, self.subgraphs.iter().map(|graph| graph.operators.len()).sum())
    }
}

/// What to do with a file that is not a model.
fn advice_for(file: &[u8]) -> &'static str {
    match file {
        _ if file.starts_with(b"version https://git-lfs") => "It is a Git LFS pointer: run `git lfs pull`",
        [b'P', b'K', ..] => "It is a zip archive: unpack the model from it",
        [0x1f, 0x8b, ..] => "It is compressed with gzip: unpack it",
        _ => "Convert the model with LiteRT's converter",
    }
}

/// Bytes in the vector at `slot`, or after the flatbuffer at the offset and size that start at `offset_slot`.
pub fn inline_or_after<'a>(file: &'a [u8], table: Table<'a>, slot: u16, offset_slot: u16) -> Result<&'a [u8]> {
    let offset = table.get::<u64>(offset_slot)? as usize;
    let size = table.get::<u64>(offset_slot + 1)? as usize;
    if offset <= 1 {
        return table.bytes(slot);
    }
    file.get(offset..).and_then(|rest| rest.get(..size)).ok_or_else(table::truncated)
}

fn within(count: usize, limit: usize, what: &str) -> Result<()> {
    ensure!(count <= limit, "the model has {count} {what}, past the limit of {limit}");
    Ok(())
}

impl<'a> Reader<'a> {
    fn take(&mut self, size: usize) -> Result<()> {
        ensure!(size <= self.allowance, "the model repeats its parts past the limit for a file of its size");
        self.allowance -= size;
        Ok(())
    }

    fn text(&mut self, table: Table<'a>, slot: u16) -> Result<&'a str> {
        let text = table.text(slot)?;
        self.take(4 + text.len()).map(|()| text)
    }

    fn opcode(&mut self, table: Table<'a>) -> Result<(Opcode<'a>, i32)> {
        const CUSTOM: i32 = 32;
        // Old converters fill only the first field, and new ones cap it at 127.
        let opcode = match table.get::<i32>(opcode::CODE)?.max(table.get::<i8>(opcode::OLD_CODE)?.into()) {
            CUSTOM => Opcode::Custom(self.text(table, opcode::CUSTOM_NAME)?),
            code => Opcode::Builtin(code),
        };
        Ok((opcode, table.get_or(opcode::VERSION, 1)?))
    }

    fn tensor(&mut self, table: Table<'a>) -> Result<Tensor<'a>> {
        let tensor = Tensor::read(table, &self.buffers)?;
        self.take(ENTRY + tensor.name.len() + tensor.shape.len() + tensor.scale_count).map(|()| tensor)
    }

    fn operands(&mut self, table: Table, slot: u16, count: usize) -> Result<Vec<Option<usize>>> {
        let values = table.vector::<i32>(slot)?;
        self.take(values.len())?;
        values.iter().map(|value| (value != -1).then(|| index(value, count, "tensor")).transpose()).collect()
    }

    fn required(&mut self, table: Table, slot: u16, count: usize) -> Result<Vec<usize>> {
        let operands = self.operands(table, slot, count)?.into_iter().collect::<Option<_>>();
        operands.ok_or_else(|| error!("the file is damaged: a tensor that must be present is absent"))
    }

    fn subgraph(&mut self, table: Table<'a>) -> Result<Subgraph<'a>> {
        let tensors = table.tables(subgraph::TENSORS)?.map(|tensor| self.tensor(tensor)).collect::<Result<Vec<_>>>()?;
        let count = tensors.len();
        let inputs = self.required(table, subgraph::INPUTS, count)?;
        let outputs = self.required(table, subgraph::OUTPUTS, count)?;
        within(inputs.len() + outputs.len(), limits::PORTS, "inputs and outputs")?;
        let operators = table.tables(subgraph::OPERATORS)?.map(|operator| self.operator(operator, count));
        let operators = operators.collect::<Result<Vec<_>>>()?;
        let operands = operators.iter().map(|operator| 1 + operator.inputs.len() + operator.outputs.len());
        let size = count + inputs.len() + outputs.len() + operands.sum::<usize>();
        self.take(ENTRY).map(|()| Subgraph { tensors, inputs, outputs, operators, size })
    }

    fn operator(&mut self, table: Table<'a>, tensors: usize) -> Result<Operator<'a>> {
        self.take(ENTRY)?;
        let (options_type, options) = match table.get::<u8>(operator::SECOND_OPTIONS_TYPE)? {
            0 => (table.get::<u8>(operator::OPTIONS_TYPE)?.into(), table.table(operator::OPTIONS)?),
            second => (256 + u16::from(second), table.table(operator::SECOND_OPTIONS)?),
        };
        let (opcode, version) = self.opcodes[index(table.get::<u32>(operator::OPCODE)?, self.opcodes.len(), "opcode")?];
        Ok(Operator {
            opcode,
            version,
            inputs: self.operands(table, operator::INPUTS, tensors)?,
            outputs: self.required(table, operator::OUTPUTS, tensors)?,
            intermediates: self.required(table, operator::INTERMEDIATES, tensors)?,
            options_type,
            options,
            custom_options: inline_or_after(
                self.file,
                table,
                operator::CUSTOM_OPTIONS,
                operator::CUSTOM_OPTIONS_OFFSET,
            )?,
        })
    }

    fn signature(&mut self, table: Table<'a>, subgraphs: &[Subgraph]) -> Result<Signature<'a>> {
        let subgraph = index(table.get::<u32>(signature::SUBGRAPH)?, subgraphs.len(), "subgraph")?;
        let mut names = |slot| {
            let entries = table.tables(slot)?;
            within(entries.len(), limits::PORTS, "names in a signature")?;
            let name = |entry: Table<'a>| {
                let name = self.text(entry, alias::NAME)?;
                let tensor = index(entry.get::<u32>(alias::TENSOR)?, subgraphs[subgraph].tensors.len(), "tensor")?;
                Ok((name, tensor))
            };
            entries.map(name).collect::<Result<Vec<_>>>()
        };
        Ok(Signature {
            name: table.text(signature::NAME)?,
            subgraph,
            inputs: names(signature::INPUTS)?,
            outputs: names(signature::OUTPUTS)?,
        })
    }
}
