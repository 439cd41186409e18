//! What identifies a failure, so that a reduction does not slip from one bug to another.

use std::fmt;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::kind::{Symptom, Unwitnessed};
use super::{Oracle, Which};
use crate::worker::{Outcome, Phase};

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

impl Signature {
    pub fn mismatch() -> Signature {
        Signature {
            oracle: Oracle::MISMATCH,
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
        let recognise = |oracle: Oracle| Some((oracle, (oracle.symptom)(outcome)?));
        let (oracle, Symptom { cause, message, frames, is_in_compiler }) = Oracle::all().find_map(recognise)?;
        let is_in_compiler = outcome.phase <= Phase::Build || is_in_compiler.unwrap_or(outcome.is_compiling);
        Some(Signature { oracle, side, phase: outcome.phase, cause, message, frames, is_in_compiler })
    }

    pub fn is_mismatch(&self) -> bool {
        self.oracle.compares_values()
    }

    /// With `pinned`, the user's pattern stands in for the message and the frames.
    pub fn recurs_in(&self, outcome: &Outcome, pinned: Option<&Regex>) -> bool {
        Signature::of(self.side, outcome).is_some_and(|new| {
            let is_same_place = match pinned {
                Some(pattern) => new.is_described_by(pattern, outcome),
                None => new.message == self.message && (self.message.is_some() || new.frames == self.frames),
            };
            new.oracle == self.oracle && new.phase == self.phase && new.cause == self.cause && is_same_place
        })
    }

    pub fn is_described_by(&self, pattern: &Regex, outcome: &Outcome) -> bool {
        [&outcome.build_log, &outcome.diagnostics, &self.to_string()].iter().any(|text| pattern.is_match(text))
    }

    /// Whether it counts only if the other side finishes.
    pub fn needs_witness(&self) -> bool {
        self.oracle.witness.is_some() && (Phase::Build..=Phase::Read).contains(&self.phase)
    }

    /// Whether the driver is at fault whatever the kernel holds.
    pub fn needs_no_valid_kernel(&self) -> bool {
        self.is_in_compiler && self.oracle.is_never_right
    }

    /// Whether the source did not build, which is mostly the source's fault.
    pub fn is_rejection(&self) -> bool {
        self.oracle.unwitnessed == Unwitnessed::DoesNotBuild
    }

    pub fn is_compiler_crash(&self) -> bool {
        self.is_in_compiler && self.oracle.kills_process
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_mismatch() {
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
    use regex::regex;

    use super::*;
    use crate::worker::Fate;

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
