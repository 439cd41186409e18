//! The rewrites. A pass looks at a case and proposes edits; it runs nothing and keeps no state.
//!
//! The contract for a pass:
//! - Each edit makes sense alone, and should build. It need not keep the meaning: the oracle judges that.
//! - The likeliest or largest edit comes first.
//! - The same case gives the same edits in the same order.
//! - It does not panic on a tree with unparsed regions or unknown types.

mod rename;
mod rewrite;
#[cfg(test)]
mod testing;

pub(crate) use rename::anonymous;

use crate::case::{Case, Edit, Observations, Watch};
use crate::launch::Launch;
use crate::syntax::{Node, Program};

/// What a pass gets to look at.
pub(crate) struct Subject<'a> {
    pub program: &'a Program,
    pub launch: &'a Launch,
    /// The function that is launched.
    pub kernel: Option<Node<'a>>,
    pub seen: &'a Observations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nature {
    /// Most of its edits hold: try them all at once first.
    Bold,
    /// Few of its edits hold: try them one by one.
    Wary,
    /// It keeps the meaning, so it is also used to clean up after other edits, at no cost in builds.
    Tidying,
    /// Its edits gain little or grow the case, until the tidying passes have cleaned up after them.
    Enabling,
    /// It has many edits and almost none holds: try each once, when no other pass wins anything.
    LastResort,
}

#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub name: &'static str,
    pub nature: Nature,
    pub watches: Option<Watch>,
    pub propose: fn(&Subject) -> Vec<Edit>,
}

impl Pass {
    pub fn edits(&self, case: &Case, seen: &Observations) -> Vec<Edit> {
        (self.propose)(&Subject { program: case.program(), launch: &case.launch, kernel: case.kernel(), seen })
    }
}

macro_rules! passes {
    ($($name:ident: $nature:ident $(after $watch:ident)?,)*) => {
        $(mod $name;)*

        /// In the order in which they are tried: the most tokens won for each build first.
        pub(crate) const ALL: &[Pass] = &[$(Pass {
            name: stringify!($name),
            nature: Nature::$nature,
            watches: passes!(@ $($watch)?),
            propose: $name::propose,
        },)*];
    };
    (@) => { None };
    (@ $watch:ident) => { Some(Watch::$watch) };
}

passes! {
    slice: Enabling after Verdict,
    tidy: Enabling,
    unreachable: Tidying,
    comments: Bold,
    macros: Bold,
    dead_variables: Tidying,
    inert_statements: Tidying,
    fewer_items: Wary,
    never_ran: Bold after Execution,
    statements: Bold,
    functions: Bold,
    variables: Bold,
    lines: Bold,
    unused_parameters: Tidying,
    constant_conditions: Tidying,
    parentheses: Tidying,
    braces: Tidying,
    fold: Tidying,
    spelling: Tidying,
    fields: Bold,
    hoist: Wary,
    observed_values: Bold after Execution,
    inline_function: Enabling,
    return_void: Bold,
    inline_variable: Enabling,
    qualifiers: Bold,
    operands: Wary,
    constants: Wary,
    initialisers: Bold,
    typedefs: Enabling,
    unwrap_struct: Enabling,
    scalarise: Enabling,
    dimensions: Enabling,
    vectors: Enabling,
    inline_argument: Enabling,
    merge_variables: Enabling,
    to_argument: Enabling after Execution,
    nearby_variables: Wary,
    pointers: Wary,
    loops: Wary,
    conditions: Wary,
    declarations: Wary,
    builtins: Wary,
    operators: Wary,
    options: Bold,
    shorter_buffers: Bold after Verdict,
    plain_types: Bold,
    literals: Bold,
    simpler_data: Bold,
    token_windows: LastResort,
}
