//! Chooses the kernel to launch.

use anyhow::{Context, bail};

use crate::case::Case;
use crate::launch::signature;
use crate::syntax::{Node, Symbol};

#[derive(Debug, thiserror::Error)]
#[error("{file} has several kernels: {}\nChoose one with --kernel.", names.join(", "))]
pub(crate) struct SeveralKernels {
    file: String,
    pub names: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoKernel {
    #[error(
        "{0} defines no kernel\nIf a macro hides it, add the -D and -I options. To reduce a failure of the build alone, write a launch file that holds only `options = \"\"`."
    )]
    AtAll(String),
    #[error("{file} has no kernel named `{wanted}`; it has: {names}")]
    OfThatName { file: String, wanted: String, names: String },
    #[error(
        "cannot launch `{name}`: {why}\nA failure of the build alone can still be reduced, with a launch file that holds only `options`."
    )]
    ToLaunch { name: String, why: String },
}

fn kernel_names(case: &Case) -> Vec<&str> {
    case.program().kernels().filter_map(Node::declared_symbol).map(Symbol::name).collect()
}

pub(super) fn choose_kernel<'a>(case: &'a Case, wanted: Option<&str>, file: &str) -> anyhow::Result<Node<'a>> {
    let names = kernel_names(case);
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(**name)) {
        bail!("{file} defines the kernel `{name}` twice\nDelete one, or add the -D option that chooses between them.");
    }
    let name = match (wanted, &names[..]) {
        (_, []) if case.program().errors() > 0 => {
            bail!("{file} defines no kernel that can be parsed\nIf it needs a macro, add the -D and -I options.")
        }
        (_, []) => bail!(NoKernel::AtAll(file.into())),
        (Some(wanted), _) if !names.contains(&wanted) => {
            bail!(NoKernel::OfThatName { file: file.into(), wanted: wanted.into(), names: names.join(", ") })
        }
        (Some(name), _) | (None, &[name]) => name,
        (None, _) => bail!(SeveralKernels { file: file.into(), names: names.into_iter().map(Into::into).collect() }),
    };
    let kernel = case.program().function(name).with_context(|| format!("{file} does not define `{name}`"))?;
    match signature::unsupported(kernel) {
        Some(why) => bail!(NoKernel::ToLaunch { name: name.into(), why: why.to_string() }),
        None => Ok(kernel),
    }
}
