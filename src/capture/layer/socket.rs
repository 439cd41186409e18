//! A socket in a process whose descriptors are not ours.
//!
//! An application may close every descriptor, and open files of its own under the same numbers. So the layer checks
//! that the socket is still its own before it writes to it or closes it.

pub(super) use platform::Socket;

#[cfg(unix)]
mod platform {
    use std::ffi::c_int;
    use std::fs::File;
    use std::io::{self, Read, Write};
    use std::mem::ManuallyDrop;
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    use std::os::unix::net::UnixStream;
    use std::path::PathBuf;
    use std::sync::Once;
    use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};

    use super::super::system;

    /// Below the usual limit of 1,024, and above the numbers that an application expects to get.
    const HIGH: c_int = 1000;

    // There is one at a time. These are outside it for the sake of a forked child, which can take no lock.
    static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
    static INODE: AtomicU64 = AtomicU64::new(0);

    pub struct Socket(ManuallyDrop<UnixStream>);

    impl Socket {
        pub fn connect(path: PathBuf) -> io::Result<Socket> {
            static ON_FORK: Once = Once::new();
            // A helper that kept the socket open would hide its parent's end.
            ON_FORK.call_once(|| system::in_forked_child(release));
            let stream = UnixStream::connect(path)?;
            // SAFETY: the copy is a new descriptor.
            let stream = unsafe {
                match libc::fcntl(stream.as_raw_fd(), libc::F_DUPFD_CLOEXEC, HIGH) {
                    -1 => stream,
                    copy => UnixStream::from_raw_fd(copy),
                }
            };
            INODE.store(inode(stream.as_raw_fd()).ok_or(io::ErrorKind::NotConnected)?, SeqCst);
            DESCRIPTOR.store(stream.as_raw_fd(), SeqCst);
            Ok(Socket(ManuallyDrop::new(stream)))
        }

        /// Not if the application has closed it, or this is a forked child.
        pub fn is_own(&self) -> bool {
            is_own(DESCRIPTOR.load(SeqCst))
        }
    }

    impl Read for Socket {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            self.0.read(into)
        }
    }

    impl Write for Socket {
        /// If clreduce has gone, a plain write would kill the application with SIGPIPE.
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            // SAFETY: the pointer is to as many bytes as are given.
            let sent =
                unsafe { libc::send(self.0.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
            usize::try_from(sent).map_err(|_| io::Error::last_os_error())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Drop for Socket {
        fn drop(&mut self) {
            release();
        }
    }

    fn inode(descriptor: c_int) -> Option<u64> {
        // SAFETY: the descriptor is only asked about, and never closed.
        let about = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }).metadata().ok()?;
        about.file_type().is_socket().then(|| about.ino())
    }

    fn is_own(descriptor: c_int) -> bool {
        descriptor >= 0 && inode(descriptor) == Some(INODE.load(SeqCst))
    }

    extern "C" fn release() {
        let descriptor = DESCRIPTOR.swap(-1, SeqCst);
        if is_own(descriptor) {
            // SAFETY: it is still the layer's socket, and nothing uses it after this.
            unsafe { libc::close(descriptor) };
        }
    }
}

/// It is a named pipe there. Nothing closes handles by number, and there is no fork.
#[cfg(windows)]
mod platform {
    use std::fs::File;
    use std::io::{self, Read, Write};
    use std::path::PathBuf;
    use std::time::Duration;

    pub struct Socket(File);

    impl Socket {
        pub fn connect(path: PathBuf) -> io::Result<Socket> {
            const PIPE_BUSY: i32 = 231;
            loop {
                match File::options().read(true).write(true).open(&path) {
                    // Another process has just connected, and clreduce has yet to offer the pipe again.
                    Err(error) if error.raw_os_error() == Some(PIPE_BUSY) => {
                        std::thread::sleep(Duration::from_millis(5))
                    }
                    opened => return opened.map(Socket),
                }
            }
        }

        pub fn is_own(&self) -> bool {
            true
        }
    }

    impl Read for Socket {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            self.0.read(into)
        }
    }

    impl Write for Socket {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
}
