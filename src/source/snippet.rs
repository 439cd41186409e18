//! A message above the user's line, with a caret under the place.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::map::Location;

/// It has no `error:` or `warning:` in front: whoever prints it adds that.
pub(super) fn snippet(message: &str, location: &Location) -> String {
    let label = location.expansion.as_ref().map(|name| format!("in this use of `{name}`"));
    let line = Snippet::source(&location.text)
        .path(&location.file)
        .line_start(location.line)
        .annotation(AnnotationKind::Primary.span(location.range.clone()).label(label));
    let shown = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(line)]);
    format!("{message}\n{}", shown.trim_end())
}
