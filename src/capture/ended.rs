//! How an application ended, and what it left.

use std::process::ExitStatus;

use serde::Serialize;

use crate::os;

const SHOWN_PROCESSES: usize = 4;

/// This is also `application` in `watch`'s index.
#[derive(Clone, Serialize)]
#[serde(tag = "ended", rename_all = "kebab-case")]
pub(crate) enum ApplicationExit {
    Exited {
        exit_code: u8,
    },
    /// The exit code is as a shell gives it.
    Died {
        exit_code: u8,
        cause: String,
    },
    /// By the user or by clreduce.
    Stopped,
}

impl ApplicationExit {
    pub(super) fn of(status: ExitStatus) -> ApplicationExit {
        let exit_code = os::exit_code(status);
        match status.code() {
            // A shell that ran the application passes a signal on in this way.
            Some(code @ 129..=192) => ApplicationExit::Died {
                exit_code,
                cause: format!("exit status {code}, as after signal {}", code - 128),
            },
            // On Windows an exception is a large negative code, and `return -1` a small one.
            Some(-0xFFFF..) => ApplicationExit::Exited { exit_code },
            _ => {
                ApplicationExit::Died { exit_code, cause: os::describe_exit(status).unwrap_or("it was killed".into()) }
            }
        }
    }

    pub fn code(&self) -> u8 {
        match self {
            ApplicationExit::Exited { exit_code } | ApplicationExit::Died { exit_code, .. } => *exit_code,
            ApplicationExit::Stopped => 130,
        }
    }

    /// `None` if there is nothing to remark on.
    pub fn sentence(&self) -> Option<String> {
        match self {
            ApplicationExit::Exited { exit_code: 0 } => None,
            ApplicationExit::Exited { exit_code } => Some(format!("The application exited with {exit_code}.")),
            ApplicationExit::Died { cause, .. } => Some(format!("The application died: {cause}.")),
            ApplicationExit::Stopped => Some("The application was stopped.".into()),
        }
    }
}

pub(crate) struct Ended {
    pub exit: ApplicationExit,
    pub launches: u64,
    /// Whether the layer started in any of its processes.
    pub(super) has_layer: bool,
    /// The names of its processes that still run.
    pub left_running: Vec<String>,
}

impl Ended {
    /// What may have gone unseen.
    pub fn notes(&self) -> Option<String> {
        if !self.left_running.is_empty() {
            let names = self.left_running[..self.left_running.len().min(SHOWN_PROCESSES)].join(", ");
            let more = if self.left_running.len() > SHOWN_PROCESSES { " and others" } else { "" };
            return Some(format!("the application has left {names}{more} running. No later launch of theirs is seen."));
        }
        let silence = "the layer never started. Either the application made no OpenCL call, or its loader is too old. \
            Put ocl-icd 2.3 or later first in LD_LIBRARY_PATH; on Windows, do not run as an administrator.";
        (!self.has_layer).then(|| silence.into())
    }
}
