//! Edits, and how several of them combine.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Case;
use super::origins::{self, Origins, Piece, Relation};
use crate::launch::{self, Arg, Launch, Range};
use crate::syntax::Span;
use crate::syntax::token::{self, TokenKind};

/// One rewrite of a case: changes to its text and to its launch that belong together.
///
/// An edit need not mind commas: those that it leaves stray are removed when it is applied.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edit {
    splices: Vec<Splice>,
    changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq)]
struct Splice {
    span: Span,
    /// `None` keeps the text as it is.
    text: Option<String>,
    /// The edit relies on the old text, so no other may touch it.
    is_exclusive: bool,
    /// The old text that all of the new text stems from, if the edit has said.
    made_from: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum Change {
    RemoveArg(usize),
    SetArg(usize, Arg),
    AddArg(Arg),
    SetRange(Range),
    SetOptions(crate::launch::BuildOptions),
    /// Convert the arguments to the parameters' new types.
    Refit,
}

impl Edit {
    pub fn new() -> Edit {
        Edit::default()
    }

    fn splice(mut self, span: Span, text: Option<String>, is_exclusive: bool) -> Edit {
        self.splices.push(Splice { span, text, is_exclusive, made_from: None });
        self
    }

    pub fn replace(self, span: Span, text: impl Into<String>) -> Edit {
        self.splice(span, Some(text.into()), false)
    }

    pub fn delete(self, span: Span) -> Edit {
        self.replace(span, "")
    }

    pub fn insert(self, at: usize, text: impl Into<String>) -> Edit {
        self.replace(at..at, text)
    }

    /// Says that the edit copies or refers to this text, which must therefore stay as it is.
    pub fn relying_on(self, span: Span) -> Edit {
        self.splice(span, None, true)
    }

    /// Says that the edit has copied what it removes, so that no other edit may change that first.
    pub fn moved(mut self) -> Edit {
        self.splices.iter_mut().for_each(|splice| splice.is_exclusive = true);
        self
    }

    /// Says that its new text is written afresh around this old text, and copies nothing else.
    pub fn made_from(mut self, source: Span) -> Edit {
        self.splices.iter_mut().for_each(|splice| splice.made_from = Some(source.clone()));
        self
    }

    pub fn change(mut self, change: Change) -> Edit {
        self.changes.push(change);
        self
    }

    /// Both edits as one. Where one part lies inside another, the outer one holds.
    pub fn and(mut self, other: Edit) -> Edit {
        self.splices.extend(other.splices);
        self.changes.extend(other.changes);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.splices.is_empty() && self.changes.is_empty()
    }

    /// The bytes that it removes, less those that it adds.
    pub fn gain(&self) -> isize {
        self.splices
            .iter()
            .filter_map(|splice| Some(splice.span.len() as isize - splice.text.as_ref()?.len() as isize))
            .sum()
    }

