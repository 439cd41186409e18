//! What a result comes to, whatever kernel it was reduced from. Results of one shape are taken for one bug.

use crate::case::Case;
use crate::syntax::{Kind, Node};

/// A digest, which tells nothing of the source.
pub(crate) fn shape_of(case: &Case) -> String {
    let text = only_builtin(case).unwrap_or_else(|| skeleton(case));
    blake3::hash(text.as_bytes()).to_hex()[..16].into()
}

/// Straight code around one built-in shows a fault in that built-in, whatever its values and its number of lanes.
fn only_builtin(case: &Case) -> Option<String> {
    let program = case.program();
    let branches = |node: Node| node.is_loop() || matches!(node.kind(), Kind::If | Kind::Switch | Kind::Goto);
    let mut calls = program.all(Kind::Call).filter(|call| !call.is_query());
    let call = calls.next().filter(|_| calls.next().is_none() && !program.nodes().any(branches))?;
    Some(format!("{} {}", call.builtin()?, call.ty().number()?.scalar.name()))
}

/// The tokens, with the user's names and the values left out.
fn skeleton(case: &Case) -> String {
    let program = case.program();
    let mut tokens: Vec<&str> = program.root().tokens().collect();
    for node in program.nodes().filter(|node| node.kind() == Kind::Literal || node.symbol().is_some()) {
        if node.token_count() == 1 {
            tokens[node.token_range().start] = "_";
        }
    }
    tokens.join(" ")
}

#[test]
fn names_and_values_do_not_part_results() {
    let shape = |body: &str| {
        let source = format!("kernel void k(global long *o, long a, int b) {{ {body} }}");
        shape_of(&Case::new(source, crate::syntax::Language::OpenCl, Default::default()))
    };
    assert_eq!(shape("*o = mad_sat(a, a, 1L);"), shape("o[get_global_id(0)] = mad_sat((long2)a, 2L, a).x;"));
    assert_ne!(shape("*o = mad_sat(a, a, a);"), shape("*o = mad_sat(b, b, b);"));
    assert_eq!(shape("int i = 3; while (i < a) i++;"), shape("int count = 0; while (count < b) count++;"));
    assert_ne!(shape("while (a) barrier(1);"), shape("if (a) barrier(1);"));
}
