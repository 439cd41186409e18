//! A driver's messages, less what differs from run to run.

use regex::regex;

/// A message less its addresses, its numbers and the names of the compiler's own values.
pub(super) fn steady(message: &str) -> String {
    let varying = regex!(r"\b0x[0-9a-fA-F]+|\b[0-9]{2,}\b|\bt[0-9]+\b|[%@][\w.]+|/tmp/\S+");
    without_folders(&varying.replace_all(message.trim(), "N")).chars().take(240).collect()
}

/// Absolute paths become their files' names.
pub(crate) fn without_folders(message: &str) -> String {
    regex!(r#"(^|[\s'"`(=])([A-Za-z]:)?([/\\][^\s/\\]+)+[/\\]"#).replace_all(message, "$1").into()
}

#[test]
fn a_message_holds_no_folder() {
    let steadied = [r"cannot open '/home/ann/x/a.bc': a / b", r"at C:\Users\ann\k.cl, /tmp/clreduce/k.cl"].map(steady);
    assert_eq!(steadied, ["cannot open 'a.bc': a / b", "at k.cl, N"]);
}
