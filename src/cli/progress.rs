//! Standard error: one live line on a terminal, and plain lines elsewhere.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::flags::LoggingFlags;
use super::log::Log;
use crate::events::{Event, Reporter};

/// Often enough to show life in a log, and seldom enough not to fill it.
const PLAIN_INTERVAL: Duration = Duration::from_secs(5);

/// A kernel's or a driver's text must not be able to command the terminal.
pub(super) fn harmless(text: &str) -> String {
    text.chars()
        .map(
            |c| {
                if c.is_control() && !matches!(c, '\n' | '\t') { c.escape_default().to_string() } else { c.to_string() }
            },
        )
        .collect()
}

pub(super) fn diagnose(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", harmless(text));
}

pub(super) struct Progress {
    bar: OnceLock<ProgressBar>,
    started: Instant,
    last_line: Mutex<Instant>,
    is_verbose: bool,
    log: Option<Log>,
}

impl Progress {
    pub fn plain() -> Progress {
        Progress {
            bar: OnceLock::new(),
            started: Instant::now(),
            last_line: Mutex::new(Instant::now()),
            is_verbose: false,
            log: None,
        }
    }

    pub fn live() -> Progress {
        let progress = Progress::plain();
        progress.take_terminal();
        progress
    }

    /// Takes the live line away.
    pub fn finish(&self) {
        self.bar.get().into_iter().for_each(ProgressBar::finish_and_clear);
    }

    pub fn logging(mut self, LoggingFlags { verbose, log }: &LoggingFlags) -> anyhow::Result<Progress> {
        self.is_verbose = *verbose;
        self.log = log.as_deref().map(Log::create).transpose()?;
        Ok(self)
    }
}

impl Reporter for Progress {
    fn say(&self, text: &str) {
        match self.bar.get() {
            Some(bar) => bar.suspend(|| diagnose(text)),
            None => diagnose(text),
        }
    }

    fn log(&self, event: &Event) {
        if self.is_verbose {
            self.say(&event.to_string());
        }
        if let Some(log) = &self.log {
            log.write(event);
        }
    }

    fn take_terminal(&self) {
        if std::io::stderr().is_terminal() {
            let style =
                ProgressStyle::with_template("{spinner:.cyan} {wide_msg} {elapsed}").expect("the template is valid");
            let bar = self
                .bar
                .get_or_init(|| ProgressBar::new_spinner().with_style(style).with_message("running the kernel"));
            bar.enable_steady_tick(Duration::from_millis(120));
        }
    }

    fn status(&self, line: &dyn Fn() -> String) {
        let mut last_line = self.last_line.lock().unwrap();
        if let Some(bar) = self.bar.get() {
            bar.set_message(line());
        } else if last_line.elapsed() > PLAIN_INTERVAL {
            *last_line = Instant::now();
            diagnose(&format!("{:4.0} s: {}", self.started.elapsed().as_secs_f64(), line()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}
