//! The rewrites. A pass looks at a case and proposes edits; it runs nothing and keeps no state.
//!
//! The contract for a pass:
//! - Each edit makes sense alone, and should build. It need not keep the meaning: the oracle judges that.
//! - The likeliest or largest edit comes first.
//! - The same case gives the same edits in the same order.
//! - It does not panic on a tree with unparsed regions or unknown types.

mod declaration {
    pub(super) mod dead_variables;
    pub(super) mod declarations;
    pub(super) mod initialisers;
    pub(super) mod inline_variable;
    pub(super) mod merge_variables;
    pub(super) mod qualifiers;
    pub(super) mod unreachable;
    pub(super) mod variables;
}

mod expression {
    pub(super) mod arrows;
    pub(super) mod builtins;
    pub(super) mod casts;
    pub(super) mod constants;
    pub(super) mod fold;
    pub(super) mod indices;
    pub(super) mod literals;
    pub(super) mod named_query;
    pub(super) mod nearby_variables;
    pub(super) mod observed_values;
    pub(super) mod one_operation;
    pub(super) mod operands;
    pub(super) mod operators;
    pub(super) mod parentheses;
    pub(super) mod pointers;
}

mod function {
    pub(super) mod functions;
    pub(super) mod inline_function;
    pub(super) mod one_call;
    pub(super) mod pin_and_halve;
    pub(super) mod pin_calls;
    pub(super) mod return_void;
    pub(super) mod unused_parameters;
}

mod launch {
    pub(super) mod failing_item;
    pub(super) mod fewer_items;
    pub(super) mod inline_argument;
    pub(super) mod options;
    pub(super) mod shorter_buffers;
    pub(super) mod simpler_data;
    pub(super) mod to_argument;
}

mod statement {
    pub(super) mod braces;
    pub(super) mod conditions;
    pub(super) mod constant_conditions;
    pub(super) mod hoist;
    pub(super) mod inert_statements;
    pub(super) mod loops;
    pub(super) mod never_ran;
    pub(super) mod pin_loop;
    pub(super) mod slice;
    pub(super) mod statements;
    pub(super) mod store_condition;
}

mod text {
    pub(super) mod comments;
    pub(super) mod lines;
    pub(super) mod macros;
    pub(super) mod spelling;
    pub(super) mod tidy;
    pub(super) mod token_windows;
}

mod types {
    pub(super) mod dimensions;
    pub(super) mod enums;
    pub(super) mod fields;
    pub(super) mod nameless_struct;
    pub(super) mod plain_types;
    pub(super) mod scalarise;
    pub(super) mod typedefs;
    pub(super) mod unwrap_struct;
    pub(super) mod vectors;
    pub(super) mod void_pointers;
}

mod anonymous;
mod public;
mod rewrite;
#[cfg(test)]
mod testing;

pub(crate) use anonymous::{Anonymous, Private, anonymous};

use crate::case::{Case, Edit, ObservationLevel, Observations};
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
    AllAtOnce,
    /// Few of its edits hold: try them one by one.
    OneByOne,
    /// It keeps what the kernel outputs, and whether it ends. So it is also used to clean up after other edits, at no cost in builds.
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
    pub watches: Option<ObservationLevel>,
    pub propose: fn(&Subject) -> Vec<Edit>,
}

impl Pass {
    pub fn edits(&self, case: &Case, seen: &Observations) -> Vec<Edit> {
        (self.propose)(&Subject { program: case.program(), launch: &case.launch, kernel: case.kernel(), seen })
    }
}

pub(crate) const UNREACHABLE: Pass =
    Pass { name: "unreachable", nature: Nature::Tidying, watches: None, propose: declaration::unreachable::propose };

macro_rules! passes {
    ($($folder:ident::$name:ident: $nature:ident $(after $watch:ident)?,)*) => {
        /// In the order in which they are tried: the most tokens won for each build first.
        pub(crate) const ALL: &[Pass] = &[$(Pass {
            name: stringify!($name),
            nature: Nature::$nature,
            watches: passes!(@ $($watch)?),
            propose: $folder::$name::propose,
        },)*];
    };
    (@) => { None };
    (@ $watch:ident) => { Some(ObservationLevel::$watch) };
}

passes! {
    statement::slice: Enabling after Verdict,
    text::tidy: Enabling,
    declaration::unreachable: Tidying,
    function::pin_calls: Enabling,
    text::comments: AllAtOnce,
    text::macros: AllAtOnce,
    declaration::dead_variables: Tidying,
    statement::inert_statements: Tidying,
    launch::fewer_items: OneByOne,
    launch::failing_item: OneByOne after Execution,
    expression::one_operation: OneByOne after Execution,
    function::one_call: Enabling after Execution,
    function::functions: AllAtOnce,
    statement::statements: AllAtOnce,
    function::pin_and_halve: OneByOne,
    statement::never_ran: AllAtOnce after Execution,
    declaration::variables: AllAtOnce,
    text::lines: AllAtOnce,
    function::unused_parameters: Tidying,
    statement::constant_conditions: Tidying,
    expression::parentheses: Tidying,
    expression::casts: Tidying,
    statement::braces: Tidying,
    expression::fold: Tidying,
    text::spelling: Tidying,
    types::fields: AllAtOnce,
    statement::hoist: OneByOne,
    expression::observed_values: AllAtOnce after Execution,
    function::inline_function: Enabling,
    function::return_void: AllAtOnce,
    declaration::inline_variable: Enabling,
    declaration::qualifiers: AllAtOnce,
    expression::operands: OneByOne,
    expression::constants: OneByOne,
    declaration::initialisers: AllAtOnce,
    types::enums: Enabling,
    types::typedefs: Enabling,
    types::nameless_struct: AllAtOnce,
    types::unwrap_struct: Enabling,
    types::scalarise: Enabling,
    types::dimensions: Enabling,
    types::vectors: Enabling,
    types::void_pointers: AllAtOnce,
    launch::inline_argument: Enabling,
    declaration::merge_variables: Enabling,
    launch::to_argument: Enabling after Execution,
    expression::named_query: Enabling,
    expression::nearby_variables: OneByOne,
    expression::pointers: OneByOne,
    expression::indices: OneByOne,
    expression::arrows: OneByOne,
    statement::loops: OneByOne,
    statement::conditions: OneByOne,
    declaration::declarations: OneByOne,
    expression::builtins: OneByOne,
    expression::operators: OneByOne,
    statement::pin_loop: OneByOne,
    statement::store_condition: OneByOne,
    launch::options: AllAtOnce,
    launch::shorter_buffers: AllAtOnce after Verdict,
    types::plain_types: AllAtOnce,
    expression::literals: AllAtOnce,
    launch::simpler_data: AllAtOnce,
    text::token_windows: LastResort,
}
