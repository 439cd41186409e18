//! Finding and opening included files.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::error::{Result, error, past_limit};
use super::lexer::{Lexer, Spliced};
use super::state::{Frame, Preprocessor};
use super::token::{PpToken, PpTokenKind};
use crate::os;
use crate::source::file::read_file;
use crate::source::limits::MAX_BYTES;
use crate::source::map::Origin;
use crate::source::snapshot::plain;

/// As in clang.
const MAX_DEPTH: usize = 200;
const MAX_INCLUDES: usize = 20_000;

pub(super) struct HeaderName {
    name: String,
    is_quoted: bool,
}

impl Preprocessor {
    /// Makes `text` known to the map.
    pub fn load(&mut self, name: &str, text: &str) -> Rc<Spliced> {
        Rc::new(Spliced::new(text, self.files.add(name, text)))
    }

    pub fn enter(&mut self, file: Rc<Spliced>, path: Option<PathBuf>, next_folder: usize) {
        let copied = file.start;
        self.frames.push(Frame { lexer: Lexer::new(file), path, next_folder, conditionals: Vec::new(), copied });
    }

    /// Copies the present file to the flattened text, up to a directive that is left out, or else to its end.
    pub fn flatten(&mut self, directive: Option<Origin>) {
        let copied = self.frame().copied;
        let rest = self.files.text_from(copied);
        let before = directive.and_then(|directive| rest.get(..directive.start.checked_sub(copied)? as usize));
        self.includes.flattened += before.unwrap_or(rest);
        if let Some(directive) = directive {
            self.frame().copied = directive.end;
        } else {
            self.includes.flattened.push('\n');
        }
    }

    pub fn include(&mut self, directive: PpToken, line: &[PpToken], whole: PpToken) -> Result<()> {
        let header = self.header(line, whole)?;
        let Some((path, next_folder)) = self.find(&header, &self.symbols[directive] == "include_next") else {
            return error(whole, format!("cannot find `{}`", header.name));
        };
        let snapshot = self.includes.snapshot.clone();
        let earlier_text = snapshot.get(&path).flatten();
        let identity = match earlier_text {
            Some(_) => Some(path.canonicalize().unwrap_or_else(|_| plain(&path))),
            // Opening a pipe or a device may never end.
            None => path.canonicalize().ok().filter(|path| path.is_file()),
        };
        let Some(identity) = identity else {
            return error(whole, format!("{} is not a regular file", path.display()));
        };
        self.includes.count += 1;
        if self.includes.count > MAX_INCLUDES {
            return past_limit(whole, "files are included too often", format_args!("{MAX_INCLUDES} times"));
        }
        self.flatten(Some(whole.origin));
        if self.includes.once.contains(&identity) {
            return Ok(());
        }
        if self.frames.len() > MAX_DEPTH {
            return past_limit(whole, "includes are nested too deep", format_args!("{MAX_DEPTH} levels"));
        }
        let file = match self.includes.read.get(&identity) {
            Some(file) => file.clone(),
            None => {
                let text = earlier_text.map_or_else(|| read_file(&path), |text| Ok(text.into()));
                let text = text.or_else(|problem| error(whole, format!("{problem:#}")))?;
                let file = self.load(&path.strip_prefix(".").unwrap_or(&path).display().to_string(), &text);
                self.includes.read.insert(identity, file.clone());
                file
            }
        };
        self.includes.bytes += file.written_length;
        if self.includes.bytes > MAX_BYTES {
            return past_limit(whole, "the included text is too large", format_args!("{} MB", MAX_BYTES >> 20));
        }
        self.enter(file, Some(path), next_folder);
        Ok(())
    }

    /// `"name"`, `<name>`, or macros that give one of them.
    pub fn header(&mut self, tokens: &[PpToken], at: PpToken) -> Result<HeaderName> {
        let is_literal = tokens.first().is_some_and(|first| first.kind != PpTokenKind::Name);
        let tokens = if is_literal { tokens.to_vec() } else { self.expand(tokens)? };
        let text = self.spell(&tokens)?;
        let between = |open, close| Some(text.strip_prefix(open)?.split_once(close)?.0);
        match between('"', '"').or(between('<', '>')).filter(|name| !name.is_empty()) {
            // A source from Windows may part its folders with backslashes.
            Some(name) => Ok(HeaderName { name: name.replace('\\', "/"), is_quoted: text.starts_with('"') }),
            None => error(at, "expected a file's name, as \"name\" or <name>"),
        }
    }

    /// Its path, and where in the search path to go on from it.
    pub fn find(&self, header: &HeaderName, is_next: bool) -> Option<(PathBuf, usize)> {
        let frame = self.frames.last()?;
        let beside = frame.path.as_deref().filter(|_| header.is_quoted && !is_next).map(os::folder_of);
        let searched = self.includes.search_path.iter().map(PathBuf::as_path).zip(1..);
        // The first folder is the main file's, so going on from there must not find the same file again.
        let mut candidates = (beside.map(|folder| (folder, frame.next_folder.max(1))).into_iter())
            .chain(searched.skip(if is_next { frame.next_folder } else { 0 }))
            .map(|(folder, next): (&Path, usize)| (folder.join(&header.name), next));
        candidates.find(|(path, _)| match self.includes.snapshot.get(path) {
            Some(text) => text.is_some(),
            None => path.metadata().is_ok_and(|found| !found.is_dir()),
        })
    }
}
