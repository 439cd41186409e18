//! Requests that a device never claimed to meet. Failing one of them is bad input, not a bug.

use crate::case::Case;
use crate::launch::{Arg, BuildOptions, infer};
use crate::syntax::{Declared, Program, Symbol, SymbolKind};
use crate::worker::{Device, Outcome};

/// What a verdict needs to know of a side.
#[derive(Clone, Copy)]
pub(crate) struct Party<'a> {
    pub device: &'a Device,
    /// Those that follow the launch's own.
    pub options: &'a BuildOptions,
    pub is_interpreter: bool,
}

impl Party<'_> {
    pub(super) fn language_version(self, case: &Case) -> Option<(u32, u32)> {
        case.launch.options.with(self.options).language_version()
    }
}

/// Why the launch asks for more than the device gives.
pub(crate) fn beyond_limits(case: &Case, party: Party) -> Option<String> {
    let device = party.device;
    let call = case.launch.call.as_ref()?;
    let group = call.range.local.as_deref().unwrap_or_default();
    let items = group.iter().fold(1usize, |items, size| items.saturating_mul(*size));
    let local_bytes: u128 =
        call.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes as u128 } else { 0 }).sum();
    let required = case.kernel().and_then(infer::required_group).filter(|_| !group.is_empty());
    let is_uneven = call.range.global.iter().zip(group).any(|(global, local)| global % local != 0);
    let name = &device.name;
    Some(match required {
        Some(required) if (0..3).any(|axis| required.get(axis).unwrap_or(&1) != group.get(axis).unwrap_or(&1)) => {
            format!("the local size is {group:?}, but the kernel's reqd_work_group_size is {required:?}")
        }
        _ if items > device.max_group_items => {
            format!("a work-group of {items} items is more than the {} that {name} allows", device.max_group_items)
        }
        _ if is_uneven && party.language_version(case) < Some((2, 0)) => {
            format!("the local size {group:?} does not divide the global size {:?}", call.range.global)
        }
        _ if local_bytes > device.local_bytes.into() => {
            format!("{local_bytes} bytes of local memory is more than the {} that {name} has", device.local_bytes)
        }
        _ if !device.has_images && case.launch.memories().any(|(_, memory)| memory.image.is_some()) => {
            format!("{name} does not support images")
        }
        _ => return None,
    })
}

/// Why a driver may lack a function, whichever way it then fails.
pub(super) fn excuse_inline(case: &Case, outcome: &Outcome) -> Option<String> {
    let name = missing_inline(case.program(), outcome)?;
    Some(format!(
        "`{name}` is only defined `inline`, so a compiler that does not inline it need not find it (C99 6.7.4)\nDeclare it `static inline`."
    ))
}

/// A function with no external definition, which the driver says that it lacks.
fn missing_inline<'a>(program: &'a Program, outcome: &Outcome) -> Option<&'a str> {
    let lines = outcome.build_log.lines().chain(outcome.diagnostics.lines());
    let lacks = lines.filter(|line| regex::regex!("(?i)unresolved|undefined|cannot find|not found").is_match(line));
    let words: Vec<&str> =
        lacks.flat_map(|line| regex::regex!(r"\w+").find_iter(line)).map(|word| word.as_str()).collect();
    let is_only_inline = |Declared { declaration, .. }| {
        declaration.has_qualifier("inline") && !["static", "extern"].iter().any(|word| declaration.has_qualifier(word))
    };
    let mut functions = program.symbols_of(SymbolKind::Function).filter(|function| words.contains(&function.name()));
    functions.find(|function| function.declarations().all(is_only_inline)).map(Symbol::name)
}
