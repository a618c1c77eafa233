//! numpy's .npy and .npz files.

use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, NpyHeader, Order};
use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek, Write};
use std::path::Path;
use tflite_aot_compiler::{DType, Slot, printable, write_files};
use zip::write::SimpleFileOptions;

/// Little-endian elements in row-major order.
pub struct Array {
    pub name: String,
    /// numpy's code without the byte order, such as `f4`.
    pub code: String,
    pub dims: Vec<usize>,
    pub data: Vec<u8>,
}

impl Array {
    /// The type and the shape that numpy has for `calls` values of a slot.
    pub fn like(slot: &Slot, calls: Option<usize>, data: Vec<u8>) -> Self {
        let code = match slot.dtype {
            _ if slot.complex => "c8".to_owned(),
            DType::Bool => "b1".to_owned(),
            dtype => format!("{}{}", &dtype.to_string()[..1], dtype.size()),
        };
        let mut dims = Vec::from_iter(calls);
        dims.extend(&slot.dims);
        if slot.complex {
            // The axis of the two parts.
            dims.pop();
        }
        Self { name: slot.name.clone(), code, dims, data }
    }

    /// As numpy would say it: `float32[1, 4]`.
    pub fn signature(&self) -> String {
        let bits = self.code[1..].parse::<usize>().unwrap_or(0).saturating_mul(8);
        let name = match &self.code[..1] {
            "f" => format!("float{bits}"),
            "i" => format!("int{bits}"),
            "u" => format!("uint{bits}"),
            "c" => format!("complex{bits}"),
            "b" => "bool".to_owned(),
            _ => self.code.clone(),
        };
        format!("{name}{:?}", self.dims)
    }

    fn read(name: &str, mut reader: impl Read) -> Result<Self> {
        let header = NpyHeader::from_reader(&mut reader)?;
        let npyz::DType::Plain(kind) = header.dtype() else { bail!("it is a structured array") };
        let size = kind.num_bytes().filter(|&size| size > 0).context("it holds Python objects")?;
        let dims = Vec::from_iter(header.shape().iter().map(|&dim| dim as usize));
        let bytes = dims.iter().fold(size, |bytes, &dim| bytes.saturating_mul(dim));
        let mut data = Vec::new();
        ensure!(reader.take(bytes as u64).read_to_end(&mut data)? == bytes, "it is truncated");
        let code = kind.to_string()[1..].to_owned();
        if kind.endianness() == Endianness::Big {
            let number_size = if code.starts_with('c') { size / 2 } else { size };
            data.chunks_mut(number_size).for_each(<[u8]>::reverse);
        }
        if code == "b1" {
            // numpy takes any byte but zero for true, and in Rust only 1 is valid.
            data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        if header.order() == Order::Fortran {
            data = to_row_major(&data, size, &dims, header.strides());
        }
        Ok(Self { name: name.to_owned(), code, dims, data })
    }

    fn write(&self, writer: &mut impl Write) -> Result<()> {
        let shape = String::from_iter(self.dims.iter().map(|dim| format!("{dim}, ")));
        let header = format!("{{'descr': '<{}', 'fortran_order': False, 'shape': ({shape})}}", self.code);
        // The magic string, the version and the header's length take ten bytes, and the data starts at a multiple of 64.
        let len = (header.len() + 11).next_multiple_of(64) - 10;
        writer.write_all(b"\x93NUMPY\x01\x00")?;
        writer.write_all(&(len as u16).to_le_bytes())?;
        writeln!(writer, "{header:0$}", len - 1)?;
        Ok(writer.write_all(&self.data)?)
    }
}

/// Reorders elements of `size` bytes that lie `strides` elements apart along each axis.
fn to_row_major(data: &[u8], size: usize, dims: &[usize], strides: &[u64]) -> Vec<u8> {
    let mut reordered = Vec::with_capacity(data.len());
    for index in 0..data.len() / size {
        let mut source = 0;
        let mut outer_index = index;
        for (&dim, &stride) in dims.iter().zip(strides).rev() {
            source += outer_index % dim * stride as usize;
            outer_index /= dim;
        }
        reordered.extend_from_slice(&data[source * size..][..size]);
    }
    reordered
}

pub fn read(path: &Path) -> Result<Vec<Array>> {
    let read = || {
        let mut file = BufReader::new(File::open(path)?);
        let mut magic = [0; 2];
        file.read_exact(&mut magic).context("it is empty")?;
        file.rewind()?;
        if magic != *b"PK" {
            return Ok(vec![Array::read("arr_0", file).context("it is neither an .npy nor an .npz file")?]);
        }
        let mut archive = zip::ZipArchive::new(file)?;
        let len = archive.len();
        let entry = |index| {
            let entry = archive.by_index(index)?;
            let name = entry.name()?.trim_end_matches(".npy").to_owned();
            Array::read(&name, entry).with_context(|| format!("array `{}`", printable(&name)))
        };
        (0..len).map(entry).collect::<Result<_>>()
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Names for the arrays of one file. One that is empty or repeats gets its position.
pub fn keys<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let key = |(index, name): (usize, &String)| {
        let mut key = if name.is_empty() { format!("arr_{index}") } else { name.clone() };
        while !taken.insert(key.clone()) {
            key = format!("{key}_{index}");
        }
        key
    };
    names.enumerate().map(key).collect()
}

/// Writes an .npz file, all of it or none.
pub fn write(path: &Path, arrays: &[Array]) -> Result<()> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (key, array) in keys(arrays.iter().map(|array| &array.name)).iter().zip(arrays) {
        let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(format!("{key}.npy"), options.large_file(array.data.len() > 1 << 31))?;
        array.write(&mut archive)?;
    }
    Ok(write_files("".as_ref(), &[(path.to_owned(), archive.finish()?.into_inner())])?)
}

pub fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    Vec::from_iter(names.map(|name| format!("`{}`", printable(name)))).join(", ")
}

