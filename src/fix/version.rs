//! The user's kernel with the patch so far: its files, and the case that they give.

use std::path::Path;

use super::changes::{Change, Placement, changes};
use super::files::PatchedFiles;
use super::layout::written;
use crate::case::Case;
use crate::events::SilentReporter;
use crate::input::{Candidate, expand};
use crate::oracle::Which;
use crate::problem::Problem;
use crate::reduce::Loaded;
use crate::remedies::{Helper, Remedy, applied};
use crate::source::{MappedText, Options};
use crate::syntax::token;

#[derive(Clone)]
pub(super) struct Version<'a> {
    loaded: &'a Loaded,
    pub files: PatchedFiles,
    /// With the user's own launch.
    pub candidate: Candidate,
}

impl<'a> Version<'a> {
    pub fn unpatched(loaded: &'a Loaded, candidate: Candidate) -> Version<'a> {
        Version { loaded, files: PatchedFiles::default(), candidate }
    }

    fn preprocessed(&self, files: &PatchedFiles, options: Options) -> anyhow::Result<Candidate> {
        let (file, snapshot) = files.overlay(&self.loaded.file);
        let side = self.loaded.sides.side(Which::Tested).driver();
        let text = expand(&file, &Options { snapshot, ..options }, side, &mut Vec::new(), &SilentReporter)?;
        let MappedText { source, map, .. } = text.unwrap_or_else(|| file.unexpanded());
        Ok(Candidate { case: self.candidate.case.with_source(source).into_original(), map, ..self.candidate.clone() })
    }

    fn options(&self) -> Options {
        self.loaded.input.options.clone()
    }

    /// All that the remedies can change in these files.
    pub fn changes(&self, platform: &str) -> anyhow::Result<Vec<Change>> {
        let by_definitions = self.preprocessed(&self.files, Options { maps_to_definitions: true, ..self.options() })?;
        let uses = Placement::new(&self.candidate.case, &self.candidate.map);
        let definitions = Placement::new(&by_definitions.case, &by_definitions.map);
        Ok(Remedy::all_for(platform)
            .flat_map(|remedy| changes(remedy, &self.candidate.case, &uses, &definitions))
            .collect())
    }

    /// `None` if the files would then not give just what the changes intend. Only the first changes get the `comment`.
    pub fn with(&self, changes: &[&Change], comment: &str) -> anyhow::Result<Option<Version<'a>>> {
        let (names, texts): (Vec<&str>, Vec<&str>) = self.candidate.map.files().unzip();
        let mut files = self.files.clone();
        for (file, text) in written(changes, &texts, self.files.is_empty().then_some(comment)) {
            files.set(Path::new(names[file]), texts[file], text)?;
        }
        let Some(candidate) = unless_broken(self.preprocessed(&files, self.options()))? else { return Ok(None) };
        let sites = Vec::from_iter(changes.iter().flat_map(|change| &change.sites));
        let intended = applied(&self.candidate.case, &sites);
        let helpers = Helper::all(sites.into_iter());
        let is_as_intended = tokens_by_part(&candidate.case, &helpers) == tokens_by_part(&intended, &helpers)
            && candidate.case.program().flaws().count() <= self.candidate.case.program().flaws().count();
        Ok(is_as_intended.then_some(Version { loaded: self.loaded, files, candidate }))
    }

    /// The files with the patch under `#ifdef name`, if they then give just this version or the `original`.
    pub fn guarded(&self, name: &str, original: &Case) -> anyhow::Result<Option<PatchedFiles>> {
        let files = self.files.guarded(name);
        let gives = |option: String, case: &Case| {
            let mut options = self.options();
            options.definitions.push(option);
            let found = unless_broken(self.preprocessed(&files, options))?;
            anyhow::Ok(found.is_some_and(|found| found.case.digest() == case.digest()))
        };
        let is_faithful = gives(format!("-D{name}"), &self.candidate.case)? && gives(format!("-U{name}"), original)?;
        Ok(is_faithful.then_some(files))
    }
}

fn unless_broken(preprocessed: anyhow::Result<Candidate>) -> anyhow::Result<Option<Candidate>> {
    match preprocessed {
        Err(error) if error.is::<Problem>() => Err(error),
        other => Ok(other.ok()),
    }
}

/// The tokens of each helper, wherever it stands, and then all the others.
fn tokens_by_part<'a>(case: &'a Case, helpers: &[&Helper]) -> Vec<Vec<&'a str>> {
    let spans: Vec<_> =
        helpers.iter().map(|helper| case.program().function(&helper.name).map(|function| function.span())).collect();
    let mut parts = vec![Vec::new(); spans.len() + 1];
    for token in token::tokens(case.source()) {
        let part = spans.iter().position(|span| span.as_ref().is_some_and(|span| span.contains(&token.start)));
        parts[part.unwrap_or(spans.len())].push(token.text);
    }
    parts
}
