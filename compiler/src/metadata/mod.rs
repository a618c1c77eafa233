//! What a model's author says about it: descriptions, labels, and how to prepare its inputs.
//!
//! None of it changes the computation, so what is damaged is left out, and is no error.

mod archive;

use crate::error::Result;
use crate::tflite::{Model, Table, inline_or_after};
use std::collections::HashMap;

/// Every label is a literal in the generated code.
const MOST_LABELS: usize = 1 << 16;
const MOST_CHANNELS: usize = 64;

/// Texts are as the file has them, and empty if it has none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Metadata {
    pub name: String,
    pub description: String,
    pub version: String,
    pub author: String,
    pub license: String,
    /// By subgraph and position there.
    tensors: HashMap<(usize, usize), TensorMetadata>,
}

/// The metadata of an input or an output.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TensorMetadata {
    /// What it holds.
    pub description: String,
    /// The names of its classes: for the positions along its last axis, or else for its values.
    pub labels: Vec<String>,
    /// The mean and the deviation of each channel, or one for all. The model takes `(pixel - mean) / deviation`.
    pub normalization: Option<(Vec<f32>, Vec<f32>)>,
    /// For sound: its samples in a second, and its channels.
    pub audio: Option<(u32, u32)>,
}

// The slots of the schemas' tables. A union's type is in the slot before its value.
const MODEL_BUFFERS: u16 = 4;
const MODEL_METADATA: u16 = 6;
const SUBGRAPHS: u16 = 3;
const INPUTS: u16 = 2;
const OUTPUTS: u16 = 3;
const DESCRIPTION: u16 = 1;
const CONTENT: u16 = 3;
const PROCESS_UNITS: u16 = 4;
const FILES: u16 = 6;
const FILE_TYPE: u16 = 2;
// Members of unions and enums.
const AUDIO_PROPERTIES: u8 = 4;
const NORMALIZATION: u8 = 1;
const AXIS_OR_VALUE_LABELS: [u8; 2] = [2, 3];

impl Metadata {
    pub(crate) fn read(file: &[u8], model: &Model) -> Self {
        let files = archive::files(file).into_iter().flatten().collect();
        Reader { files, allowance: (1 << 16) + 2 * file.len() }.model(file, model).unwrap_or_default()
    }

    /// For a tensor of the file, by its subgraph and its position there.
    pub fn of(&self, place: (usize, usize)) -> Option<&TensorMetadata> {
        self.tensors.get(&place)
    }

    /// For each input of a signature, and then each output, by the name that it has there.
    pub(crate) fn by_name<'a>(
        &'a self,
        model: &'a Model,
        signature: &str,
    ) -> [HashMap<&'a str, &'a TensorMetadata>; 2] {
        let signature = model.signatures.iter().find(|own| own.name == signature);
        let subgraph = signature.map_or(0, |signature| signature.subgraph);
        let graph = &model.subgraphs[subgraph];
        let named = |tensors: &[usize], aliases: Option<&Vec<(&'a str, usize)>>| {
            let own_names = tensors.iter().map(|&index| (graph.tensors[index].name, index));
            // Of two with one name, the first in the list stays, unless an alias has that name.
            let indices = HashMap::<_, _>::from_iter(own_names.rev().chain(aliases.into_iter().flatten().copied()));
            indices.into_iter().filter_map(|(name, index)| Some((name, self.of((subgraph, index))?))).collect()
        };
        [
            named(&graph.inputs, signature.map(|own| &own.inputs)),
            named(&graph.outputs, signature.map(|own| &own.outputs)),
        ]
    }
}

struct Reader<'a> {
    files: HashMap<&'a [u8], &'a [u8]>,
    /// How much more may be read. Tables and files can be shared, so that a small file can describe a great deal.
    allowance: usize,
}

