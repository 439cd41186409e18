//! The user's kernel with the patch so far: its files, and the case that they give.

use std::collections::HashSet;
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
use crate::syntax::{Kind, Node, Span, token};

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

    fn counts_lines(&self) -> bool {
        self.candidate.map.files().any(|(_, text)| text.contains("__LINE__"))
    }

    pub fn options(&self) -> Options {
        self.loaded.input.options.clone()
    }

    /// All that the remedies can change in these files.
    pub fn changes(&self, platform: &str) -> anyhow::Result<Vec<Change>> {
        let by_definitions = self.preprocessed(&self.files, Options { maps_to_definitions: true, ..self.options() })?;
        let uses = Placement::new(&self.candidate.case, &self.candidate.map);
        let definitions = Placement::new(&by_definitions.case, &by_definitions.map);
        let mut all: Vec<Change> = Remedy::all_for(platform)
            .flat_map(|remedy| changes(remedy, &self.candidate.case, &uses, &definitions))
            .collect();
        let definition = regex::regex!(r"(?m)^\s*#\s*define\s+(\w+)");
        let defined = self.candidate.map.files().flat_map(|(_, text)| definition.captures_iter(text));
        let macros: HashSet<String> = defined.map(|found| found[1].to_owned()).collect();
        for helper in all.iter_mut().flat_map(|change| &mut change.sites).flat_map(|site| &mut site.helpers) {
            helper.avoid(|name| macros.contains(name));
        }
        Ok(all)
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
        let counts_lines = self.counts_lines();
        let [actual, intended] = [&candidate.case, &intended].map(|case| tokens_by_part(case, &helpers, counts_lines));
        let is_as_intended = actual == intended
            && candidate.case.program().flaws().count() <= self.candidate.case.program().flaws().count();
        Ok(is_as_intended.then_some(Version { loaded: self.loaded, files, candidate }))
    }

    /// What some files give with one more `-D` or `-U`. `None` if they do not preprocess.
    pub fn configured(&self, files: &PatchedFiles, option: Option<&str>) -> anyhow::Result<Option<Case>> {
        let mut options = self.options();
        options.definitions.extend(option.map(str::to_owned));
        Ok(unless_broken(self.preprocessed(files, options))?.map(|candidate| candidate.case))
    }

    /// The files with the patch under `#if condition`, if that is this very version with the `option`.
    pub fn under(&self, condition: &str, option: Option<&str>) -> anyhow::Result<Option<PatchedFiles>> {
        let files = self.files.guarded(condition);
        let counts_lines = self.counts_lines();
        let own = tokens_by_part(&self.candidate.case, &[], counts_lines);
        let is_faithful =
            self.configured(&files, option)?.is_some_and(|case| tokens_by_part(&case, &[], counts_lines) == own);
        Ok(is_faithful.then_some(files))
    }
}

fn unless_broken(preprocessed: anyhow::Result<Candidate>) -> anyhow::Result<Option<Candidate>> {
    match preprocessed {
        Err(error) if error.is::<Problem>() => Err(error),
        other => Ok(other.ok()),
    }
}

/// The tokens of each helper, wherever it stands, and then all the others. Where the source `counts_lines`, its numbers
/// are left out: a patch moves lines.
fn tokens_by_part<'a>(case: &'a Case, helpers: &[&Helper], counts_lines: bool) -> Vec<Vec<&'a str>> {
    let is_helper = |function: &Node| {
        function.declared_symbol().is_some_and(|symbol| helpers.iter().any(|helper| helper.name == symbol.name()))
    };
    let spans: Vec<Span> = case.program().all(Kind::Function).filter(is_helper).map(Node::span).collect();
    let mut parts = vec![Vec::new(); spans.len() + 1];
    for token in token::tokens(case.source()).filter(|token| !counts_lines || token.text.parse::<u32>().is_err()) {
        let part = spans.iter().position(|span| span.contains(&token.start));
        let part = &mut parts[part.unwrap_or(spans.len())];
        // Applying an edit drops the comma that ends a list.
        part.pop_if(|last| *last == "," && token.text == "}");
        part.push(token.text);
    }
    parts
}
