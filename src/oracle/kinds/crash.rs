//! A side's process dies.

use regex::regex;

use crate::oracle::kind::{FailureKind, Symptom};
use crate::oracle::message::steady;
use crate::worker::{Fate, Outcome, Phase};

pub(super) const KIND: FailureKind = FailureKind {
    name: "crash",
    help: "A side's process dies",
    symptom,
    title: |headline| format!("Crash ({}) in the {} phase", headline.cause, headline.phase),
    witness: None,
    kills_process: true,
    ..FailureKind::PLAIN
};

const KERNEL_CODE: &str = "kernel code";
/// One frame is often a helper that many bugs end in. Deeper ones change as the kernel shrinks.
const PINNED_FRAMES: usize = 2;

fn symptom(outcome: &Outcome) -> Option<Symptom> {
    let Fate::Crashed { signal, frames } = &outcome.fate else { return None };
    let top = top_frames(frames, outcome.phase);
    // PoCL compiles during the launch. An assertion alone does not show that, since a stray store can trip one.
    let is_compiler =
        |frame: &String| regex!("(?i)llvm|clang|comgr|compiler|ptxjit|nvvm|libigc|igdfcl").is_match(frame);
    let is_compiling = outcome.phase == Phase::Launch && (outcome.is_compiling || frames.iter().any(is_compiler));
    Some(Symptom {
        cause: signal.clone(),
        message: last_words(&outcome.diagnostics),
        is_in_compiler: Some(is_compiling && top != [KERNEL_CODE]),
        frames: top,
    })
}

fn last_words(diagnostics: &str) -> Option<String> {
    let fatal =
        regex!(r"(Assertion |LLVM ERROR|UNREACHABLE |terminate called |what\(\): |[Ii]nternal compiler error).*");
    fatal.find_iter(diagnostics).last().map(|found| steady(found.as_str()))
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
