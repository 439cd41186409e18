//! The connection to clreduce. Without it the layer only passes calls on.

use std::io::{self, BufReader, BufWriter, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::wire::{ADDRESS, Message, Reply, Wire};

struct Link {
    /// A forked child makes a connection of its own.
    process: u32,
    stream: Option<TcpStream>,
}

fn link() -> MutexGuard<'static, Link> {
    static LINK: Mutex<Link> = Mutex::new(Link { process: 0, stream: None });
    let mut link = LINK.lock().unwrap_or_else(PoisonError::into_inner);
    if link.process != std::process::id() {
        *link = Link { process: std::process::id(), stream: connect() };
    }
    link
}

fn connect() -> Option<TcpStream> {
    let address = std::env::var(ADDRESS).ok()?;
    let (port, word) = address.split_once(' ')?;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse().ok()?)).ok()?;
    stream.set_nodelay(true).and_then(|()| stream.write_all(word.as_bytes())).ok()?;
    Some(stream)
}

/// Lets clreduce know that the layer has started.
pub(super) fn open() {
    drop(link());
}

/// Waits for the reply. If there is none, nothing is wanted.
pub(super) fn tell(message: &Message) -> Reply {
    let exchange = |stream: &TcpStream| -> io::Result<Reply> {
        let mut writer = BufWriter::new(stream);
        message.put(&mut writer).and_then(|()| writer.flush())?;
        Reply::get(&mut BufReader::new(stream))
    };
    let mut link = link();
    let reply = link.stream.as_ref().and_then(|stream| exchange(stream).ok());
    link.stream.take_if(|_| reply.is_none());
    reply.unwrap_or_default()
}
