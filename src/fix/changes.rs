//! From the remedies' sites in the preprocessed text to changes of the user's own files.
//!
//! A site is written around a macro's use where that is possible, and else into the macro's body. Text in a body, or in
//! an argument, may be expanded several times. It is changed only if each of its expansions is a site that asks for
//! the same change.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::case::Case;
use crate::remedies::{Place, Remedy, Site};
use crate::source::{LineMap, Written};

/// Its text is as in a `Splice`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TextEdit {
    /// As the map counts files.
    pub file: usize,
    pub start: usize,
    pub end: usize,
    /// Whether it belongs to the token before it.
    pub is_closing: bool,
    pub text: String,
}

/// The least that a patch can hold.
pub(super) struct Change {
    pub remedy: &'static Remedy,
    pub edits: Vec<TextEdit>,
    /// All that those edits rewrite.
    pub sites: Vec<Site>,
    pub is_in_macro: bool,
}

impl Change {
    pub fn marks(&self) -> impl Iterator<Item = usize> {
        self.sites.iter().flat_map(|site| &site.marks).copied()
    }
}

/// Where each token is written: by the uses of macros, or by their definitions.
pub(super) struct Placement<'a> {
    tokens: Vec<Written>,
    /// `None` for what is no file, such as a `-D` option.
    texts: Vec<Option<&'a str>>,
    /// How many tokens each place starts, and ends.
    sharers: HashMap<(usize, usize, bool), usize>,
}

impl<'a> Placement<'a> {
    pub fn new(case: &Case, map: &'a LineMap) -> Placement<'a> {
        let tokens = case.program().tokens().iter().map(|span| map.written(span.clone())).collect();
        let texts = map.files().map(|(name, text)| Path::new(name).is_file().then_some(text)).collect();
        let mut placement = Placement { tokens, texts, sharers: HashMap::new() };
        for token in 0..placement.tokens.len() {
            for is_end in [false, true] {
                if let Some((file, at)) = placement.edge(token, is_end) {
                    *placement.sharers.entry((file, at, is_end)).or_default() += 1;
                }
            }
        }
        placement
    }

    /// The file and the byte at which a token starts or ends, unless that lies within a macro's expansion.
    fn edge(&self, token: usize, is_end: bool) -> Option<(usize, usize)> {
        let Written { file, span, is_expansion } = self.tokens.get(token)?;
        let neighbour = self.tokens.get(if is_end { token + 1 } else { token.wrapping_sub(1) });
        let is_within = neighbour.is_some_and(|other| other.file == *file && span.contains(&other.span.start));
        self.texts[*file].filter(|text| text.get(span.clone()).is_some() && !(*is_expansion && is_within))?;
        Some((*file, if is_end { span.end } else { span.start }))
    }

    fn edits(&self, site: &Site) -> Option<Vec<TextEdit>> {
        let mut edits = Vec::new();
        for splice in &site.splices {
            let ((file, start), (end_file, end)) = match &splice.place {
                Place::Before(token) => (self.edge(*token, false)?, self.edge(*token, false)?),
                Place::After(token) => (self.edge(*token, true)?, self.edge(*token, true)?),
                Place::Instead(range) => (self.edge(range.start, false)?, self.edge(range.end - 1, true)?),
            };
            let is_closing = matches!(splice.place, Place::After(_));
            (file == end_file && start <= end).then_some(())?;
            edits.push(TextEdit { file, start, end, is_closing, text: splice.text.clone() });
        }
        match &edits[..] {
            [open, close] if close.is_closing && !self.is_one_expression(open, close) => None,
            _ => Some(edits),
        }
    }

    /// Whether brackets can go around what lies between the two.
    fn is_one_expression(&self, open: &TextEdit, close: &TextEdit) -> bool {
        let text = self.texts[open.file].filter(|_| open.file == close.file);
        let Some(between) = text.and_then(|text| text.get(open.start..close.start)) else { return false };
        let depth = between.chars().try_fold(0usize, |depth, character| match character {
            '(' => Some(depth + 1),
            ')' => depth.checked_sub(1),
            _ => Some(depth),
        });
        depth == Some(0)
    }

    /// Whether `sites` ask for each edit once for every time that its place is expanded.
    fn is_unanimous(&self, edits: &[TextEdit], sites: usize) -> bool {
        let mut asked: BTreeMap<&TextEdit, usize> = BTreeMap::new();
        edits.iter().for_each(|edit| *asked.entry(edit).or_default() += sites);
        asked.iter().all(|(edit, count)| self.sharers.get(&(edit.file, edit.start, edit.is_closing)) == Some(count))
    }
}

/// All that a remedy can change, in the order of the source.
pub(super) fn changes(remedy: &'static Remedy, case: &Case, uses: &Placement, definitions: &Placement) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    let mut known: BTreeMap<Vec<TextEdit>, usize> = BTreeMap::new();
    for site in (remedy.sites)(case.program()) {
        let outside = uses.edits(&site);
        let is_in_macro = outside.is_none();
        // A line break would end the macro.
        let fits_a_macro = site.splices.iter().all(|splice| !splice.text.contains('\n'));
        let Some(edits) = outside.or_else(|| definitions.edits(&site).filter(|_| fits_a_macro)) else { continue };
        let index = *known.entry(edits.clone()).or_insert(changes.len());
        if index == changes.len() {
            changes.push(Change { remedy, edits, sites: Vec::new(), is_in_macro });
        }
        changes[index].sites.push(site);
    }
    changes.retain(|change| {
        if change.is_in_macro { definitions } else { uses }.is_unanimous(&change.edits, change.sites.len())
    });
    for change in &mut changes {
        change.edits.sort();
        change.edits.dedup();
    }
    changes
}
