//! How a command tells what it is doing.

use std::time::Instant;

use serde::Serialize;

use crate::oracle::Reason;

pub(crate) trait Reporter: Sync {
    fn say(&self, text: &str);

    /// What is going on now. Most of these lines are never shown.
    fn status(&self, _line: &dyn Fn() -> String) {}

    /// No application writes to the terminal any more.
    fn take_terminal(&self) {}

    /// For `-v` and `--log`.
    fn log(&self, _event: &Event) {}
}

pub(crate) struct SilentReporter;

impl Reporter for SilentReporter {
    fn say(&self, _: &str) {}
}

/// This is also a line of `--log`.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Event<'a> {
    Stage {
        name: &'a str,
        seconds: f64,
    },
    Variant {
        pass: &'a str,
        tokens: usize,
        /// `accept`, `reject` or `inconclusive`.
        decision: &'a str,
        #[serde(flatten)]
        reason: Option<&'a Reason>,
        seconds: f64,
    },
    Saved {
        tokens: usize,
    },
}

impl std::fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Event::Stage { name, seconds } => write!(f, "stage {name} took {seconds:.2} s"),
            Event::Variant { pass, tokens, decision, reason, seconds } => {
                write!(f, "{pass}: {decision} {tokens} tokens in {seconds:.3} s")?;
                reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
            }
            Event::Saved { tokens } => write!(f, "saved {tokens} tokens"),
        }
    }
}

pub(crate) fn timed<T>(reporter: &dyn Reporter, name: &str, stage: impl FnOnce() -> T) -> T {
    reporter.status(&|| format!("stage {name}"));
    let started = Instant::now();
    let result = stage();
    reporter.log(&Event::Stage { name, seconds: started.elapsed().as_secs_f64() });
    result
}