impl Reader<'_> {
    fn take(&mut self, size: usize) -> Result<()> {
        self.allowance = self.allowance.checked_sub(size).ok_or_else(|| error!("the metadata repeats itself"))?;
        Ok(())
    }

    fn model(&mut self, file: &[u8], model: &Model) -> Result<Metadata> {
        let root = Table::root(file)?;
        let entry =
            root.tables(MODEL_METADATA)?.find(|entry| entry.bytes(0).is_ok_and(|name| name == b"TFLITE_METADATA"));
        let Some(entry) = entry else { return Ok(Metadata::default()) };
        let buffer = root.tables(MODEL_BUFFERS)?.nth(entry.get::<u32>(1)? as usize).unwrap_or_default();
        let root = Table::root(inline_or_after(file, buffer, 0, 1)?)?;
        let mut tensors = HashMap::new();
        for (subgraph, (table, graph)) in root.tables(SUBGRAPHS)?.zip(&model.subgraphs).enumerate() {
            for (slot, indices) in [(INPUTS, &graph.inputs), (OUTPUTS, &graph.outputs)] {
                // They go by position, so a list of another length is about another model.
                let tables = Some(table.tables(slot)?).filter(|tables| tables.len() == indices.len());
                for (table, &index) in tables.into_iter().flatten().zip(indices) {
                    tensors.extend(self.tensor(table).ok().map(|tensor| ((subgraph, index), tensor)));
                }
            }
        }
        let [name, description, version, author, license] =
            [0, 1, 2, 4, 5].map(|slot| root.text(slot).unwrap_or_default().to_owned());
        Ok(Metadata { name, description, version, author, license, tensors })
    }

    fn tensor(&mut self, table: Table) -> Result<TensorMetadata> {
        let description = table.text(DESCRIPTION)?;
        self.take(description.len() + table.tables(PROCESS_UNITS)?.len() + table.tables(FILES)?.len())?;
        let is_normalization = |unit: &Table| unit.get::<u8>(0).is_ok_and(|kind| kind == NORMALIZATION);
        let has_labels =
            |file: &Table| file.get::<u8>(FILE_TYPE).is_ok_and(|kind| AXIS_OR_VALUE_LABELS.contains(&kind));
        // Further files of labels are translations.
        let labels = table.tables(FILES)?.find(has_labels).map(|file| self.labels(file.text(0)?)).transpose()?;
        Ok(TensorMetadata {
            description: description.to_owned(),
            labels: labels.unwrap_or_default(),
            normalization: table.tables(PROCESS_UNITS)?.find(is_normalization).and_then(normalization),
            audio: audio(table.table(CONTENT)?)?,
        })
    }

    fn labels(&mut self, name: &str) -> Result<Vec<String>> {
        let contents = self.files.get(name.as_bytes()).copied().unwrap_or_default();
        self.take(contents.len())?;
        let labels = labels(&String::from_utf8_lossy(contents));
        Ok(if labels.len() > MOST_LABELS { Vec::new() } else { labels })
    }
}

/// The labels in a text that has one on each line.
pub fn labels(text: &str) -> Vec<String> {
    let lines = text.trim_start_matches('\u{feff}').trim_end().lines();
    lines.take(MOST_LABELS + 1).map(|line| line.trim().to_owned()).collect()
}

fn normalization(unit: Table) -> Option<(Vec<f32>, Vec<f32>)> {
    let numbers = |slot| {
        let numbers = unit.table(1).and_then(|options| options.vector::<f32>(slot)).ok()?;
        let is_sound = (1..=MOST_CHANNELS).contains(&numbers.len()) && numbers.iter().all(f32::is_finite);
        is_sound.then(|| Vec::from_iter(numbers.iter()))
    };
    numbers(0).zip(numbers(1).filter(|deviations| !deviations.contains(&0.0)))
}

fn audio(content: Table) -> Result<Option<(u32, u32)>> {
    if content.get::<u8>(0)? != AUDIO_PROPERTIES {
        return Ok(None);
    }
    let properties = content.table(1)?;
    let (rate, channels) = (properties.get::<u32>(0)?, properties.get::<u32>(1)?);
    Ok((rate > 0).then_some((rate, channels.max(1))))
}
