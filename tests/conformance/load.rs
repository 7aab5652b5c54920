//! `load MODEL` reads a GGUF file as a plain Rust program would: every string of its metadata into
//! a `String`, and its tensors, a piece at a time, into a `Vec` that grows.
use std::fs::File;
use std::io::{BufReader, Read, Result};

fn number(file: &mut impl Read, bytes: usize) -> Result<u64> {
    let mut word = [0; 8];
    file.read_exact(&mut word[..bytes])?;
    Ok(u64::from_le_bytes(word))
}

fn string(file: &mut impl Read) -> Result<String> {
    let mut bytes = vec![0; number(file, 8)? as usize];
    file.read_exact(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Keeps the strings of a value, and passes over its numbers.
fn value(file: &mut impl Read, kind: u64, strings: &mut Vec<String>) -> Result<()> {
    match kind {
        8 => string(file).map(|text| strings.push(text)),
        9 => {
            let kind = number(file, 4)?;
            (0..number(file, 8)?).try_for_each(|_| value(file, kind, strings))
        }
        0 | 1 | 7 => number(file, 1).map(drop),
        2 | 3 => number(file, 2).map(drop),
        4..=6 => number(file, 4).map(drop),
        _ => number(file, 8).map(drop),
    }
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).expect("usage: load MODEL");
    let mut file = BufReader::new(File::open(path)?);
    file.read_exact(&mut [0; 16])?; // the magic, the version and the number of tensors
    let mut strings = Vec::new();
    for _ in 0..number(&mut file, 8)? {
        strings.push(string(&mut file)?);
        let kind = number(&mut file, 4)?;
        value(&mut file, kind, &mut strings)?;
    }
    let mut tensors = Vec::new();
    while file.by_ref().take(1 << 20).read_to_end(&mut tensors)? > 0 {}
    println!("{} strings, {} bytes", strings.len(), tensors.len());
    Ok(())
}
