//! Copies of this process. Windows makes none.

pub(crate) use system::*;

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    pub(crate) struct Fork(libc::pid_t);

    /// `None` in the copy, which dies with the thread that made it.
    pub(crate) fn fork() -> io::Result<Option<Fork>> {
        // SAFETY: the caller sees to it that no other thread holds a lock which the copy needs.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                // SAFETY: no memory is involved.
                unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
                Ok(None)
            }
            id => Ok(Some(Fork(id))),
        }
    }

    impl Fork {
        /// A number for `fork_status`.
        pub fn wait(self) -> Option<i32> {
            let mut status = 0;
            // SAFETY: the status lives for the length of the call.
            while unsafe { libc::waitpid(self.0, &mut status, 0) } < 0 {
                (io::Error::last_os_error().kind() == io::ErrorKind::Interrupted).then_some(())?;
            }
            Some(status)
        }
    }

    pub(crate) fn fork_status(status: i32) -> ExitStatus {
        ExitStatus::from_raw(status)
    }

    /// Exit handlers would wait for threads that the copy does not have.
    pub(crate) fn end_fork() -> ! {
        // SAFETY: no memory is involved.
        unsafe { libc::_exit(0) }
    }

    pub(crate) fn kill_fork(id: u32) {
        // SAFETY: no memory is involved.
        unsafe { libc::kill(id as libc::pid_t, libc::SIGKILL) };
    }
}

#[cfg(windows)]
mod system {
    use std::io;
    use std::process::ExitStatus;

    pub(crate) enum Fork {}

    pub(crate) fn fork() -> io::Result<Option<Fork>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    impl Fork {
        pub fn wait(self) -> Option<i32> {
            match self {}
        }
    }

    pub(crate) fn fork_status(_: i32) -> ExitStatus {
        ExitStatus::default()
    }

    pub(crate) fn end_fork() -> ! {
        std::process::exit(0)
    }

    pub(crate) fn kill_fork(_: u32) {}
}
