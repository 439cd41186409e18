//! The interpreter's findings, shown on the user's own lines.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

use crate::case::Case;
use crate::interpreter::{Cause, Finding, FindingKind, Site, Variation, show_item};
use crate::plural::counted;
use crate::source::{LineMap, Location};
use crate::syntax::{Kind, Node};

/// A case, and where its text came from.
#[derive(Clone, Copy)]
pub(crate) struct Listing<'a> {
    pub case: &'a Case,
    pub map: &'a LineMap,
}

#[derive(Serialize)]
struct FilePosition {
    file: String,
    line: usize,
    column: usize,
}

impl Listing<'_> {
    fn locate(self, site: Site) -> Location {
        self.map.locate(self.case.program().node(site.0 as usize).span())
    }

    /// `FILE:LINE`.
    pub fn line(self, site: Site) -> String {
        let location = self.locate(site);
        format!("{}:{}", location.file, location.line)
    }

    /// The tokens that a finding is about, with those of the whole expression around them and of the calls that led there.
    pub fn code(self, finding: &Finding) -> String {
        let node = |site: Site| self.case.program().node(site.0 as usize);
        let tokens = |node: Node| node.tokens().collect::<Vec<_>>().join(" ");
        let is_part = |outer: &Node| outer.is_expression() || matches!(outer.kind(), Kind::Initialised | Kind::List);
        let Some(own) = finding.site.map(node).filter(|own| !own.is_statement()) else { return String::new() };
        let parts = [own]
            .into_iter()
            .chain(own.ancestors().take_while(is_part).last())
            .chain(finding.calls.iter().copied().map(node));
        parts.map(tokens).collect::<Vec<_>>().join(" in ")
    }

    fn place(self, site: Site) -> FilePosition {
        let Location { file, line, column, .. } = self.locate(site);
        FilePosition { file, line, column }
    }

    /// As rustc would show it.
    pub fn diagnostic(self, finding: &Finding) -> String {
        let level = match finding.kind {
            FindingKind::Invalid => Level::ERROR,
            kind if kind.is_gap() => Level::WARNING.with_name("gap"),
            FindingKind::SameValueRace | FindingKind::CompareAndSwapRead | FindingKind::StrayPointer => Level::WARNING,
            _ => Level::ERROR,
        };
        let own = finding.site.map(|site| self.locate(site));
        let other = finding.related.as_ref().map(|(site, label)| (self.locate(*site), label));
        let in_macro = |location: &Location| location.expansion.as_ref().map(|name| format!("in this use of `{name}`"));
        let snippet = |location: &Location| {
            Snippet::source(location.text.clone()).path(location.file.clone()).line_start(location.line)
        };
        let mut snippets = Vec::new();
        if let Some(own) = &own {
            let labels: Vec<String> = finding
                .item
                .map(|id| format!("in work-item {}", show_item(id)))
                .into_iter()
                .chain(in_macro(own))
                .collect();
            let label = Some(labels.join(", ")).filter(|label| !label.is_empty());
            snippets.push(snippet(own).annotation(AnnotationKind::Primary.span(own.range.clone()).label(label)));
        }
        if let Some((other, label)) = &other {
            let is_on_same_line = own.as_ref().is_some_and(|own| (&own.file, own.line) == (&other.file, other.line));
            let shown = snippets.pop_if(|_| is_on_same_line).unwrap_or_else(|| snippet(other));
            snippets.push(shown.annotation(AnnotationKind::Context.span(other.range.clone()).label(*label)));
        }
        let calls = finding.calls.iter().take(8).map(|&call| format!("called from {}", self.line(call)));
        let notes = calls.chain((!finding.rule.is_empty()).then(|| finding.rule.to_owned()));
        let group = level
            .primary_title(&finding.message)
            .elements(snippets)
            .elements(notes.map(|note| Level::NOTE.message(note)));
        Renderer::plain().render(&[group])
    }

    /// In one line.
    pub fn summary(self, finding: &Finding) -> String {
        let place = finding.site.map(|site| self.line(site) + ": ").unwrap_or_default();
        let item = finding.item.map(|id| format!(", in work-item {}", show_item(id))).unwrap_or_default();
        format!("{place}{}{item}", finding.message)
    }

    pub fn finding_json(self, finding: &Finding) -> serde_json::Value {
        #[derive(Serialize)]
        struct PlacedMessage<'a> {
            message: &'a str,
            #[serde(flatten)]
            place: Option<FilePosition>,
        }
        let mut json = serde_json::json!(PlacedMessage {
            message: &finding.message,
            place: finding.site.map(|site| self.place(site))
        });
        json["kind"] = serde_json::json!(finding.kind);
        json["work_item"] = serde_json::json!(finding.item);
        json["related"] = serde_json::json!(
            finding.related.as_ref().map(|(site, message)| PlacedMessage { message, place: Some(self.place(*site)) })
        );
        json["calls"] = serde_json::json!(finding.calls.iter().map(|&call| self.place(call)).collect::<Vec<_>>());
        json["rule"] = serde_json::json!(Some(finding.rule).filter(|rule| !rule.is_empty()));
        json
    }

    fn reason(self, cause: Cause, site: Site) -> &'static str {
        let is_open = self.case.launch.call.as_ref().is_some_and(|call| call.range.local.is_none());
        match self.case.program().node(site.0 as usize).builtin().filter(|_| cause == Cause::Device) {
            Some(name) if name.contains("sub_group") => "the size of a sub-group, which the device chooses",
            Some(name) if is_open && ["local", "group", "barrier"].iter().any(|word| name.contains(word)) => {
                "the group size, which the launch leaves to the driver"
            }
            _ => cause.describe(),
        }
    }

    /// One note for each output and freedom.
    pub fn freedoms(self, variations: &[Variation]) -> Vec<String> {
        let mut merged: Vec<(Cause, Variation)> = Vec::new();
        for variation in variations {
            let Some(cause) = variation.mark.cause().filter(|cause| cause.is_freedom()) else { continue };
            match merged.iter_mut().find(|(known, first)| (*known, first.arg) == (cause, variation.arg)) {
                Some((_, first)) => {
                    first.count += variation.count;
                    first.error = first.error.max(variation.error);
                }
                None => merged.push((cause, *variation)),
            }
        }
        let note = |(cause, Variation { mark, arg, count, error, .. })| {
            let what = arg.map_or("printed text".into(), |arg| {
                format!("{} of `{}`", counted(count, "component"), self.case.argument_name(arg))
            });
            let bound =
                if f64::is_finite(error) && error > 0.0 { format!(", by up to {error:.1e},") } else { String::new() };
            format!(
                "{}: {what} may legally vary{bound} because of {}",
                self.line(mark.site()),
                self.reason(cause, mark.site())
            )
        };
        merged.into_iter().map(note).collect()
    }
}
