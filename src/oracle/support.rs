//! Requests that a device never claimed to meet. Failing one of them is bad input, not a bug.

use crate::case::Case;
use crate::launch::{Arg, BuildOptions, infer};
use crate::syntax::{Declared, Kind, Node, Program, Space, Symbol, SymbolKind, Type};
use crate::worker::{Device, Outcome};

/// No device states a limit on a work-item's private memory. NVIDIA's is twice the first of these, and a CPU runs
/// several work-items on a stack whose usual size is the second.
const RISKY_PRIVATE_BYTES: u128 = 256 << 10;
const IMPOSSIBLE_PRIVATE_BYTES: u128 = 8 << 20;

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
    let passed = call.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes as u128 } else { 0 });
    let local_bytes = passed.sum::<u128>() + declared_bytes(case, Space::Local);
    let sub_group_size = case.kernel().and_then(|kernel| kernel.attribute_values("intel_reqd_sub_group_size")?.pop());
    let private_bytes = declared_bytes(case, Space::Private);
    let offered = &device.sub_group_sizes;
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
        _ if sub_group_size.is_some_and(|size| !offered.is_empty() && !offered.contains(&(size as usize))) => {
            format!("the kernel requires sub-groups of {}, and {name} offers only {offered:?}", sub_group_size?)
        }
        _ if private_bytes >= IMPOSSIBLE_PRIVATE_BYTES && !party.is_interpreter => {
            format!("{private_bytes} bytes of private memory for each work-item is more than a driver's stack holds")
        }
        _ if !device.has_images && case.launch.memories().any(|(_, memory)| memory.image.is_some()) => {
            format!("{name} does not support images")
        }
        _ => return None,
    })
}

/// What the variables in one address space take, in all the functions that the kernel can reach.
fn declared_bytes(case: &Case, space: Space) -> u128 {
    let functions = case.kernel().map(Node::reachable_functions).unwrap_or_default();
    let declared = functions.iter().flat_map(|function| function.all(Kind::Declaration)).flat_map(Node::declared);
    let variables = declared.filter_map(|one| one.name.symbol()).filter(|symbol| symbol.qualifiers().space == space);
    variables.filter_map(|variable| case.program().size_of(variable.ty())).map(|bytes| bytes as u128).sum()
}

/// Why a sound driver may fail on the case in any way. These limits are not held against a launch that works,
/// and do not excuse a failure that `is_compilers_own`, whatever the kernel holds.
pub(super) fn excuse(case: &Case, party: Party, outcome: &Outcome, is_compilers_own: bool) -> Option<String> {
    excuse_inline(case, outcome).or_else(|| excuse_size(case, party.device).filter(|_| !is_compilers_own))
}

fn excuse_size(case: &Case, device: &Device) -> Option<String> {
    let private_bytes = declared_bytes(case, Space::Private);
    if private_bytes >= RISKY_PRIVATE_BYTES {
        return Some(format!(
            "the kernel fails on {}, but each work-item has {} KB of private memory, which is more than a device need give\nMove its large arrays to `global` memory.",
            device.name,
            private_bytes >> 10
        ));
    }
    let is_constant = |parameter: &Node| matches!(parameter.ty(), Type::Pointer(_, to) if to.space == Space::Constant);
    let arguments = case.kernel()?.parameters().into_iter().zip(case.launch.args()).filter(|(own, _)| is_constant(own));
    let bytes = arguments.filter_map(|(_, arg)| Some(arg.data()?.bytes.len() as u64)).max()?;
    (device.constant_bytes > 0 && bytes > device.constant_bytes).then(|| {
        format!(
            "a `constant` argument of {bytes} bytes is more than the {} that {} allows",
            device.constant_bytes, device.name
        )
    })
}

/// Why a driver may lack a function, whichever way it then fails.
fn excuse_inline(case: &Case, outcome: &Outcome) -> Option<String> {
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
