//! The connection to clreduce. Without it the layer only passes calls on.
//!
//! An application may close every descriptor, and open files of its own under the same numbers. So the layer checks
//! that the socket is still its own before it writes to it or closes it.

use std::io::{self, BufReader, BufWriter, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::socket::Socket;
use super::wire::{ADDRESS, Message, Wire, WireReply};

enum LinkState {
    New,
    Open(Socket),
    /// clreduce has gone.
    Closed,
}

fn link() -> MutexGuard<'static, LinkState> {
    static LINK: Mutex<LinkState> = Mutex::new(LinkState::New);
    let mut link = LINK.lock().unwrap_or_else(PoisonError::into_inner);
    if matches!(&*link, LinkState::New) || matches!(&*link, LinkState::Open(socket) if socket.stream().is_none()) {
        // The old one goes first, so that it cannot take the new one for its own.
        *link = LinkState::Closed;
        *link = connect().map_or(LinkState::Closed, LinkState::Open);
    }
    link
}

fn connect() -> Option<Socket> {
    let address = std::env::var(ADDRESS).ok()?;
    let (port, word) = address.split_once(' ')?;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse().ok()?)).ok()?;
    stream.set_nodelay(true).and_then(|()| stream.write_all(word.as_bytes())).ok()?;
    Socket::new(stream)
}

/// Lets clreduce know that the layer has started.
pub(super) fn open() {
    drop(link());
}

/// Waits for the reply. If there is none, nothing is wanted.
pub(super) fn tell(message: &Message) -> WireReply {
    let exchange = |stream: &TcpStream| -> io::Result<WireReply> {
        let mut writer = BufWriter::new(stream);
        message.put(&mut writer).and_then(|()| writer.flush())?;
        WireReply::get(&mut BufReader::new(stream))
    };
    let mut link = link();
    let LinkState::Open(socket) = &*link else { return WireReply::default() };
    let reply = socket.stream().and_then(|stream| exchange(stream).ok());
    if reply.is_none() && socket.stream().is_some() {
        *link = LinkState::Closed;
    }
    reply.unwrap_or_default()
}
