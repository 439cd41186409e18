//! A driver's header of built-in functions, less those that a source does not name.
//!
//! Reading all of the header is four fifths of a small build on PoCL. A compiler makes no code for a declaration that
//! is not used, so the program comes out the same.

use std::collections::HashSet;
use std::path::Path;

use regex::regex;

use crate::drivers::{self, HeaderText};
use crate::os;

pub(super) struct TrimmedHeader {
    /// The macro that keeps the driver's own copy from being read.
    guard: &'static str,
    /// Directives and declarations in order, each with the function that it declares.
    parts: Vec<(Option<String>, String)>,
    /// Words that show a source to need the driver's own copy.
    missing: &'static [&'static str],
}

impl TrimmedHeader {
    /// `library` is the driver's, which is installed under the same prefix.
    pub fn find(known: &drivers::DriverHeader, library: &Path) -> Option<TrimmedHeader> {
        Some(match known.text {
            HeaderText::File(path) => {
                let text = library.ancestors().find_map(|prefix| os::read_text(&prefix.join(path)).ok())?;
                TrimmedHeader::parse(&text, known.guard)
            }
            HeaderText::Embedded(missing) => TrimmedHeader { guard: known.guard, parts: Vec::new(), missing },
        })
    }

    fn parse(text: &str, guard: &'static str) -> TrimmedHeader {
        let text = regex!(r"(?s)/\*.*?\*/|//(\\\n|[^\n])*|\\\n").replace_all(text, " ");
        let mut parts = Vec::new();
        let mut open = String::new();
        for line in text.lines().map(str::trim) {
            open += line;
            open += "\n";
            if line.starts_with('#') || line.ends_with(';') {
                parts.push((function_of(&open).map(str::to_owned), std::mem::take(&mut open)));
            }
        }
        parts.retain(|(_, text)| !text.trim_start().starts_with("#include"));
        TrimmedHeader { guard, parts, missing: &[] }
    }

    /// The source and the options that stand for these. `None` if the source may need the driver's own copy.
    pub fn put_before(&self, source: &str, options: &str) -> Option<(String, String)> {
        if self.missing.iter().any(|part| source.contains(part)) {
            return None;
        }
        let names: HashSet<&str> = source.split(|letter: char| !is_in_name(letter)).collect();
        let needed =
            self.parts.iter().filter(|(function, _)| function.as_deref().is_none_or(|name| names.contains(name)));
        let header: String = needed.map(|(_, text)| text.as_str()).collect();
        Some((format!("#undef {}\n{header}#line 1\n{source}", self.guard), format!("-D{} {options}", self.guard)))
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// `None` unless `text` plainly declares one function.
fn function_of(text: &str) -> Option<&str> {
    let (head, rest) = text.split_once('(').filter(|_| !text.contains(['#', '{']) && text.matches(';').count() == 1)?;
    head.trim_end().rsplit(|letter| !is_in_name(letter)).next().filter(|_| !rest.contains('('))
}

#[test]
fn only_the_named_functions_are_declared() {
    let header = TrimmedHeader::parse(
        "#ifndef G\n#include \"base.h\"\n/* min(a, b); */\n#if A && \\\n B\nint __ovld min(int, // x\n  int);\n\
         int __ovld\nmax (int, int);\n#endif // A && \\\n B\ntypedef int t;\nint __attribute__((const)) abs(int);\n#endif\n",
        "G",
    );
    let (source, options) = header.put_before("f(){max(minimum,2);}", "-w").unwrap();
    assert_eq!(
        source.split_whitespace().collect::<Vec<_>>().join(" "),
        "#undef G #ifndef G #if A && B int __ovld max (int, int); #endif typedef int t; \
         int __attribute__((const)) abs(int); #endif #line 1 f(){max(minimum,2);}"
    );
    assert_eq!(options, "-DG -w");
}

#[test]
fn an_embedded_header_is_left_out_only_where_none_of_it_is_named() {
    let known = drivers::DriverHeader { guard: "G", text: HeaderText::Embedded(&["sub_group"]) };
    let header = TrimmedHeader::find(&known, Path::new("")).unwrap();
    assert_eq!(header.put_before("f(){min(1,2);}", "").unwrap().1, "-DG ");
    assert_eq!(header.put_before("f(){sub_group_any(1);}", ""), None);
}
