//! What the preprocessor knows as it goes. The files beside this one each add one job to it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::definition::Macro;
use super::error::{ExpansionWork, Result};
use super::lexer::{Lexer, Spliced};
use super::token::{PpToken, PpTokenKind, Spacing, SpellingId, Symbols};
use crate::source::map::{Origin, Position, SourceFiles};
use crate::source::snapshot::HeaderSnapshot;

/// More would push the result off the screen.
const MAX_WARNINGS: usize = 8;

#[derive(Clone, Default)]
pub(super) enum Meaning {
    /// The source has not said, so a driver may define it.
    #[default]
    Unknown,
    Undefined,
    Macro(Rc<Macro>),
    /// A macro of the device's, which conditions see but which stays a name in the text.
    Predefined(Rc<Macro>),
    /// One that the preprocessor works out, such as `__LINE__`.
    BuiltIn(fn(&mut Preprocessor, PpToken) -> Result<PpToken>),
}

#[derive(Clone, Default)]
pub(super) struct Name {
    pub meaning: Meaning,
    /// Its replacement is being read, so it is not replaced again.
    pub is_expanding: bool,
}

/// A file that is being read.
pub(super) struct Frame {
    pub lexer: Lexer,
    /// `None` for standard input, and for definitions that are in no file.
    pub path: Option<PathBuf>,
    /// Where in the search path `#include_next` goes on.
    pub next_folder: usize,
    pub conditionals: Vec<Conditional>,
    /// How far the file has been copied to `Includes::flattened`.
    pub copied: Position,
}

/// An `#if` whose `#endif` is still to come.
pub(super) struct Conditional {
    pub directive: PpToken,
    pub has_else: bool,
}

#[derive(Default)]
pub(super) struct Includes {
    pub search_path: Vec<PathBuf>,
    pub snapshot: HeaderSnapshot,
    /// By canonical path, as is `once`.
    pub read: FxHashMap<PathBuf, Rc<Spliced>>,
    pub once: FxHashSet<PathBuf>,
    /// Of all inclusions so far, repeated ones too.
    pub count: usize,
    pub bytes: usize,
    /// The text so far, with each included file in the place of its directive.
    pub flattened: String,
}

pub(super) struct Preprocessor {
    pub symbols: Symbols,
    pub files: SourceFiles,
    pub includes: Includes,
    /// As in `Options`.
    pub maps_to_definitions: bool,
    /// The file that is being read comes last, after those that include it.
    pub frames: Vec<Frame>,
    /// Tokens to read before the file goes on, the next one last.
    pub pending: Vec<PpToken>,
    /// By symbol.
    names: Vec<Name>,
    /// What `#pragma push_macro` saved.
    pub pushed: FxHashMap<SpellingId, Vec<Meaning>>,
    /// How many arguments or directives are being expanded on their own, one inside the other.
    pub depth: usize,
    /// Predefined macros are replaced like any other, as they are in a condition.
    pub expands_predefined: bool,
    pub counter: usize,
    pub work: ExpansionWork,
    /// The unknown names that conditions depended on.
    pub tested: BTreeSet<String>,
    pub warnings: Vec<(Origin, String)>,
}

impl Preprocessor {
    pub fn new(search_path: Vec<PathBuf>, snapshot: HeaderSnapshot) -> Preprocessor {
        Preprocessor {
            symbols: Symbols::new(),
            files: SourceFiles::default(),
            includes: Includes { search_path, snapshot, ..Includes::default() },
            maps_to_definitions: false,
            frames: Vec::new(),
            pending: Vec::new(),
            names: Vec::new(),
            pushed: FxHashMap::default(),
            depth: 0,
            expands_predefined: false,
            counter: 0,
            work: ExpansionWork::default(),
            tested: BTreeSet::new(),
            warnings: Vec::new(),
        }
    }

    pub fn name(&mut self, symbol: SpellingId) -> &mut Name {
        if symbol.index() >= self.names.len() {
            self.names.resize(symbol.index() + 1, Name::default());
        }
        &mut self.names[symbol.index()]
    }

    /// Makes every macro so far one that stays a name in the text.
    pub fn predefine_all(&mut self) {
        for name in &mut self.names {
            if let Meaning::Macro(definition) = &name.meaning {
                name.meaning = Meaning::Predefined(definition.clone());
            }
        }
    }

    /// For a condition, which thereby depends on the name.
    pub fn is_defined(&mut self, name: PpToken) -> bool {
        match self.name(name.symbol).meaning {
            Meaning::Unknown => {
                self.tested.insert(self.symbols[name].to_owned());
                false
            }
            Meaning::Undefined => false,
            _ => true,
        }
    }

    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the outermost file stays until it has been read")
    }

    /// The file's next token, be it part of a directive or not.
    pub fn lex(&mut self) -> Result<PpToken> {
        self.frames.last_mut().map_or(Ok(PpToken::default()), |frame| frame.lexer.next(&mut self.symbols))
    }

    /// A new token in the place of `at`.
    pub fn token(&mut self, kind: PpTokenKind, spelling: &str, at: PpToken) -> PpToken {
        PpToken { kind, symbol: self.symbols.intern(spelling), gap: at.gap, origin: at.origin, ..PpToken::default() }
    }

    /// The tokens as text, with a space for each gap between them.
    pub fn spell(&mut self, tokens: &[PpToken]) -> Result<String> {
        let mut text = String::new();
        for &token in tokens {
            self.work.add(self.symbols[token].len(), token)?;
            text.extend([if token.gap == Spacing::None || text.is_empty() { "" } else { " " }, &self.symbols[token]]);
        }
        Ok(text)
    }

    pub fn warn(&mut self, origin: Origin, message: String) {
        if self.warnings.len() < MAX_WARNINGS && self.warnings.iter().all(|warning| warning.0 != origin) {
            self.warnings.push((origin, message));
        }
    }
}