    /// Recognises the same edit after other parts of the case have changed. It goes by the first few tokens
    /// alone, so that deleting a loop is still the same edit after the loop's body has shrunk.
    pub fn fingerprint(&self, source: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        for splice in self.splices.iter().take(2) {
            for text in [&source[splice.span.clone()], splice.text.as_deref().unwrap_or("")] {
                token::tokens(text).take(8).for_each(|token| token.text.hash(&mut hasher));
                hasher.write_u8(0);
            }
        }
        if self.splices.is_empty() {
            self.changes.hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl FromIterator<Edit> for Edit {
    fn from_iter<I: IntoIterator<Item = Edit>>(edits: I) -> Edit {
        edits.into_iter().fold(Edit::new(), Edit::and)
    }
}

/// Edits of one case that do not contradict each other.
#[derive(Clone, Default)]
pub(crate) struct Patch {
    /// Disjoint, by start and end; insertions at one place are in the order of their arrival.
    splices: BTreeMap<(usize, usize, usize), Splice>,
    changes: Vec<Change>,
    arrivals: usize,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Addition {
    Added,
    /// The patch already removes all that the edit would change.
    Covered,
    Conflict,
}

impl Patch {
    pub fn of<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> Patch {
        let mut patch = Patch::default();
        for edit in edits {
            patch.add(edit);
        }
        patch
    }

    pub fn add(&mut self, edit: &Edit) -> Addition {
        let clashes = |new: &Splice| self.overlapping(&new.span).any(|(_, old)| conflict(old, new));
        if edit.splices.iter().any(clashes)
            || edit.changes.iter().any(|new| self.changes.iter().any(|old| contend(old, new)))
        {
            return Addition::Conflict;
        }
        let is_covered = |new: &Splice| self.overlapping(&new.span).any(|(_, old)| encloses(&old.span, &new.span));
        if edit.changes.is_empty() && !edit.splices.is_empty() && edit.splices.iter().all(is_covered) {
            return Addition::Covered;
        }
        edit.splices.iter().for_each(|splice| self.insert(splice));
        self.changes.extend(edit.changes.iter().cloned());
        Addition::Added
    }

    fn insert(&mut self, new: &Splice) {
        if self
            .overlapping(&new.span)
            .any(|(_, old)| new.text.is_none() || (old.text.is_some() && encloses(&old.span, &new.span)))
        {
            return;
        }
        for key in self.overlapping(&new.span).map(|(key, _)| *key).collect::<Vec<_>>() {
            self.splices.remove(&key);
        }
        self.arrivals += 1;
        self.splices.insert((new.span.start, new.span.end, self.arrivals), new.clone());
    }

    fn overlapping(&self, span: &Span) -> impl Iterator<Item = (&(usize, usize, usize), &Splice)> {
        let before_end = self.splices.range(..(span.end, 0, 0)).rev();
        before_end.take_while(|(_, old)| old.span.end > span.start)
    }

    pub fn apply(&self, case: &Case) -> Case {
        let mut edited = if self.splices.is_empty() { case.clone() } else { self.splice(case) };
        edited.launch = self.relaunch(case, &edited);
        edited
    }

    fn splice(&self, case: &Case) -> Case {
        let source = case.source();
        let mut out = String::with_capacity(source.len());
        let mut pieces = Vec::new();
        let mut add = |parts: &[&str], old: Span, relation: Relation| {
            pieces.push(Piece { start: out.len(), old, relation });
            out.extend(parts.iter().copied());
        };
        let mut done = 0;
        for Splice { span, text, made_from, .. } in self.splices.values() {
            if let Some(text) = text {
                add(&[&source[done..span.start]], done..span.start, Relation::Copies);
                match made_from {
                    Some(old) => add(&[" ", text, " "], old.clone(), Relation::IsMadeFrom),
                    None => add(&[" ", text, " "], span.clone(), Relation::Replaces),
                }
                done = span.end;
            }
        }
        add(&[&source[done..]], done..source.len(), Relation::Copies);
        let (mended, tokens) = mend(&out);
        let origins = match &case.origins {
            Origins::Unknown => Origins::Unknown,
            known => origins::follow(case.program(), known, &pieces, &out, &tokens),
        };
        Case { origins, ..case.with_source(mended) }
    }

    fn relaunch(&self, before: &Case, after: &Case) -> Launch {
        let Launch { mut options, mut call } = before.launch.clone();
        let mut removed = Vec::new();
        for change in &self.changes {
            match (change, &mut call) {
                (Change::SetOptions(new), _) => options.clone_from(new),
                (Change::SetRange(range), Some(call)) => call.range = range.clone(),
                (Change::SetArg(index, arg), Some(call)) => call.args[*index] = arg.clone(),
                (Change::AddArg(arg), Some(call)) => call.args.push(arg.clone()),
                (Change::RemoveArg(index), _) => removed.push(*index),
                _ => {}
            }
        }
        if let Some(call) = &mut call {
            removed.sort_unstable();
            removed.into_iter().rev().for_each(|index| call.remove_arg(index));
            if self.changes.contains(&Change::Refit) {
                launch::refit(call, before.program(), after.program());
            }
        }
        Launch { options, call }
    }
}

fn encloses(outer: &Span, inner: &Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Whether two overlapping splices contradict each other.
fn conflict(old: &Splice, new: &Splice) -> bool {
    if old.span == new.span {
        return old.text != new.text || (old.text.is_some() && (old.is_exclusive || new.is_exclusive));
    }
    old.is_exclusive || new.is_exclusive || !(encloses(&old.span, &new.span) || encloses(&new.span, &old.span))
}

fn contend(old: &Change, new: &Change) -> bool {
    match (old, new) {
        (Change::RemoveArg(a) | Change::SetArg(a, _), Change::RemoveArg(b) | Change::SetArg(b, _)) => a == b,
        (Change::SetRange(_), Change::SetRange(_)) | (Change::SetOptions(_), Change::SetOptions(_)) => true,
        _ => false,
    }
}

/// Drops stray commas and spare white space, and gives a label at the end of a block its statement.
/// Also gives where in `source` each token of the result was, directives aside.
fn mend(source: &str) -> (String, Vec<Option<Span>>) {
    let mut spans = Vec::new();
    let mut tokens = token::tokens(source).peekable();
    let mut out = String::with_capacity(source.len());
    let mut previous = "";
    let mut end = 0;
    while let Some(token) = tokens.next() {
        let gap = &source[std::mem::replace(&mut end, token.span().end)..token.start];
        let next = tokens.peek().map_or("", |next| next.text);
        if token.text == "," && (matches!(previous, "(" | "{" | ";") || matches!(next, "," | ")" | ";" | "}")) {
            continue;
        }
        let ends_directive = previous.starts_with('#');
        out += match gap.trim() {
            "" if gap.contains('\n') || ends_directive => "\n",
            "" => &gap[..gap.len().min(1)],
            _ => gap,
        };
        if previous == ":" && token.text == "}" {
            out.push(';');
            spans.push(None);
        }
        spans.extend((token.kind != TokenKind::Directive).then(|| Some(token.span())));
        out += token.text;
        previous = token.text;
    }
    (out + source[end..].trim_end() + "\n", spans)
}
