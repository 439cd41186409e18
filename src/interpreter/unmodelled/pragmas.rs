//! The closed list of pragmas.

use crate::interpreter::Finding;
use crate::syntax::{Kind, Node, Program};

/// Whether a pragma is honoured, or cannot change what a valid kernel computes. `words` follow `pragma`.
///
/// A request to vectorise is not on the list, because clang then reorders floating-point sums.
fn is_modelled(words: &str) -> bool {
    regex::regex!(
        r"(?x)^(
            $
          | OPENCL \s+ (EXTENSION | FP_CONTRACT) \b
          | pack \b
          | (no)?unroll(_and_jam)? \b
          | (GCC|clang) \s+ (diagnostic | system_header | warning | unroll | nounroll) \b
          | clang \s+ loop ( \s+ ( unroll(_count)? \s* \([^()]*\) | \w+ \s* \(\s*disable\s*\) ) )+ \s* $
          | clang \s+ fp ( \s+ (reassociate | reciprocal | contract) \s* \(\s*\w+\s*\) )+ \s* $
          | (message | warning | mark | region | endregion | once) \b
        )"
    )
    .is_match(words)
}

/// Whether any `#pragma clang fp` has this setting other than off. It is taken to hold for the whole program.
pub(in crate::interpreter) fn allows(program: &Program, settings: &[&str]) -> bool {
    let lines = program.directives().iter().map(|span| &program.source()[span.clone()]);
    let mut given = lines
        .filter(|line| line.contains("clang"))
        .flat_map(|line| regex::regex!(r"(\w+)\s*\(\s*(\w+)").captures_iter(line));
    given.any(|setting| settings.contains(&&setting[1]) && &setting[2] != "off")
}

/// The first other pragma that stands in one of the functions, or outside every function.
pub(super) fn unknown(functions: &[Node]) -> Option<Finding> {
    let program = functions.first()?.program();
    program.directives().iter().find_map(|span| {
        let line = program.source()[span.clone()].trim_end();
        let words = line.trim_start_matches('#').trim_start().strip_prefix("pragma")?.trim_start();
        if is_modelled(words) {
            return None;
        }
        let holder = program.all(Kind::Function).find(|function| function.span().contains(&span.start));
        if holder.is_some_and(|holder| !functions.contains(&holder)) {
            return None;
        }
        // A pragma is no node, so the finding points at what follows it.
        let next = program.nodes().skip(1).find(|node| node.span().start >= span.end)?;
        Some(Finding::unsupported(next, format!("the effect of `#pragma {words}` is not modelled")))
    })
}
