//! Requests that a device never claimed to meet. Failing one of them is bad input, not a bug.

use super::{Oracle, Side, Signature};
use crate::case::Case;
use crate::launch::{Arg, infer};
use crate::syntax::{Kind, Scalar, token};

impl Side {
    /// Refuses a launch that asks for more than the device gives, without running anything.
    pub fn check_limits(&self, case: &Case) -> anyhow::Result<()> {
        beyond_limits(case, self)
            .map_or(Ok(()), |why| anyhow::bail!("{why}\nChange the launch, or choose another device."))
    }
}

fn beyond_limits(case: &Case, side: &Side) -> Option<String> {
    let (device, call) = (&side.device, case.launch.call.as_ref()?);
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
        _ if is_uneven && requested_version(&side.options_for(case)).is_none_or(|version| version < 2.0) => {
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

fn requested_version(options: &crate::launch::BuildOptions) -> Option<f32> {
    options.language_version().map(|(major, minor)| major as f32 + minor as f32 / 10.0)
}

/// Why this side may rightly refuse the case.
pub(super) fn excuse(case: &Case, side: &Side, signature: &Signature, log: &str) -> Option<String> {
    let (device, program) = (&side.device, case.program());
    if signature.oracle == Oracle::Error {
        const MISUSE: [&str; 8] = [
            "INVALID_WORK_",
            "INVALID_GLOBAL_",
            "INVALID_ARG_",
            "INVALID_KERNEL_",
            "IMAGE_",
            "BUFFER_SIZE",
            "INVALID_SAMPLER",
            "INVALID_MEM_OBJECT",
        ];
        return MISUSE
            .iter()
            .any(|code| signature.cause.contains(code))
            .then(|| format!("{}: the launch does not suit the kernel or the device", signature.cause));
    }
    let pragmas = program
        .directives()
        .iter()
        .map(|span| token::directive_tokens(&case.source()[span.clone()]).map(|token| token.text).collect::<Vec<_>>());
    let enabled = pragmas.filter_map(|words| {
        if let ["pragma", "OPENCL", "EXTENSION", name, ":", "enable"] = words[..] { Some(name) } else { None }
    });
    let uses =
        |scalar| program.all(Kind::Builtin).any(|ty| ty.ty().number().is_some_and(|number| number.scalar == scalar));
    let implied = [(Scalar::Double, "cl_khr_fp64"), (Scalar::Half, "cl_khr_fp16")]
        .into_iter()
        .filter(|(scalar, _)| uses(*scalar))
        .map(|(_, name)| name);
    let missing = enabled
        .chain(implied)
        .find(|name| *name != "all" && !device.extensions.split(' ').any(|claimed| claimed == *name));
    // An OpenCL 3.0 device need not take OpenCL C 2.0.
    let claimed: f32 = device.version.split(' ').nth(1).and_then(|version| version.parse().ok()).unwrap_or(1.2);
    let version = requested_version(&side.options_for(case))
        .filter(|&version| version > claimed || (version == 2.0 && claimed >= 3.0));
    let is_foreign = [
        "implicit declaration",
        "undeclared",
        "no matching function",
        "requires ",
        "Invalid build option",
        "unknown argument",
        "not support",
    ]
    .iter()
    .any(|words| log.contains(words));
    match (signature.oracle, missing, version) {
        (Oracle::BuildError, Some(extension), _) => {
            Some(format!("the kernel needs {extension}, which {} does not claim", device.name))
        }
        (Oracle::BuildError, _, Some(version)) => {
            Some(format!("the options ask for OpenCL C {version:.1}, which {} does not claim", device.name))
        }
        (Oracle::BuildError, ..) if is_foreign => {
            Some(format!("the kernel or its options use something that {} does not offer", device.name))
        }
        _ => None,
    }
}
