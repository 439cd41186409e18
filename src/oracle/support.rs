//! Requests that a device never claimed to meet. Failing one of them is bad input, not a bug.

use super::{Oracle, Side, Signature};
use crate::case::Case;
use crate::launch::{Arg, infer};
use crate::syntax::{Declared, Kind, Node, Program, Scalar, Symbol, SymbolKind, token};
use crate::worker::{self, Fate, Outcome};

impl dyn Side + '_ {
    /// Refuses a launch that asks for more than the device gives, without running anything.
    pub fn check_limits(&self, case: &Case) -> anyhow::Result<()> {
        beyond_limits(case, self)
            .map_or(Ok(()), |why| anyhow::bail!("{why}\nChange the launch, or choose another device."))
    }
}

fn beyond_limits(case: &Case, side: &dyn Side) -> Option<String> {
    let (device, call) = (side.device(), case.launch.call.as_ref()?);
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
        _ if items > device.most_group_items => {
            format!("a work-group of {items} items is more than the {} that {name} allows", device.most_group_items)
        }
        _ if is_uneven && side.spec().options_for(case).language_version() < Some((2, 0)) => {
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

/// Why this side may rightly refuse the case.
pub(super) fn excuse(case: &Case, side: &dyn Side, signature: &Signature, outcome: &Outcome) -> Option<String> {
    let (device, program) = (side.device(), case.program());
    if matches!(outcome.fate, Fate::Failed { code, .. } if worker::is_misuse(code)) {
        return Some(format!("{}: the launch does not suit the kernel or the device", signature.cause));
    }
    if let Some(name) = missing_inline(program, outcome) {
        return Some(format!(
            "`{name}` is only defined `inline`, so a compiler that does not inline it need not find it (C99 6.7.4)\nDeclare it `static inline`."
        ));
    }
    if signature.oracle != Oracle::BuildError {
        return None;
    }
    let is_claimed = |name: &str| name == "all" || device.extensions.split(' ').any(|claimed| claimed == name);
    if let Some(extension) = extensions(program).find(|name| !is_claimed(name)) {
        return Some(format!("the kernel needs {extension}, which {} does not claim", device.name));
    }
    if let Some((major, minor)) =
        side.spec().options_for(case).language_version().filter(|version| !device.languages.contains(version))
    {
        return Some(format!("the options ask for OpenCL C {major}.{minor}, which {} does not claim", device.name));
    }
    // A build log is the only word that a compiler gives on an optional feature or another vendor's option.
    let is_foreign = regex::regex!(
        "implicit declaration|undeclared|no matching function|requires |Invalid build option|unknown argument|not support"
    );
    is_foreign
        .is_match(&outcome.build_log)
        .then(|| format!("the kernel or its options use something that {} does not offer", device.name))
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

/// Those that a program enables, and those that its types need.
fn extensions(program: &Program) -> impl Iterator<Item = &str> {
    let enabled = program.directives().iter().filter_map(|span| {
        let words: Vec<&str> =
            token::directive_tokens(&program.source()[span.clone()]).map(|token| token.text).collect();
        if let ["pragma", "OPENCL", "EXTENSION", name, ":", "enable"] = words[..] { Some(name) } else { None }
    });
    let is_of = |node: Node, scalar| node.ty().number().is_some_and(|number| number.scalar == scalar);
    let names_double = program.all(Kind::Builtin).any(|ty| is_of(ty, Scalar::Double));
    // A pointer to `half` needs no extension; a value does.
    let has_half = program.nodes().any(|node| {
        is_of(node, Scalar::Half) && (node.is_expression() || node.symbol().is_some_and(|symbol| symbol.is_variable()))
    });
    enabled.chain(names_double.then_some("cl_khr_fp64")).chain(has_half.then_some("cl_khr_fp16"))
}
