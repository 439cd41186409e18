//! The user's other builds of the same files, which a patch must leave as they were.
//!
//! A helper has the types of the build that failed, and stands where that build can see it. So each macro that the
//! files test is set otherwise in turn. Where the patch then breaks the build, or a helper gets other types, the patch
//! goes under a condition that rules that build out.

use std::collections::{BTreeMap, BTreeSet};

use super::files::PatchedFiles;
use super::version::Version;
use crate::case::Case;
use crate::syntax::token::{self, TokenKind};
use crate::syntax::{Kind, Node, SymbolKind};

/// Each is preprocessed twice.
const MAX_CONFIGURATIONS: usize = 40;

/// The terms of the condition. There are none if the patch suits every build that was tried.
pub(super) fn conditions(patched: &Version, original: &Case) -> anyhow::Result<BTreeSet<String>> {
    let own = &patched.candidate.case;
    let known: BTreeSet<&str> =
        original.program().symbols_of(SymbolKind::Function).map(|function| function.name()).collect();
    let helpers: BTreeSet<&str> =
        own.program().symbols_of(SymbolKind::Function).map(|function| function.name()).collect();
    let helpers = &helpers - &known;
    let mut conditions = BTreeSet::new();
    if helpers.is_empty() {
        return Ok(conditions);
    }
    let own_calls = calls_of(own, &helpers);
    for (option, condition) in other_configurations(patched).into_iter().take(MAX_CONFIGURATIONS) {
        let before = patched.configured(&PatchedFiles::default(), Some(&option))?;
        let Some(before) = before.filter(|before| before.digest() != original.digest()) else { continue };
        let is_spoiled = patched.configured(&patched.files, Some(&option))?.is_none_or(|after| {
            after.program().flaws().count() > before.program().flaws().count()
                || (has_doubles(&after) && !has_doubles(&before))
                || !calls_of(&after, &helpers).is_subset(&own_calls)
        });
        if is_spoiled {
            conditions.insert(condition);
        }
    }
    Ok(conditions)
}

/// A device may lack them.
fn has_doubles(case: &Case) -> bool {
    case.program().root().tokens().any(|token| token.starts_with("double"))
}

/// Each helper's name, with the types that it is given.
fn calls_of(case: &Case, helpers: &BTreeSet<&str>) -> BTreeSet<String> {
    let described = |call: Node| {
        let name = call.callee().map(Node::text).filter(|name| helpers.contains(name))?;
        let types: Vec<_> = call.arguments().map(|argument| argument.ty().number()).collect();
        Some(format!("{name} {types:?}"))
    };
    case.program().all(Kind::Call).filter_map(described).collect()
}

/// Each as an option, with the condition that holds in the user's own build and not in that one.
fn other_configurations(version: &Version) -> Vec<(String, String)> {
    let options = version.options();
    let given = options.definitions.iter().filter_map(|option| option.strip_prefix("-D"));
    let given: BTreeMap<&str, &str> =
        given.map(|definition| definition.split_once('=').unwrap_or((definition, "1"))).collect();
    let texts = || version.candidate.map.files().filter(|(name, _)| !name.starts_with('<')).map(|(_, text)| text);
    let directives = texts().flat_map(token::tokens).filter(|token| token.kind == TokenKind::Directive);
    let mut defined = BTreeSet::new();
    // With the numbers that stand in the same tests.
    let mut tested: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for directive in directives {
        let words: Vec<token::Token> = token::directive_tokens(directive.text).collect();
        match words.split_first().map(|(first, rest)| (first.text, rest)) {
            Some(("define", [name, ..])) => drop(defined.insert(name.text)),
            Some(("if" | "elif" | "ifdef" | "ifndef", rest)) => {
                let numbers = rest.iter().map(|word| word.text).filter(|word| word.parse::<u64>().is_ok());
                for name in rest.iter().filter(|word| word.kind == TokenKind::Word && word.text != "defined") {
                    tested.entry(name.text).or_default().extend(numbers.clone());
                }
            }
            _ => {}
        }
    }
    let mut configurations = Vec::new();
    for (name, numbers) in tested {
        // One of these two changes nothing.
        if !defined.contains(name) {
            configurations.push((format!("-U{name}"), format!("defined({name})")));
            configurations
                .extend((!given.contains_key(name)).then(|| (format!("-D{name}"), format!("!defined({name})"))));
        }
        for number in numbers.into_iter().filter(|number| given.get(name).is_some_and(|own| own != number)) {
            configurations.push((format!("-D{name}={number}"), format!("{name} != {number}")));
        }
    }
    configurations
}