/// The array for each slot, by name or else by position. `role` is `input` or `output`.
pub fn matched<'a>(role: &str, slots: &[Slot], arrays: &'a [Array]) -> Result<Vec<&'a Array>> {
    let names = || slots.iter().map(|slot| &slot.name);
    let named = |name: &str| arrays.iter().find(|array| array.name == name);
    let find =
        |(index, key): (usize, &String)| named(key).or(named(&slots[index].field)).or(named(&format!("arr_{index}")));
    let one_for_each_slot = keys(names()).iter().enumerate().map(find).collect();
    match (one_for_each_slot, arrays) {
        (Some(arrays), _) => Ok(arrays),
        (None, [only]) if slots.len() == 1 => Ok(vec![only]),
        _ => bail!(
            "the model's {role}s are {}, and the arrays are {}. Name the arrays alike, or pass them to numpy.savez in order",
            listed(names()),
            listed(arrays.iter().map(|array| &array.name))
        ),
    }
}

/// As [`matched`], where each array must hold `calls` values of its slot's type and shape.
pub fn fitted<'a>(role: &str, slots: &[Slot], arrays: &'a [Array], calls: Option<usize>) -> Result<Vec<&'a Array>> {
    let arrays = matched(role, slots, arrays)?;
    for (slot, array) in slots.iter().zip(&arrays) {
        let like = Array::like(slot, calls, Vec::new());
        let expected = like.signature();
        let found = array.signature();
        let is_sequence = calls.is_none() && array.dims.get(1..) == Some(&like.dims);
        let hint = if is_sequence { ". If its first axis counts calls, pass --sequence" } else { "" };
        ensure!(
            expected == found,
            "{role} `{}` must be {expected}, and the array is {found}{hint}",
            printable(&slot.name)
        );
    }
    Ok(arrays)
}
