//! The zip archive that may follow a model. LiteRT's tools store its files without compression.

const END_MARK: &[u8] = b"PK\x05\x06";
const ENTRY_MARK: &[u8] = b"PK\x01\x02";
/// The last record, with its longest comment.
const MOST_END_BYTES: usize = 22 + 0xffff;

fn number<const BYTES: usize>(record: &[u8], at: usize) -> Option<usize> {
    Some(
        record.get(at..)?.first_chunk::<BYTES>()?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)),
    )
}

/// The names and the contents of its files, less those that are compressed or damaged.
pub fn files(model: &[u8]) -> Option<impl Iterator<Item = (&[u8], &[u8])>> {
    let tail = model.len().saturating_sub(MOST_END_BYTES);
    let end = tail + model[tail..].windows(END_MARK.len()).rposition(|bytes| bytes == END_MARK)?;
    let directory = end.checked_sub(number::<4>(model, end + 12)?)?;
    // Offsets count from the start of the model, or from that of the archive.
    let archive = &model[directory.checked_sub(number::<4>(model, end + 16)?)?..];
    let next = |entry: &&[u8]| {
        let len = 46 + number::<2>(entry, 28)? + number::<2>(entry, 30)? + number::<2>(entry, 32)?;
        model[end - entry.len()..end].get(len..)
    };
    let file = move |entry| {
        (number::<2>(entry, 10)? == 0).then_some(())?;
        let header = archive.get(number::<4>(entry, 42)?..)?;
        let contents = header.get(30 + number::<2>(header, 26)? + number::<2>(header, 28)?..)?;
        Some((entry.get(46..46 + number::<2>(entry, 28)?)?, contents.get(..number::<4>(entry, 20)?)?))
    };
    let entries = Vec::from_iter(std::iter::successors(Some(&model[directory..end]), next));
    Some(entries.into_iter().take_while(|entry| entry.starts_with(ENTRY_MARK)).filter_map(file))
}
