//! Keeps private files out of a result: before the first save, stand-ins take the place of all that came from them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Reads;
use super::anonymize::confirm_renamed;
use super::reduce::Test;
use super::trim::{STAND_INS, with_data, with_other_data};
use crate::case::{Case, Edit, Patch};
use crate::engine::Confirmed;
use crate::os;
use crate::passes::{self, Anonymous, Private};
use crate::syntax::token::{self, Token, TokenKind};

/// The case with stand-ins, and the files that they stand for. It is an error if the failure needs one of those.
/// `kernel` is the text of the kernel's own file.
pub(super) fn replace<T: Test>(
    test: &T,
    start: Confirmed<T::Baseline>,
    kernel: &str,
    reads: &Reads,
) -> anyhow::Result<(Confirmed<T::Baseline>, BTreeSet<PathBuf>)> {
    let mut confirmed = start;
    let (private, public) = reads.texts();
    let mut replaced: BTreeSet<PathBuf> = private.iter().map(|path| path.to_path_buf()).collect();
    if let Some(first) = private.first() {
        let public = format!("{kernel}\n{}", read_all(&public)?);
        let hidden = without_text(&confirmed.case, &read_all(&private)?, &public);
        confirmed = confirm_renamed(test, &confirmed.baseline, hidden)?.with_context(|| needed(first))?;
    }
    for index in 0..confirmed.case.launch.args().len() {
        let arg = confirmed.case.launch.args()[index].clone();
        let Some(data) = arg.data() else { continue };
        // A reduction has no use for the expected output, which may come from a private file too.
        confirmed.case = with_data(&confirmed.case, [(index, data.clone())]);
        if let Some(path) = reads.private_origin(data.bytes.digest()).filter(|_| !data.is_plain()) {
            confirmed = with_other_data(test, &confirmed, &[index], &STAND_INS)?.with_context(|| needed(path))?;
            replaced.insert(path.clone());
        }
    }
    Ok((confirmed, replaced))
}

fn needed(path: &Path) -> String {
    format!(
        "the failure needs the content of {}, so the result would hold parts of it\n\
         That file is hidden or outside the kernel's folder. If it is fit to post, name it or its folder with --publish.",
        path.display()
    )
}

fn read_all(paths: &[&PathBuf]) -> anyhow::Result<String> {
    let read = |path: &&PathBuf| os::read_text(path).with_context(|| format!("cannot read {}", path.display()));
    Ok(paths.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?.join("\n"))
}

/// With those of directives.
fn all_tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    token::tokens(text).flat_map(|outer| match outer.kind {
        TokenKind::Directive => token::directive_tokens(outer.text)
            .map(|inner| Token { start: outer.start + inner.start, ..inner })
            .collect(),
        _ => vec![outer],
    })
}

/// A macro can paste and quote tokens, so a name or a string stays only if the `public` text has it.
fn without_text(case: &Case, private: &str, public: &str) -> Anonymous {
    let private: HashSet<&str> = all_tokens(private).map(|token| token.text).collect();
    let is_secret_number = |token: &Token| {
        let is_number = token.kind == TokenKind::Number || token.text.starts_with('\'');
        is_number && private.contains(token.text) && !matches!(token.text, "0" | "1")
    };
    let stand_in =
        |token: Token| Edit::new().replace(token.span(), if token.text.contains('.') { "1.0f" } else { "1" });
    let numbers: Edit = all_tokens(case.source()).filter(is_secret_number).map(stand_in).collect();
    let case = Patch::of([&numbers]).apply(case);

    let public: HashSet<&str> = all_tokens(public).map(|token| token.text).collect();
    let is_public = |part: &Private| match part {
        Private::Data(_) | Private::Option(_) => true,
        Private::Text(text) | Private::Foreign(text) | Private::Name(text) => {
            let is_comment = text.starts_with('/');
            !is_comment && all_tokens(text).all(|token| public.contains(token.text))
        }
    };
    let kept = passes::anonymous(&case, &BTreeSet::new()).replaced.into_iter().filter(is_public).collect();
    passes::anonymous(&case, &kept)
}

#[test]
fn no_name_string_or_number_of_a_private_file_stays() {
    let private =
        "#define PIN 4711\n#pragma secret\nint secret[] = {PIN, 0x5ec, 's', 1}; constant char text[] = \"secret\";";
    let public = "kernel void own(global int *mine) { *mine = 30; }";
    let source = format!("{private} int pasted_secret; {public}");
    let case = Case::new(source, crate::syntax::Language::OpenCl, Default::default());
    let hidden = without_text(&case, private, public).case;
    assert!(hidden.source().contains(public));
    for secret in ["secret", "4711", "0x5ec", "'s'", "PIN"] {
        assert!(!hidden.source().contains(secret), "{}", hidden.source());
    }
}
