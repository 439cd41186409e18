//! A socket in a process whose descriptors are not ours.

pub(super) use platform::Socket;

#[cfg(unix)]
mod platform {
    use std::ffi::c_int;
    use std::fs::File;
    use std::mem::ManuallyDrop;
    use std::net::TcpStream;
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    use std::sync::Once;
    use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};

    unsafe extern "C" {
        fn fcntl(descriptor: c_int, command: c_int, ...) -> c_int;
        fn close(descriptor: c_int) -> c_int;
        fn pthread_atfork(before: usize, in_parent: usize, in_child: extern "C" fn()) -> c_int;
    }

    const DUPLICATE_UNTIL_EXEC: c_int = 1030;
    /// Below the usual limit of 1,024, and above the numbers that an application expects to get.
    const HIGH: c_int = 1000;

    // There is one at a time. These are outside it for the sake of a forked child, which can take no lock.
    static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
    static INODE: AtomicU64 = AtomicU64::new(0);

    pub struct Socket(ManuallyDrop<TcpStream>);

    impl Socket {
        pub fn new(stream: TcpStream) -> Option<Socket> {
            static ON_FORK: Once = Once::new();
            // SAFETY: the handler makes only calls that are safe after a fork, and the copy is a new descriptor.
            let stream = unsafe {
                // A helper that kept the socket open would hide its parent's end.
                ON_FORK.call_once(|| _ = pthread_atfork(0, 0, release));
                match fcntl(stream.as_raw_fd(), DUPLICATE_UNTIL_EXEC, HIGH) {
                    -1 => stream,
                    copy => TcpStream::from_raw_fd(copy),
                }
            };
            INODE.store(inode(stream.as_raw_fd())?, SeqCst);
            DESCRIPTOR.store(stream.as_raw_fd(), SeqCst);
            Some(Socket(ManuallyDrop::new(stream)))
        }

        /// `None` if the application has closed it, or this is a forked child.
        pub fn stream(&self) -> Option<&TcpStream> {
            is_own(DESCRIPTOR.load(SeqCst)).then_some(&self.0)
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
            unsafe { close(descriptor) };
        }
    }
}

/// Nothing closes handles by number there, and there is no fork.
#[cfg(windows)]
mod platform {
    use std::net::TcpStream;

    pub struct Socket(TcpStream);

    impl Socket {
        pub fn new(stream: TcpStream) -> Option<Socket> {
            Some(Socket(stream))
        }

        pub fn stream(&self) -> Option<&TcpStream> {
            Some(&self.0)
        }
    }
}
