//! Keeps only the statements of the kernel that can affect one buffer.
//!
//! `a = n; b = n; good[0] = a; bad[0] = b;` → `b = n; bad[0] = b;`
//!
//! It goes by names and ignores order, so it keeps more than it must. It tries the buffers in which the failure
//! shows or, for a crash or a hang, each buffer in turn and then none: the barriers and jumps alone.

use std::collections::{HashMap, HashSet};

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{remove_declared, remove_statement};
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind, Type, VariableUse, builtins};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let Some((kernel, body)) = subject.kernel.and_then(|kernel| Some((kernel, kernel.child(Role::Body)?))) else {
        return Vec::new();
    };
    let parameters = kernel.parameters();
    let mut targets = subject.seen.suspects.clone();
    if targets.is_empty() {
        let is_writable =
            |index: &usize| parameters.get(*index).is_some_and(|parameter| !parameter.has_qualifier("const"));
        targets = subject.launch.memories().map(|(index, _)| index).filter(is_writable).collect();
    }
    let buffers = targets.iter().filter_map(|&index| parameters.get(index)?.declared_symbol()).map(Some);
    let seeds = buffers.chain(subject.seen.suspects.is_empty().then_some(None));
    let steps = Steps::of(body);
    let mut slices: Vec<Edit> = seeds.map(|seed| steps.cut(body, seed)).filter(|edit| !edit.is_empty()).collect();
    // Smaller slices are cheaper to try, and win more.
    slices.sort_by_key(|edit| -edit.gain());
    slices.into_iter().take(8).map(Edit::moved).collect()
}

/// A step is a declarator, or a statement that holds no other.
struct Steps<'a> {
    /// For each symbol, the steps that are needed if it is.
    affecting: HashMap<usize, Vec<Node<'a>>>,
    always: Vec<Node<'a>>,
}

impl<'a> Steps<'a> {
    fn of(body: Node<'a>) -> Steps<'a> {
        let synchronising = synchronising_functions(body);
        let synchronises = |node: Node| {
            node.builtin().is_some_and(builtins::synchronises)
                || node.symbol().is_some_and(|symbol| synchronising.contains(&symbol.index()))
        };
        let mut steps = Steps { affecting: HashMap::new(), always: Vec::new() };
        for node in body.subtree() {
            let is_declarator = node.role() == Role::Declarator && node.parent().kind() == Kind::Declaration;
            let is_leaf = is_declarator || node.kind() == Kind::Evaluate;
            let is_header =
                node.is_expression() && node.parent().is_statement() && node.parent().kind() != Kind::Evaluate;
            if matches!(node.kind(), Kind::Goto | Kind::Labelled | Kind::Return | Kind::Unparsed | Kind::Typedef)
                || ((is_leaf || is_header) && node.subtree().any(synchronises))
            {
                steps.always.push(node);
            } else if is_leaf || is_header {
                for symbol in node.all(Kind::Name).filter(|name| may_change(*name)).filter_map(Node::symbol) {
                    steps.affecting.entry(symbol.index()).or_default().push(node);
                }
            }
        }
        steps
    }

    fn cut(&self, body: Node<'a>, seed: Option<Symbol>) -> Edit {
        let mut kept = HashSet::from([body.id()]);
        let mut needed = HashSet::new();
        let mut symbols: Vec<usize> = seed.map(Symbol::index).into_iter().collect();
        let mut pending = self.always.clone();
        loop {
            while let Some(symbol) = symbols.pop() {
                pending.extend(self.affecting.get(&symbol).filter(|_| needed.insert(symbol)).into_iter().flatten());
            }
            let Some(node) = pending.pop() else { break };
            if !kept.insert(node.id()) {
                continue;
            }
            pending.push(node.parent());
            match node.kind() {
                Kind::Block | Kind::Labelled => {}
                Kind::Declaration if node.is_statement() => {}
                _ if node.is_statement() => {
                    pending.extend(node.children().filter(|part| !part.is_statement()));
                    let is_own_jump = |jump: &Node| {
                        matches!(jump.kind(), Kind::Break | Kind::Continue | Kind::Case)
                            && jump.jump_target() == Some(node)
                    };
                    pending.extend(node.subtree().filter(is_own_jump));
                }
                _ => symbols.extend(node.mentions().filter(|symbol| symbol.is_variable()).map(Symbol::index)),
            }
        }
        let dropped =
            body.subtree().skip(1).filter(|node| !kept.contains(&node.id()) && kept.contains(&node.parent().id()));
        let removal = |node: Node| match node.parent().kind() {
            Kind::Declaration => {
                node.parent().declared().find(|declared| declared.declarator == node).map(remove_declared)
            }
            _ => (node.is_statement() && node.text() != ";").then(|| remove_statement(node)),
        };
        dropped.filter_map(removal).collect()
    }
}

/// Whether this mention declares a variable, or may change it or what it points to.
fn may_change(name: Node) -> bool {
    let Some(symbol) = name.symbol().filter(|symbol| symbol.is_variable()) else { return false };
    if name.role() == Role::Declarator || name.access() != VariableUse::Read {
        return true;
    }
    let is_shared_memory = matches!(symbol.ty(), Type::Pointer(..) | Type::Opaque(_))
        && !symbol.declared().declaration.has_qualifier("const");
    let reached = name.ancestors().take_while(|outer| outer.base() == Some(name)).last().unwrap_or(name);
    is_shared_memory && (reached.access() != VariableUse::Read || reached.ty().number().is_none())
}

fn synchronising_functions(body: Node) -> HashSet<usize> {
    let calls = body.program().all(Kind::Call).filter(|call| call.builtin().is_some_and(builtins::synchronises));
    let mut pending: Vec<Node> = calls.collect();
    let mut found = HashSet::new();
    while let Some(place) = pending.pop() {
        let function = place.enclosing(Kind::Function).and_then(Node::declared_symbol);
        if let Some(function) =
            function.filter(|function| function.kind() == SymbolKind::Function && found.insert(function.index()))
        {
            pending.extend(function.uses());
        }
    }
    found
}

#[test]
fn keeps_what_feeds_the_suspect() {
    use crate::passes::testing::*;
    let launch = "kernel = 'k'\nglobal = [1]\n[[arg]]\nbuffer = 'int'\ncount = 1\n[[arg]]\nbuffer = 'int'\ncount = 1";
    let kernel = |body: &str| format!("kernel void k(global int *good, global int *bad) {{ {body} }}");
    let before = kernel(
        "int a = 1, b = 2; for (int i = 0; i < 3; i++) { a += b; b++; if (i) break; } barrier(1); good[0] = a; bad[0] = b;",
    );
    let seen = crate::case::Observations { suspects: vec![1], ..Default::default() };
    let after = kernel("int b = 2; for (int i = 0; i < 3; i++) { b++; if (i) break; } barrier(1); bad[0] = b;");
    find(results(propose, &case(&before, launch), &seen), &after);
    offers_nothing(propose, &before);
}
