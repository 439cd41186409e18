//! What identifies a failure, so that a reduction does not slip from one bug to another.

use std::fmt;

use regex::{Regex, regex};
use serde::{Deserialize, Serialize};

use crate::worker::{Fate, Outcome, Phase, error_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Oracle {
    /// A side gives a result that the kernel cannot have
    Mismatch,
    /// A side's process dies
    Crash,
    /// A side does not finish a kernel that ends
    Hang,
    /// A side takes ten times as long to compile as the other
    SlowCompile,
    /// A side rejects the source, and the other builds it
    BuildError,
    /// A call fails on one side only
    Error,
}

impl Oracle {
    /// Whether asking for this oracle asks for `found`. From outside, a slow compile looks like a hang.
    pub fn covers(self, found: Oracle) -> bool {
        self == found || (self, found) == (Oracle::Hang, Oracle::SlowCompile)
    }
}

impl fmt::Display for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["mismatch", "crash", "hang", "slow-compile", "build-error", "error"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Which {
    Tested,
    Reference,
}

impl Which {
    pub const BOTH: [Which; 2] = [Which::Tested, Which::Reference];

    pub fn other(self) -> Which {
        if self == Which::Tested { Which::Reference } else { Which::Tested }
    }
}

impl fmt::Display for Which {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Which::Tested { "tested" } else { "reference" })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub oracle: Oracle,
    pub side: Which,
    pub phase: Phase,
    /// The signal, or the call and its error.
    pub cause: String,
    /// The assertion or the compiler's first error, less what varies.
    pub message: Option<String>,
    /// The top of the stack, as library+offset.
    pub frames: Vec<String>,
    /// Whether it comes before any kernel code runs, so that no fault of the kernel's can be its cause.
    #[serde(default, rename = "in_compiler")]
    pub is_in_compiler: bool,
}

const KERNEL_CODE: &str = "kernel code";
const PINNED_FRAMES: usize = 2;

impl Signature {
    pub fn mismatch() -> Signature {
        Signature {
            oracle: Oracle::Mismatch,
            side: Which::Tested,
            phase: Phase::Launch,
            cause: String::new(),
            message: None,
            frames: Vec::new(),
            is_in_compiler: false,
        }
    }

    /// `None` if the outcome is no failure of the driver's.
    pub fn of(side: Which, outcome: &Outcome) -> Option<Signature> {
        let (oracle, cause, message, frames) = match &outcome.fate {
            Fate::Finished(_) | Fate::Exhausted | Fate::Killed | Fate::Starved => return None,
            // A compiler that sleeps is stuck, not slow.
            Fate::TimedOut if outcome.is_compiling && outcome.compile_cpu * 20 > outcome.build_time => {
                (Oracle::SlowCompile, String::new(), None, Vec::new())
            }
            Fate::TimedOut => (Oracle::Hang, String::new(), None, Vec::new()),
            Fate::Rejected => (Oracle::BuildError, String::new(), first_error(&outcome.build_log), Vec::new()),
            // This is how PoCL marks an event as failed; it has nothing to do with finding a device.
            Fate::Failed { call, code: -1 } if outcome.phase == Phase::Launch => {
                (Oracle::Error, format!("{call} returned -1"), None, Vec::new())
            }
            Fate::Failed { call, code } => {
                (Oracle::Error, format!("{call} returned {}", error_name(*code)), None, Vec::new())
            }
            Fate::Crashed { signal, frames } => {
                (Oracle::Crash, signal.clone(), last_words(&outcome.diagnostics), top_frames(frames, outcome.phase))
            }
        };
        Some(Signature {
            oracle,
            side,
            phase: outcome.phase,
            cause,
            message,
            frames,
            is_in_compiler: is_in_compiler(outcome),
        })
    }

    /// With `pinned`, the user's pattern stands in for the message and the frames.
    pub fn recurs_in(&self, outcome: &Outcome, pinned: Option<&Regex>) -> bool {
        Signature::of(self.side, outcome).is_some_and(|new| {
            let is_same_place = match pinned {
                Some(pattern) => new.is_described_by(pattern, outcome),
                // A saved message may still have its folders.
                None => match &self.message {
                    Some(message) => new.message == Some(without_folders(message)),
                    None => new.message.is_none() && new.frames == self.frames,
                },
            };
            (new.oracle, new.phase, &new.cause) == (self.oracle, self.phase, &self.cause) && is_same_place
        })
    }

    pub fn is_described_by(&self, pattern: &Regex, outcome: &Outcome) -> bool {
        [&outcome.build_log, &outcome.diagnostics, &self.to_string()].iter().any(|text| pattern.is_match(text))
    }

    /// Whether it counts only if the other side finishes.
    pub fn needs_witness(&self) -> bool {
        self.oracle != Oracle::Crash && (Phase::Build..=Phase::Read).contains(&self.phase)
    }
}

/// PoCL compiles during the launch. An assertion alone does not show that, since a stray store can trip one.
fn is_in_compiler(outcome: &Outcome) -> bool {
    let is_compiler =
        |frame: &String| regex!("(?i)llvm|clang|comgr|compiler|ptxjit|nvvm|libigc|igdfcl").is_match(frame);
    outcome.phase <= Phase::Build
        || match &outcome.fate {
            Fate::Crashed { frames, .. } if top_frames(frames, outcome.phase) == [KERNEL_CODE] => false,
            Fate::Crashed { frames, .. } => {
                outcome.phase == Phase::Launch && (outcome.is_compiling || frames.iter().any(is_compiler))
            }
            _ => outcome.is_compiling,
        }
}

fn first_error(build_log: &str) -> Option<String> {
    regex!(r"(?i)(?:error|fatal)\s*:(?:\s*\S*:\d+:\d+[^:]*:)? *(.+)").captures(build_log).map(|found| steady(&found[1]))
}

fn last_words(diagnostics: &str) -> Option<String> {
    let fatal =
        regex!(r"(Assertion |LLVM ERROR|UNREACHABLE |terminate called |what\(\): |[Ii]nternal compiler error).*");
    fatal.find_iter(diagnostics).last().map(|found| steady(found.as_str()))
}

/// A message less its addresses, its numbers and the names of the compiler's own values.
fn steady(message: &str) -> String {
    let varying = regex!(r"\b0x[0-9a-fA-F]+|\b[0-9]{2,}\b|\bt[0-9]+\b|[%@][\w.]+|/tmp/\S+");
    without_folders(&varying.replace_all(message.trim(), "N")).chars().take(240).collect()
}

/// Absolute paths become their files' names.
pub(crate) fn without_folders(message: &str) -> String {
    regex!(r#"(^|[\s'"`(=])([A-Za-z]:)?([/\\][^\s/\\]+)+[/\\]"#).replace_all(message, "$1").into()
}

fn top_frames(frames: &[String], phase: Phase) -> Vec<String> {
    let system =
        regex!(r"(?i)^(libc[.-]|libpthread|libstdc\+\+|libgcc|ld-linux|ntdll|kernel32|kernelbase|ucrtbase|msvcrt)");
    let is_kernel = |frame: &String| {
        phase >= Phase::Launch && (frame == "?" || (frame.contains(".so+") && !frame.starts_with("lib")))
    };
    let places = frames.iter().map(|frame| frame.split('\t').next().unwrap_or_default().to_owned());
    let top: Vec<String> = places.skip_while(|frame| system.is_match(frame)).take(PINNED_FRAMES).collect();
    // The kernel's own offsets change with every edit.
    if top.first().is_some_and(is_kernel) { vec![KERNEL_CODE.into()] } else { top }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.oracle == Oracle::Mismatch {
            return f.write_str("mismatch");
        }
        write!(f, "{} in the {} phase on the {} side", self.oracle, self.phase, self.side)?;
        if !self.cause.is_empty() {
            write!(f, ": {}", self.cause)?;
        }
        match &self.message {
            Some(message) => write!(f, ": {message}"),
            None if self.frames.is_empty() => Ok(()),
            None => write!(f, " in {}", self.frames.join(" < ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(phase: Phase, diagnostics: &str, frames: &[&str]) -> Outcome {
        let fate =
            Fate::Crashed { signal: "SIGSEGV".into(), frames: frames.iter().map(|frame| frame.to_string()).collect() };
        Outcome { diagnostics: diagnostics.into(), ..Outcome::new(fate, phase) }
    }

    #[test]
    fn a_message_outranks_frames_and_ignores_addresses() {
        let first = Signature::of(
            Which::Tested,
            &crash(Phase::Build, "LLVM ERROR: Cannot select: 0x55aa: t12", &["libLLVM.so+0x1"]),
        )
        .unwrap();
        assert!(
            first.recurs_in(&crash(Phase::Build, "LLVM ERROR: Cannot select: 0x77bb: t7", &["libLLVM.so+0x2"]), None)
        );
        assert!(!first.recurs_in(&crash(Phase::Build, "LLVM ERROR: out of registers", &["libLLVM.so+0x1"]), None));
        assert!(first.recurs_in(&crash(Phase::Build, "LLVM ERROR: out of registers", &[]), Some(regex!("LLVM"))));
        assert!(!first.recurs_in(&crash(Phase::Launch, "LLVM ERROR: Cannot select: 0x55aa: t12", &[]), None));
    }

    #[test]
    fn a_message_holds_no_folder() {
        let steadied =
            [r"cannot open '/home/ann/x/a.bc': a / b", r"at C:\Users\ann\k.cl, /tmp/clreduce/k.cl"].map(steady);
        assert_eq!(steadied, ["cannot open 'a.bc': a / b", "at k.cl, N"]);
    }

    #[test]
    fn only_the_compiler_is_blamed_whatever_the_kernel_does() {
        let is_compiler =
            |frames: &[&str]| Signature::of(Which::Tested, &crash(Phase::Launch, "", frames)).unwrap().is_in_compiler;
        assert!(is_compiler(&["libc.so.6+0x1", "libLLVM-15.so.1+0x10"]));
        assert!(!is_compiler(&["libc.so.6+0x1", "k.so+0x10", "libLLVM-15.so.1+0x10"]));
        let assertion = crash(Phase::Launch, "Assertion `count > 0' failed.", &["libc.so.6+0x1", "libpocl.so.2+0x10"]);
        assert!(!Signature::of(Which::Tested, &assertion).unwrap().is_in_compiler);
        assert!(Signature::of(Which::Tested, &Outcome { is_compiling: true, ..assertion }).unwrap().is_in_compiler);
        assert!(!is_compiler(&["?"]) && !is_compiler(&["libpocl.so.2+0x10"]) && !is_compiler(&[]));
    }
}
