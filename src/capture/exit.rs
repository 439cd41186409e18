//! How an application ended.

use std::process::ExitStatus;

use serde::Serialize;

use crate::os;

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

    /// Whether it has exited or aborted, which a driver seldom does for it.
    pub(super) fn is_own_doing(&self) -> bool {
        const ABORTED: u8 = 134;
        matches!(self, ApplicationExit::Exited { .. }) || self.code() == ABORTED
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
