//! Replaces every name and string of the author's. It makes nothing smaller, so it is not in the list of passes.
//!
//! `float blur(float radius) {…}` → `float f1(float v1) {…}`

use std::collections::{HashMap, HashSet};

use crate::case::{Case, Edit, Patch};
use crate::syntax::token::{self, Token, TokenKind};
use crate::syntax::{Kind, SymbolKind};

/// Names are replaced by their spelling and not by scope, so that unparsed regions and macros are covered too.
pub(crate) fn anonymous(case: &Case) -> Case {
    let (program, source) = (case.program(), case.source());
    let mut authors: Vec<(&str, &str)> =
        program.symbols().map(|symbol| (symbol.name(), prefix(symbol.kind()))).collect();
    let mut tokens: Vec<Token> = Vec::new();
    let mut edit: Edit = token::comments(source).map(|gap| Edit::new().replace(gap, "\n")).collect();
    for token in token::tokens(source) {
        if token.kind != TokenKind::Directive {
            tokens.push(token);
            continue;
        }
        let words: Vec<Token> =
            token::directive_tokens(token.text).map(|word| Token { start: word.start + token.start, ..word }).collect();
        match words.iter().map(|word| word.text).collect::<Vec<_>>()[..] {
            ["define", name, ..] => authors.push((name, "M")),
            ["pragma", "OPENCL" | "unroll" | "nounroll" | "clang" | "pack" | "STDC", ..] => continue,
            ["pragma" | "line" | "warning", ..] => edit = edit.delete(token.span()),
            _ => {}
        }
        tokens.extend(words.into_iter().skip(1));
    }

    // A built-in keeps its name, even where the author has used the same one for a variable or a field.
    let builtins: HashSet<usize> = program
        .all(Kind::Name)
        .filter(|name| name.symbol().is_none() && is_builtin_place(*name))
        .map(|name| name.span().start)
        .collect();
    let launched = case.launch.call.as_ref().map(|call| call.kernel.as_str());
    let names = new_names(&authors, launched, &tokens);
    for token in tokens.iter().filter(|token| !builtins.contains(&token.start)) {
        match (token.kind, names.get(token.text)) {
            (TokenKind::Word, Some(name)) => edit = edit.replace(token.span(), name),
            (TokenKind::Quoted, _) if token.text.starts_with('"') => {
                edit = edit.replace(token.span(), blank_string(token.text))
            }
            _ => {}
        }
    }
    let mut renamed = Patch::of([&edit]).apply(case);
    if let Some(call) = &mut renamed.launch.call {
        call.kernel = names.get(call.kernel.as_str()).cloned().unwrap_or(call.kernel.clone());
    }
    renamed
}

fn prefix(kind: SymbolKind) -> &'static str {
    match kind {
        SymbolKind::Variable | SymbolKind::Parameter => "v",
        SymbolKind::Function => "f",
        SymbolKind::Typedef | SymbolKind::Tag => "T",
        SymbolKind::Field => "m",
        SymbolKind::Enumerator => "E",
        SymbolKind::Label => "L",
    }
}

fn is_builtin_place(name: crate::syntax::Node) -> bool {
    let is_swizzle = name.parent().kind() == Kind::Member
        && name.parent().children().next().is_some_and(|owner| owner.ty().innermost().vector().is_some());
    is_swizzle
        || name.parent().kind() == Kind::Attribute
        || (name.parent().callee() == Some(name) && *name.parent().ty() != crate::syntax::Type::Unknown)
}

/// Numbered in order of appearance.
fn new_names<'a>(
    authors: &[(&'a str, &'static str)],
    launched: Option<&str>,
    tokens: &[Token<'a>],
) -> HashMap<&'a str, String> {
    let prefixes: HashMap<&str, &str> = authors.iter().rev().copied().filter(|(name, _)| *name != "main").collect();
    let (mut names, mut counts) = (HashMap::new(), HashMap::new());
    for (name, prefix) in tokens.iter().filter_map(|token| Some((token.text, *prefixes.get(token.text)?))) {
        names.entry(name).or_insert_with(|| match Some(name) == launched {
            true => "k".into(),
            false => format!("{prefix}{}", counts.entry(prefix).and_modify(|count| *count += 1).or_insert(1)),
        });
    }
    names
}

/// Keeps the conversions and line ends that `printf` needs, and the length.
fn blank_string(literal: &str) -> String {
    let kept =
        regex::regex!(r#"%[-+ #0]*[0-9]*(\.[0-9]+)?(v[0-9]+)?(hh|hl|h|l)?[diouxXfFeEgGaAcsp%]|\\n|(?<other>\\.|[^ ])"#);
    let blank = kept.replace_all(&literal[1..literal.len() - 1], |found: &regex::Captures| {
        if found.name("other").is_some() { "_".into() } else { found[0].to_owned() }
    });
    format!("\"{blank}\"")
}

#[test]
fn leaves_only_opencls_own_names() {
    use super::testing::*;
    let source = "#pragma secret\ntypedef struct { int x; } Secret; // secret\n\
                  kernel void blur(global Secret *min, int2 v) { min->x = v.x; printf(\"secret %d\\n\", 1); }\n\
                  int g(int a) { return min(a, 1); }";
    let after = anonymous(&case(source, "kernel = 'blur'\nglobal = [1]"));
    let wanted = "typedef struct { int m1; } T1; kernel void k(global T1 *v1, int2 v2) { v1->m1 = v2.x; printf(\"______ %d\\n\", 1); } \
                  int f1(int v3) { return min(v3, 1); }";
    assert_eq!(spaced(after.source()), spaced(wanted));
    assert!(!after.source().contains("secret"));
    assert_eq!(after.launch.call.unwrap().kernel, "k");
}
