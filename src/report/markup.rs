//! Text from the user or the driver, as Markdown code that cannot be markup.

fn printable(text: &str) -> String {
    let is_hidden =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(str::len).max().map_or(least, |longest| least.max(longest + 1)))
}

/// Safe in a table's cell too.
pub(crate) fn code_span(text: &str) -> String {
    let text = printable(text).replace('\n', " ").replace('|', "\\|");
    let fence = fence(&text, 1);
    let padding = if text.contains('`') { " " } else { "" };
    if text.is_empty() { "none".into() } else { format!("{fence}{padding}{text}{padding}{fence}") }
}

pub(super) fn code_block(language: &str, text: &str) -> String {
    format!("{0}{language}\n{1}\n{0}", fence(text, 3), printable(text.trim_end()))
}

#[test]
fn text_cannot_leave_its_fence() {
    assert_eq!(code_span("a`b|c\n\x1b"), "`` a`b\\|c \\u{1b} ``");
    assert_eq!(code_block("c", "x ```` y\n"), "`````c\nx ```` y\n`````");
}
