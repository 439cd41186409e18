//! Keeps private files out of a result: before the first save, stand-ins take the place of all that came from them.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::Context;

use super::anonymize::confirm_renamed;
use super::job::Job;
use super::tester::Tester;
use super::trim::{STAND_INS, with_data, with_other_data};
use crate::case::{Case, Edit, Patch};
use crate::engine::Confirmed;
use crate::os;
use crate::passes::{self, Anonymous, Private};
use crate::syntax::token::{self, Token, TokenKind};

/// The case with stand-ins. It is an error if the failure needs what they stand for.
pub(super) fn replace<T: Tester>(
    job: &Job,
    tester: &T,
    start: Confirmed<T::Baseline>,
) -> anyhow::Result<Confirmed<T::Baseline>> {
    let reads = &job.reads;
    let mut confirmed = start;
    let (private, public) = reads.texts();
    let mut replaced: BTreeSet<&PathBuf> = private.iter().copied().collect();
    if !private.is_empty() {
        let kernel = if reads.is_kernel_private() { "" } else { &job.file.text };
        let public = format!("{kernel}\n{}\n{}", read_all(&public)?, reads.definitions.join(" "));
        let hidden = without_text(&confirmed.case, &public);
        confirmed = confirm_renamed(tester, &confirmed.baseline, hidden)?.with_context(|| needed(&private))?;
    }
    for index in 0..confirmed.case.launch.args().len() {
        let arg = confirmed.case.launch.args()[index].clone();
        let Some(data) = arg.data() else { continue };
        // A reduction has no use for the expected output, which may come from a private file too.
        confirmed.case = with_data(&confirmed.case, [(index, data.clone())]);
        if let Some(path) = reads.private_origin(data.bytes.digest()).filter(|_| !data.is_plain()) {
            confirmed = with_other_data(tester, &confirmed, &[index], &STAND_INS)?.with_context(|| needed(&[path]))?;
            replaced.insert(path);
        }
    }
    for path in replaced {
        let path = path.display();
        job.reporter.say(&format!(
            "note: {path} is hidden or outside the kernel's folder, so stand-ins take the place of its content"
        ));
    }
    Ok(confirmed)
}

fn needed(paths: &[&PathBuf]) -> String {
    let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
    format!(
        "the failure needs the content of {}, so the result would hold parts of it\n\
         That is hidden or outside the kernel's folder. If it is fit to post, name the file or its folder with --publish.",
        names.join(" or ")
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

/// A macro can paste and quote tokens, so a name, a string or a number stays only if the `public` text has it.
fn without_text(case: &Case, public: &str) -> Anonymous {
    let public: HashSet<&str> = all_tokens(public).map(|token| token.text).collect();
    let is_secret_number = |token: &Token| {
        let is_number = token.kind == TokenKind::Number || token.text.starts_with('\'');
        is_number && !public.contains(token.text) && !matches!(token.text, "0" | "1")
    };
    let stand_in =
        |token: Token| Edit::new().replace(token.span(), if token.text.contains('.') { "1.0f" } else { "1" });
    let numbers: Edit = all_tokens(case.source()).filter(is_secret_number).map(stand_in).collect();
    let case = Patch::of([&numbers]).apply(case);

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
    let source = format!("{private} int pasted_secret = 4711u + 30; {public}");
    let case = Case::new(source, crate::syntax::Language::OpenCl, Default::default());
    let hidden = without_text(&case, public).case;
    assert!(hidden.source().contains(public));
    for secret in ["secret", "4711", "0x5ec", "'s'", "PIN"] {
        assert!(!hidden.source().contains(secret), "{}", hidden.source());
    }
}
