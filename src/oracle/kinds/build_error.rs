//! A side rejects the source, and the other builds it.

use regex::regex;

use crate::case::Case;
use crate::oracle::Party;
use crate::oracle::kind::{FailureKind, Symptom, Unwitnessed};
use crate::oracle::message::steady;
use crate::syntax::{self, Node, Program, Scalar};
use crate::worker::{Fate, Outcome};

pub(super) const KIND: FailureKind = FailureKind {
    name: "build-error",
    help: "A side rejects the source, and the other builds it",
    symptom,
    title: |_| "Kernel rejected that builds elsewhere".into(),
    unwitnessed: Unwitnessed::DoesNotBuild,
    excuse,
    is_never_right: false,
    ..FailureKind::PLAIN
};

fn symptom(outcome: &Outcome) -> Option<Symptom> {
    (outcome.fate == Fate::Rejected).then(|| Symptom { message: first_error(&outcome.build_log), ..Symptom::default() })
}

fn first_error(build_log: &str) -> Option<String> {
    regex!(r"(?i)(?:error|fatal)\s*:(?:\s*\S*:\d+:\d+[^:]*:)? *(.+)").captures(build_log).map(|found| steady(&found[1]))
}

fn excuse(case: &Case, party: Party, outcome: &Outcome) -> Option<String> {
    let device = party.device;
    let is_claimed = |name: &str| name == "all" || device.claims(name);
    if let Some(extension) = extensions(case.program()).find(|name| !is_claimed(name)) {
        return Some(format!("the kernel needs {extension}, which {} does not claim", device.name));
    }
    if let Some((major, minor)) = party.language_version(case).filter(|version| !device.languages.contains(version)) {
        return Some(format!("the options ask for OpenCL C {major}.{minor}, which {} does not claim", device.name));
    }
    // A build log is the only word that a compiler gives on an optional feature or another vendor's option.
    let is_foreign = regex!(
        "implicit declaration|undeclared|no matching function|requires |Invalid build option|unknown argument|not support"
    );
    is_foreign
        .is_match(&outcome.build_log)
        .then(|| format!("the kernel or its options use something that {} does not offer", device.name))
}

/// Those that a program enables, and those that its types need.
fn extensions(program: &Program) -> impl Iterator<Item = &str> {
    let enabled = program.enabled_extensions();
    let is_of = |node: Node, scalar| node.ty().number().is_some_and(|number| number.scalar == scalar);
    let names_double = program.all(syntax::Kind::Builtin).any(|ty| is_of(ty, Scalar::Double));
    // A pointer to `half` needs no extension; a value does.
    let has_half = program.nodes().any(|node| {
        is_of(node, Scalar::Half) && (node.is_expression() || node.symbol().is_some_and(|symbol| symbol.is_variable()))
    });
    enabled.chain(names_double.then_some("cl_khr_fp64")).chain(has_half.then_some("cl_khr_fp16"))
}
