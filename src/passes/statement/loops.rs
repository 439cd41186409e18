//! Writes a loop in a shorter or plainer form.
//!
//! `for (; i < n;) …` → `while (i < n) …`, and `int i = 0; while (c) { …; i++; }` → `for (int i = 0; c; i++) …`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{remove_statement, statement_span, statements_of, wrap};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let forms = |repeated: Node| {
        [as_while(repeated), as_if(repeated), tested_first(repeated), with_update(repeated), with_start(repeated)]
    };
    subject.program.nodes().filter(|node| node.is_loop()).flat_map(forms).flatten().map(Edit::moved).collect()
}

/// The three parts of a loop's header, as a `for` would have them.
fn header(repeated: Node<'_>) -> [&str; 3] {
    [Role::Start, Role::Condition, Role::Update]
        .map(|role| repeated.child(role).map_or("", |part| part.text().trim_end_matches(';')))
}

fn rewritten(repeated: Node, [start, condition, update]: [&str; 3]) -> Option<Edit> {
    let header = match (start, condition, update) {
        ("", "", "") => "while (1)".into(),
        ("", _, "") => format!("while ({condition})"),
        (_, "1", _) => format!("for ({start};; {update})"),
        _ => format!("for ({start}; {condition}; {update})"),
    };
    Some(wrap(repeated, repeated.child(Role::Body)?, &header, ""))
}

fn as_while(repeated: Node) -> Option<Edit> {
    let [start, condition, update] = header(repeated);
    let is_shorter = repeated.kind() == Kind::Do
        || (repeated.kind() == Kind::For && (condition == "1" || (start, update) == ("", "")));
    rewritten(repeated, [start, condition, update]).filter(|_| is_shorter)
}

fn as_if(repeated: Node) -> Option<Edit> {
    (repeated.kind() == Kind::While).then(|| Edit::new().replace(repeated.operator_span(), "if"))
}

/// `while (1) { if (c) break; … }` → `while (!(c)) { … }`
fn tested_first(repeated: Node) -> Option<Edit> {
    let leaves = |test: &Node| {
        test.kind() == Kind::If
            && test.child(Role::Else).is_none()
            && test.child(Role::Then).is_some_and(|then| matches!(then.kind(), Kind::Break | Kind::Return))
    };
    let test = statements_of(repeated.child(Role::Body)?).into_iter().find(leaves)?;
    let [start, _, update] = header(repeated);
    let condition = super::conditions::negated(test.child(Role::Condition)?);
    Some(rewritten(repeated, [start, &condition, update])?.and(remove_statement(test)))
}

fn with_update(repeated: Node) -> Option<Edit> {
    let [start, condition, update] = header(repeated);
    let last = statements_of(repeated.child(Role::Body)?).pop().filter(|last| last.kind() == Kind::Evaluate)?;
    let update = format!("{}, {update}", last.child(Role::Value)?.text());
    Some(rewritten(repeated, [start, condition, &update])?.and(remove_statement(last)))
}

fn with_start(repeated: Node) -> Option<Edit> {
    let ["", condition, update] = header(repeated) else { return None };
    let previous = repeated
        .parent()
        .children()
        .find(|sibling| sibling.next_sibling() == Some(repeated) && sibling.is_statement())?;
    let start =
        previous.text().strip_suffix(';').filter(|_| matches!(previous.kind(), Kind::Declaration | Kind::Evaluate))?;
    Some(rewritten(repeated, [start, condition, update])?.delete(statement_span(previous)))
}

#[test]
fn moves_between_forms() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "for (; n;) n--;", "while (n) n--;");
    offers_in_kernel(propose, "do n--; while (n);", "while (n) n--;");
    offers_in_kernel(propose, "for (;;) { if (n < 2) break; n--; }", "while (n >= 2) { n--; }");
    offers_in_kernel(propose, "while (n) { *o = 1; n--; }", "for (; n; n--) { *o = 1; }");
    offers_in_kernel(propose, "int i = 0; for (; i < n; i++);", "for (int i = 0; i < n; i++);");
    offers_nothing(propose, &in_kernel("if (n) n--;"));
}
