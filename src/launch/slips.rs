//! Build options that are mistyped. A driver may take them without a word, and build something else than was meant.

use regex::regex;

use super::BuildOptions;

impl BuildOptions {
    /// The first mistake, with what to write instead.
    pub fn first_slip(&self) -> Option<String> {
        if let Some(found) = regex!(r"-D\s*(\w+=[\w.]+[,;])\s+-").captures(&self.to_string()) {
            return Some(one_macro(&found[1]));
        }
        self.each().find_map(|option| {
            let mut words = option.words();
            let first = words.next()?;
            let definition = match first.split_at_checked(2) {
                Some(("-D" | "-U" | "-I", "")) => match words.next() {
                    None => return Some(format!("`{first}` has no value")),
                    value => value.filter(|_| first != "-I"),
                },
                Some(("-D" | "-U", joined)) => Some(joined),
                Some(("-I", _)) => None,
                _ if !first.starts_with(['-', '@']) => return Some(stray(first)),
                // Only a compiler knows which of its own options take a value.
                _ if !BuildOptions::parse(first).is_standard() => return None,
                _ => None,
            };
            definition.and_then(run_together).or_else(|| words.find(|word| !word.starts_with('@')).map(stray))
        })
    }
}

fn stray(word: &str) -> String {
    let advice = match regex!(r#"^[\['"]*(?:[‐‑‒–—−]+|/|-)?D?([A-Za-z_]\w*=[^\]'",]*)"#).captures(word) {
        _ if word.starts_with(['‐', '‑', '‒', '–', '—', '−']) => {
            "Its dash is a typographic one: write `-`.".into()
        }
        Some(found) => format!("To define a macro, write `-D{}`.", &found[1]),
        None => "An option starts with `-`, and a macro is defined as `-DNAME=VALUE`, with no spaces.".into(),
    };
    format!("`{word}` is not a build option\n{advice}")
}

fn run_together(definition: &str) -> Option<String> {
    let holds_next = regex!(r"([,;\s]\s*|\d)[-–—](D\s*[A-Za-z_]\w*=|cl-)|[,;]-[DUI]\w|^\w+=\w+([,;]\w+=\w+)+$");
    holds_next.is_match(definition).then(|| one_macro(definition))
}

fn one_macro(definition: &str) -> String {
    format!(
        "all of `{definition}` would be one macro\nPart options with a plain space, and with no comma or semicolon."
    )
}

#[test]
fn a_word_that_no_driver_takes_as_meant_is_a_slip() {
    let slip = |text: &str| BuildOptions::parse(text).first_slip();
    for (text, cause) in [
        ("N=9", "`-DN=9`"),
        ("-w DN=9", "`-DN=9`"),
        ("/DN=9", "`-DN=9`"),
        ("'-DN=9'", "`-DN=9`"),
        (r#"["-DN=9"]"#, "`-DN=9`"),
        ("-DM=1 N=9", "`-DN=9`"),
        ("-DM=1 –DN=9", "typographic"),
        ("-D N = 9", "no spaces"),
        ("-w -D", "no value"),
        ("-DM=1,-DN=9", "one macro"),
        ("-DM=1, -DN=9", "one macro"),
        ("-DM=1;-DN", "one macro"),
        ("-DM=1,N=9", "one macro"),
        ("-DM=1-DN=9", "one macro"),
        ("-DM=1\u{a0}-DN=9", "one macro"),
        (r#""-DM=1 -DN=9""#, "one macro"),
    ] {
        assert!(slip(text).is_some_and(|said| said.contains(cause)), "{text}: {:?}", slip(text));
    }
    assert_eq!(
        slip(r#"-D N=4 -DL=1,2,-3 -DF(a,b)=a-DEPTH -D "S=a - b" -I dir -x cl -s file.cl -Xclang -load @more -DEND=a;"#),
        None
    );
}
