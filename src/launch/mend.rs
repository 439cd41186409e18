//! The slips that people make in TOML, each with the line as it should be.

use regex::Regex;

/// A pattern, what replaces it, and the cause.
const SLIPS: [(&str, &str, &str); 15] = [
    (r#"[“”„]"#, "\"", "these quotes are typographic ones"),
    (r"[‘’]", "'", "these quotes are typographic ones"),
    (r"[\u{a0}\u{200b}\u{feff}]", " ", "the line holds a no-break space, or another that does not show"),
    (r"^\s*\[(args?|\[args\])\]", "[[arg]]", "each argument's table starts with [[arg]]"),
    (r#"^([^"']*)"([^"']*\\[^"']*)""#, "$1'$2'", "a backslash in double quotes starts an escape"),
    (r#"^((?:[^"'/]|"[^"]*"|'[^']*')*)//"#, "$1#", "a comment starts with #"),
    (r"[;,](\s*(#.*)?)$", "$1", "a line ends without `;` or `,`"),
    (r"^(\s*\w+)\s*:\s*", "$1 = ", "a key and its value are joined by `=`"),
    (r#"["']\s*,\s*["']-"#, " -", "`options` is one text, and not a list"),
    (r"=\s*[({]([^=]*)[)}]", "= [$1]", "a list is written in square brackets"),
    (
        r"^(\s*(?:global|offset|size)\s*=\s*)(\d+(?:\s*,\s*\d+)*)",
        "$1[$2]",
        "sizes are a list, with one for each dimension",
    ),
    (r#"^(\s*options\s*=\s*)\[\s*["']([^"']*)["']\s*\]"#, "$1'$2'", "`options` is one text, and not a list"),
    (r"([\s\[,=]-?(?:\d+\.\d+|\d+))(?:[fF]|[uU][lL]?|[lL])\b", "$1", "a number takes no suffix"),
    (r"([\s\[,=]-?)\.(\d)", "${1}0.$2", "a number needs a digit before its point"),
    (
        r"^(\s*(?:kernel|options|buffer|scalar|image|file|fill|access)\s*=\s*)([^\s\d'\x22\[][^'#]*?)\s*$",
        "$1'$2'",
        "text needs quotes",
    ),
];

/// Why the reader refused the line at `index`, where that can be said better than the reader does.
pub(super) fn explain(text: &str, index: usize) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let line = lines.get(index)?.trim();
    if line.starts_with("```") || line.starts_with("~~~") {
        return Some("this is a Markdown fence, which came with the copied text\nDelete both fence lines.".into());
    }
    let starts_table = |line: &&str| line.trim_start().starts_with("[[");
    let Some(start) = lines[..index].iter().rposition(starts_table) else { return mend(line) };
    let mut table = lines[start + 1..].iter().take_while(|line| !starts_table(line));
    let is_buffer = table.any(|line| line.trim_start().starts_with("buffer"));
    match regex::regex!(r"^(?:(format|device|number|kernel|global|offset|options)\s*=|(local)\s*=\s*\[)").captures(line)
    {
        Some(found) => Some(misplaced(found.extract::<1>().1[0])),
        None if is_buffer && regex::regex!(r"^size\s*=").is_match(line) => Some(SIZE_OF_BUFFER.into()),
        None => mend(line),
    }
}

pub(super) const SIZE_OF_BUFFER: &str =
    "a buffer has no `size`\nWrite `count`, which is in elements and not in bytes: 16 bytes of `int` are `count = 4`.";

pub(super) fn misplaced(key: &str) -> String {
    format!("`{key}` stands below an [[arg]], which makes it a key of that argument\nMove it above the first [[arg]].")
}

/// The line's slips, if mending them gives TOML.
fn mend(line: &str) -> Option<String> {
    let mut mended = line.to_owned();
    let mut causes = Vec::new();
    // Only a launch's own `local` is a list, and only there is a number refused.
    let local = (r"^(\s*local\s*=\s*)(\d+(?:\s*,\s*\d+)*)", SLIPS[10].1, SLIPS[10].2);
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
        ("size = 2", "size = [2]"),
        (r#"options = ["-DN=9", "-w"]"#, "options = '-DN=9 -w'"),
        ("buffer = float4", "buffer = 'float4'"),
        ("options = \"-Ia//b\";", "options = \"-Ia//b\""),
    ] {
        assert_eq!(mend(line).unwrap().split_once("Write: ").unwrap().1, right);
    }
    assert_eq!(["cuont = 2", "values = [1,", "value = 1 2"].map(mend), [None, None, None]);
}
