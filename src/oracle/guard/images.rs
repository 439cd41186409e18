//! Uninitialised values in kernels that use images.
//!
//! Oclgrind takes what an image gives for uninitialised, at random, and does not look at what goes into one. So
//! for such a kernel, a variable counts as unset if the outputs change when it is given another value.

use super::findings::{Fault, FaultKind, Gap, Inspection};
use super::rules;
use super::screen::{PATTERN, Screen};
use crate::case::{Case, Edit, Patch};
use crate::instrument::{self, Setting};
use crate::problem::Problem;
use crate::syntax::{Declared, Node, Space};
use crate::worker::Limits;

/// Of both signs, since a `max` or a `min` hides one of them.
const START_VALUES: [&str; 2] = ["77", "-77"];
/// Each costs a build.
const MOST_SUSPECTS: usize = 16;

/// Mends what an instrumented run on `oclgrind` has found.
pub(super) fn review(
    oclgrind: &Screen,
    case: &Case,
    (setting, limits): (Setting, Limits),
    found: &mut Inspection,
) -> Result<(), Problem> {
    let (Some(kernel), true) = (case.kernel(), found.checks_memory) else { return Ok(()) };
    let functions = kernel.reachable_functions();
    let calls = |prefix: &str| {
        let mut builtins = functions.iter().flat_map(|function| function.subtree()).filter_map(|node| node.builtin());
        builtins.any(|name| name.starts_with(prefix))
    };
    if calls("read_image") {
        found.faults.retain(|fault| fault.kind != FaultKind::Uninitialised);
    } else if !calls("write_image") {
        return Ok(());
    }
    let mut suspects: Vec<Declared> = rules::unset_declarations(case).collect();
    suspects.retain(|declared| functions.iter().any(|function| function.contains(declared.name)));
    if suspects.is_empty() {
        return Ok(());
    }
    let outputs = |case: &Case, options: &str| match instrument::with_checks(case, setting) {
        Some(checked) => Ok(oclgrind.run_to_end(&checked.case, options, limits)?.map(|(_, outputs)| outputs)),
        None => Ok::<_, Problem>(None),
    };
    let plain = outputs(case, "")?;
    for value in START_VALUES {
        let varied = |chosen: &[Declared]| outputs(&started_at(value, case, chosen, &suspects), PATTERN);
        match (&plain, varied(&suspects)?) {
            (Some(plain), Some(all)) if *plain == all => continue,
            (Some(_), Some(_)) => {}
            _ => {
                found.gaps.push(Gap::UnsetUnseen);
                break;
            }
        }
        let mut culprit = None;
        for alone in suspects.chunks(1).take(MOST_SUSPECTS) {
            if suspects.len() == 1 || varied(alone)?.is_some_and(|new| Some(new) != plain) {
                culprit = Some(alone[0].name);
                break;
            }
        }
        found.faults.push(fault(case, culprit));
        break;
    }
    Ok(())
}

fn fault(case: &Case, culprit: Option<Node>) -> Fault {
    let variable = culprit.map_or("a variable".into(), |name| format!("`{}`", name.text()));
    Fault {
        kind: FaultKind::Uninitialised,
        what: format!("{variable} is uninitialized, in whole or in part, and reaches an output"),
        line: culprit.map(rules::lines(case)),
        item: None,
    }
}

/// The `chosen` numbers and vectors start at `value`. [`PATTERN`] fills the other chosen variables, and no more.
fn started_at(value: &str, case: &Case, chosen: &[Declared], suspects: &[Declared]) -> Case {
    let start = |suspect: &Declared| {
        let is_number = suspect.name.ty().number().is_some() && suspect.declaration.space() == Space::Private;
        let text = match chosen.iter().any(|chosen| chosen.name == suspect.name) {
            true if is_number => format!(" = {value}"),
            true => return None,
            false => " __attribute__((uninitialized))".into(),
        };
        Some(Edit::new().insert(suspect.declarator.span().end, text))
    };
    Patch::of([&suspects.iter().filter_map(start).collect()]).apply(case)
}
