//! Edits that many passes are made of. Each leaves the code around it well formed.

use super::Subject;
use crate::case::{Change, Edit};
use crate::launch::{Arg, Data, Range};
use crate::syntax::{Declared, Kind, Node, Role, Span, Symbol, SymbolKind, Type, VariableUse};

/// The precedence of a negative or cast literal, the loosest that a literal's text can be.
pub(super) const UNARY: u8 = 14;
pub(super) const PRIMARY: u8 = 16;

/// A statement's span, with any loop pragma before it.
pub(super) fn statement_span(statement: Node) -> Span {
    let program = statement.program();
    let span = statement.span();
    let previous_end = statement.token_range().start.checked_sub(1).map_or(0, |token| program.tokens()[token].end);
    let between = &program.source()[previous_end..span.start];
    let pragma = between.find('#').filter(|_| statement.is_loop() && between.contains("unroll"));
    pragma.map_or(span.start, |offset| previous_end + offset)..span.end
}

pub(super) fn remove_statement(statement: Node) -> Edit {
    let is_in_list = matches!(statement.parent().kind(), Kind::Block | Kind::Unit | Kind::Members);
    Edit::new().replace(statement_span(statement), if is_in_list { "" } else { ";" })
}

/// Removes an expression whose value nothing uses.
pub(super) fn remove_discarded(expression: Node) -> Edit {
    let whole = expression.with_parentheses();
    if whole.parent().kind() == Kind::Evaluate {
        remove_statement(whole.parent())
    } else {
        Edit::new().delete(whole.span())
    }
}

/// Removes one name from its declaration, or the declaration with its only name.
pub(super) fn remove_declared(declared: Declared) -> Edit {
    let Declared { declarator, declaration, .. } = declared;
    let defines_type = declaration
        .child(Role::Type)
        .is_some_and(|ty| ty.child(Role::Body).is_some() && (ty.child(Role::Tag).is_some() || ty.kind() == Kind::Enum));
    if declared.is_alone() && !defines_type {
        return remove_statement(declaration);
    }
    let end = declarator.next_sibling().map_or(declarator.span().end, |next| next.span().start);
    Edit::new().delete(declarator.span().start..end)
}

/// Removes a parameter from a function, its prototypes, its calls and the launch.
pub(super) fn remove_parameter(subject: &Subject, parameter: Node) -> Option<Edit> {
    let definition = parameter.enclosing(Kind::Function)?;
    let function = definition.declared_symbol().filter(|function| !function.is_overloaded())?;
    let index = definition.parameters().iter().position(|each| *each == parameter)?;
    let in_signatures =
        function.declarations().filter_map(|declared| declared.declaration.parameters().get(index).copied());
    let in_calls = function.calls().filter_map(|call| call.arguments().nth(index));
    let edit: Edit = in_signatures.chain(in_calls).map(|node| Edit::new().delete(node.span())).collect();
    Some(if subject.kernel == Some(definition) { edit.change(Change::RemoveArg(index)) } else { edit })
}

/// Removes a variable's or parameter's declaration.
pub(super) fn remove_variable(subject: &Subject, variable: Symbol) -> Option<Edit> {
    match variable.kind() {
        SymbolKind::Parameter => remove_parameter(subject, variable.declared().declaration),
        _ => Some(variable.declarations().map(remove_declared).collect()),
    }
}

/// `text`, in parentheses if its precedence is too low for the place of `node`.
pub(super) fn fitted(node: Node, text: &str, precedence: u8) -> String {
    if precedence < node.required_precedence() { format!("({text})") } else { text.to_owned() }
}

pub(super) fn replace_expression(node: Node, text: &str, precedence: u8) -> Edit {
    Edit::new().replace(node.span(), fitted(node, text, precedence))
}

pub(super) fn replace_by_literal(node: Node, literal: &str) -> Edit {
    replace_expression(node, literal, if literal.starts_with(['-', '(']) { UNARY } else { PRIMARY })
}

/// Puts `inner` in the place of `outer`. It cuts around `inner`, so that edits inside it still apply.
pub(super) fn keep_only(outer: Node, inner: Node) -> Edit {
    let needs_parentheses = outer.is_expression() && inner.precedence() < outer.required_precedence();
    let (before, after) = if needs_parentheses { ("(", ")") } else { ("", "") };
    wrap(outer, inner, before, after)
}

/// Replaces what `outer` has before and after `inner`.
pub(super) fn wrap(outer: Node, inner: Node, before: &str, after: &str) -> Edit {
    let outer = statement_span(outer);
    let inner = statement_span(inner);
    let sides = [(outer.start..inner.start, before), (inner.end..outer.end, after)];
    sides
        .into_iter()
        .filter(|(span, text)| !span.is_empty() || !text.is_empty())
        .map(|(span, text)| Edit::new().replace(span, text))
        .collect()
}

