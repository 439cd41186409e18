//! Messages between processes: frames of postcard, each after its length.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn send(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let length =
        postcard::serialize_with_flavor(message, postcard::ser_flavors::Size::default()).map_err(io::Error::other)?;
    let mut stream = io::BufWriter::new(stream);
    stream.write_all(&(length as u64).to_le_bytes())?;
    postcard::to_io(message, stream).map_err(io::Error::other)?.flush()
}

pub(crate) fn receive<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    // Grown as bytes arrive, so that a damaged length allocates nothing.
    let length = u64::from_le_bytes(length);
    let mut frame = Vec::new();
    if stream.take(length).read_to_end(&mut frame)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    postcard::from_bytes(&frame).map_err(io::Error::other)
}
