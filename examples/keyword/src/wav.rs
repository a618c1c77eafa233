//! Stands in for a microphone.

/// The samples of a .wav file, if it has one channel of 16 bits at `rate`.
pub fn samples(file: &[u8], rate: u32) -> Option<&[[u8; 2]]> {
    let format = chunk(file, b"fmt ")?;
    let is_mono_pcm = format.starts_with(&[1, 0, 1, 0]);
    let fits = is_mono_pcm && format.get(4..8)? == rate.to_le_bytes() && format.get(14..16)? == [16, 0];
    fits.then_some(chunk(file, b"data")?.as_chunks().0)
}

fn chunk<'a>(file: &'a [u8], name: &[u8; 4]) -> Option<&'a [u8]> {
    let mut rest = file.get(12..)?;
    loop {
        let (own_name, after_name) = rest.split_first_chunk()?;
        let (len, after_len) = after_name.split_first_chunk()?;
        let (contents, after) = after_len.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        if own_name == name {
            return Some(contents);
        }
        rest = after.get(contents.len() % 2..)?;
    }
}