/// Rewrites the code around one use of a name so that the name is no longer needed: a store to it goes,
/// and the smallest arithmetic expression that reads it becomes `value`.
pub(super) fn erase_use(name: Node, value: i128) -> Option<Edit> {
    let start = if name.role() == Role::Member { name.parent() } else { name };
    for node in std::iter::once(start).chain(start.ancestors()) {
        let parent = node.parent();
        if !node.is_expression() {
            return match node.kind() {
                Kind::Designated => Some(Edit::new().delete(node.span())),
                _ if node.is_statement() && node.kind() != Kind::Declaration => Some(remove_statement(node)),
                _ => None,
            };
        }
        if node.is_discarded() {
            return Some(remove_discarded(node));
        }
        if parent.target() == Some(node) && !parent.is_discarded() && parent.kind() == Kind::Assign {
            return Some(keep_only(parent, parent.child(Role::Right)?));
        }
        let is_callee = parent.callee() == Some(node);
        if node.place() == node
            && node.access() == VariableUse::Read
            && !is_callee
            && let Some(literal) = node.ty().literal(value)
        {
            return Some(replace_by_literal(node, &literal));
        }
        // A pointer that is handed on becomes null: if it is used after all, the guard will say so.
        if node.expected_type().is_some_and(Type::is_pointer) && parent.kind() != Kind::Cast {
            return Some(Edit::new().replace(node.span(), "0"));
        }
    }
    None
}

pub(super) fn erase_uses(symbol: Symbol, value: i128) -> Option<Edit> {
    symbol.uses().map(|name| erase_use(name, value)).collect()
}

/// The expressions that could be replaced by another of their type, the largest first.
pub(super) fn replaceable<'a>(subject: &Subject<'a>) -> Vec<Node<'a>> {
    let is_replaceable =
        |node: &Node| node.kind() != Kind::Parentheses && node.is_read_expression() && !node.is_discarded();
    let mut nodes: Vec<Node> = subject.program.nodes().filter(is_replaceable).collect();
    nodes.sort_by_key(|node| std::cmp::Reverse(node.token_count()));
    nodes
}

pub(super) fn largest_first(edits: impl IntoIterator<Item = Edit>) -> Vec<Edit> {
    let mut edits: Vec<Edit> = edits.into_iter().collect();
    edits.sort_by_cached_key(|edit| -edit.gain());
    edits
}

/// The statements of a block, or the statement itself.
pub(super) fn statements_of(body: Node<'_>) -> Vec<Node<'_>> {
    if body.kind() == Kind::Block { body.children().collect() } else { vec![body] }
}

/// The text of `node` with some nodes inside it replaced.
pub(super) fn text_with<'a>(node: Node<'a>, replacement: impl Fn(Node<'a>) -> Option<String>) -> String {
    let source = node.program().source();
    let mut done = node.span().start;
    let mut out = String::new();
    for inner in node.subtree() {
        if inner.span().start >= done
            && let Some(text) = replacement(inner)
        {
            out.extend([&source[done..inner.span().start], " ", &text, " "]);
            done = inner.span().end;
        }
    }
    out + &source[done..node.span().end]
}

/// The index in the launch of a parameter of the launched kernel.
pub(super) fn argument_index(subject: &Subject, parameter: Symbol) -> Option<usize> {
    let index = subject.kernel?.parameters().iter().position(|each| each.declared_symbol() == Some(parameter))?;
    (index < subject.launch.args().len()).then_some(index)
}

/// The edit `pin` with the first half of a block's statements deleted, and with the second.
pub(super) fn halves_removed(block: Option<Node>, pin: &Edit) -> Vec<Edit> {
    let statements = block.filter(|block| block.kind() == Kind::Block).into_iter().flat_map(Node::children);
    let optional: Vec<Node> =
        statements.filter(|one| !matches!(one.kind(), Kind::Declaration | Kind::Typedef | Kind::Return)).collect();
    let (first, second) = optional.split_at(optional.len() / 2);
    let without = |half: &[Node]| half.iter().fold(pin.clone(), |edit, statement| edit.delete(statement.span()));
    [first, second].into_iter().filter(|half| !half.is_empty()).map(without).collect()
}

/// Gives the launch these buffers, in place of all its arguments, and one work-item for each of so many rows.
pub(super) fn relaunch(subject: &Subject, buffers: impl IntoIterator<Item = Data>, rows: usize, group: usize) -> Edit {
    let removed = (0..subject.launch.args().len()).map(Change::RemoveArg);
    let added = buffers.into_iter().map(Arg::buffer).map(Change::AddArg);
    let range = Change::SetRange(Range { global: vec![rows], local: Some(vec![group]), offset: None });
    removed.chain(added).chain([range]).fold(Edit::new(), Edit::change)
}
