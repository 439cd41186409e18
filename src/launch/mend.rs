//! The slips that people make in TOML, each with the line as it should be.

use regex::Regex;

/// A pattern, what replaces it, and the cause.
const SLIPS: [(&str, &str, &str); 14] = [
    (r#"[“”„]"#, "\"", "these quotes are typographic ones"),
    (r"[‘’]", "'", "these quotes are typographic ones"),
    (r"[\u{a0}\u{200b}\u{feff}]", " ", "the line holds a no-break space, or another that does not show"),
    (r"^\s*\[(args?|\[args\])\]", "[[arg]]", "each argument's table starts with [[arg]]"),
    (r#"^([^"']*)"([^"']*\\[^"']*)""#, "$1'$2'", "a backslash in double quotes starts an escape"),
    (r#"^((?:[^"'/]|"[^"]*"|'[^']*')*)//"#, "$1#", "a comment starts with #"),
    (r"[;,](\s*(#.*)?)$", "$1", "a line ends without `;` or `,`"),
    (r"^(\s*\w+)\s*:\s*", "$1 = ", "a key and its value are joined by `=`"),
    (r"=\s*[({]([^=]*)[)}]", "= [$1]", "a list is written in square brackets"),
    (r"^(\s*(?:global|offset)\s*=\s*)(\d+(?:\s*,\s*\d+)*)", "$1[$2]", "sizes are a list, with one for each dimension"),
    (r"^(\s*)size(\s*=\s*\d+)", "${1}count$2", "a buffer's length is `count`, and `size` is an image's list of sizes"),
    (r"([\s\[,=]-?(?:\d+\.\d+|\d+))(?:[fF]|[uU][lL]?|[lL])\b", "$1", "a number takes no suffix"),
    (r"([\s\[,=]-?)\.(\d)", "${1}0.$2", "a number needs a digit before its point"),
    (
        r"^(\s*(?:kernel|options|buffer|scalar|image|file|fill|access)\s*=\s*)([^\s\d'\x22][^'#]*?)\s*$",
        "$1'$2'",
        "text needs quotes",
    ),
];

/// For a line that the reader refused: its slips, if mending them gives TOML.
pub(super) fn explain(line: &str) -> Option<String> {
    let (mut mended, mut causes) = (line.to_owned(), Vec::new());
    // Only a launch's own `local` is a list, and only there is a number refused.
    let local = (r"^(\s*local\s*=\s*)(\d+(?:\s*,\s*\d+)*)", SLIPS[9].1, SLIPS[9].2);
    for (pattern, replacement, cause) in SLIPS.into_iter().chain([local]) {
        let next = Regex::new(pattern).expect("the pattern is valid").replace_all(&mended, replacement).into_owned();
        if std::mem::replace(&mut mended, next) != mended && !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    let is_mended = !causes.is_empty() && mended.parse::<toml::Table>().is_ok();
    is_mended.then(|| format!("{}\nWrite: {}", causes.join("; "), mended.trim()))
}

#[test]
fn each_slip_is_mended() {
    for (line, right) in [
        (r#"file = "C:\Users\me\in.bin""#, r"file = 'C:\Users\me\in.bin'"),
        ("value = 16; // n", "value = 16 # n"),
        ("kernel = “k”", "kernel = \"k\""),
        ("[arg]", "[[arg]]"),
        ("global: 64, 2", "global = [64, 2]"),
        ("local = 8", "local = [8]"),
        ("values = {1.5f, -.5, 2u}", "values = [1.5, -0.5, 2]"),
        ("size = 2", "count = 2"),
        ("buffer = float4", "buffer = 'float4'"),
        ("options = \"-Ia//b\";", "options = \"-Ia//b\""),
    ] {
        assert_eq!(explain(line).unwrap().split_once("Write: ").unwrap().1, right);
    }
    assert_eq!(["cuont = 2", "values = [1,", "value = 1 2"].map(explain), [None, None, None]);
}
