//! What every instrumented kernel gets: the log passed to each function, and a budget on loops and jumps.

use super::log::{BUDGET, FAULTS, NAME, PARAMETER, STEPS};
use super::rewriter::Rewriter;
use crate::syntax::{Kind, Node, Role, Symbol, Type};

pub(super) fn prelude() -> String {
    format!(
        "int clreduce_step({PARAMETER}) {{ return atomic_inc({NAME} + {STEPS}) < {NAME}[{BUDGET}]; }}\n\
         void clreduce_fault({PARAMETER}, uint kind, uint line) {{ {NAME} += {FAULTS} + 4 * kind; \
         if (!atomic_cmpxchg({NAME}, 0, line)) for (int i = 0; i < 3; i++) {NAME}[1 + i] = get_global_id(i); }}\n"
    )
}

const SKIP_MIDDLE_GROUPS: &str = " if ((get_group_id(0) | get_group_id(1) | get_group_id(2)) && (get_group_id(0) + 1 < get_num_groups(0) \
    || get_group_id(1) + 1 < get_num_groups(1) || get_group_id(2) + 1 < get_num_groups(2))) return; ";

pub(super) fn visit(rewriter: &mut Rewriter, node: Node, is_sampled_kernel: bool) {
    let step = format!(" clreduce_step({NAME}) ");
    let is_defined = |symbol: Option<Symbol>| symbol.and_then(Symbol::definition).is_some();
    let closing_bracket = node.token_range().end.saturating_sub(1);
    if let Some(body) = node.child(Role::Body).filter(|_| is_sampled_kernel) {
        rewriter.insert_before(body.token_range().start + 1, SKIP_MIDDLE_GROUPS);
    }
    match node.kind() {
        Kind::FunctionOf if is_defined(node.child(Role::Declarator).and_then(Node::symbol)) => {
            match node.child(Role::Parameter) {
                Some(only) if only.text() == "void" => rewriter.replace_tokens(only.token_range(), PARAMETER),
                first => rewriter.insert_before(closing_bracket, &format!("{} {PARAMETER}", first.map_or("", |_| ","))),
            }
        }
        Kind::Call if is_defined(node.callee().and_then(Node::symbol)) => {
            rewriter.insert_before(closing_bracket, &format!("{} {NAME}", node.arguments().next().map_or("", |_| ",")));
        }
        // A constant condition is left in view, or the compiler would warn of paths that cannot be taken.
        Kind::While | Kind::Do | Kind::For => {
            match node.child(Role::Condition).filter(|condition| condition.value().is_none()) {
                Some(condition) => rewriter.surround(condition, "(", &format!(") &&{step}")),
                None if node.child(Role::Condition).and_then(Node::value) == Some(0) => {}
                None => node
                    .child(Role::Body)
                    .into_iter()
                    .for_each(|body| rewriter.surround(body, &format!("{{ if (!{step}) {}", give_up(node)), "}")),
            }
        }
        Kind::Goto => rewriter.surround(node, &format!("{{ if (!{step}) {}", give_up(node)), "}"),
        _ => {}
    }
}

/// A statement that leaves the function around `place`.
fn give_up(place: Node) -> String {
    let function = place.enclosing(Kind::Function).and_then(|function| function.declared().next());
    match function.map(|function| function.name.ty()) {
        Some(Type::Function(result)) if **result == Type::Void => "return;".into(),
        Some(Type::Function(result)) if matches!(**result, Type::Record(_)) => {
            let ty = function.and_then(|function| function.declaration.child(Role::Type));
            format!("return ({}){{0}};", ty.map_or(String::new(), |ty| ty.tokens().collect::<Vec<_>>().join(" ")))
        }
        _ => "return 0;".into(),
    }
}
