//! Build options, parted into the preprocessor's and the compiler's.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    /// `-DNAME=VALUE` and `-UNAME`, in order.
    pub definitions: Vec<String>,
    pub includes: Vec<PathBuf>,
    pub for_compiler: Vec<String>,
}

/// Quotes group words as in a shell, but a backslash stays unless it escapes one: it may be part of a path.
fn words(options: &str) -> Vec<String> {
    let escaped = options.replace('\\', "\\\\").replace("\\\\\"", "\\\"").replace('\'', "\\'").replace('#', "\\#");
    shlex::split(&escaped).unwrap_or_else(|| options.split_whitespace().map(str::to_owned).collect())
}

impl Options {
    /// Relative folders are taken from `folder`.
    pub fn parse(options: &str, folder: &Path) -> Options {
        let (mut parsed, mut words) = (Options::default(), words(options).into_iter());
        while let Some(word) = words.next() {
            let Some((flag @ ("-D" | "-U" | "-I"), joined)) = word.split_at_checked(2) else {
                parsed.for_compiler.push(word);
                continue;
            };
            let value = if joined.is_empty() { words.next().unwrap_or_default() } else { joined.to_owned() };
            match flag {
                "-I" => parsed.includes.extend(std::path::absolute(folder.join(value))),
                _ => parsed.definitions.push(format!("{flag}{value}")),
            }
        }
        parsed
    }

    pub fn extend(&mut self, more: Options) {
        self.definitions.extend(more.definitions);
        self.includes.extend(more.includes);
        self.for_compiler.extend(more.for_compiler);
    }

    /// All of them, for a driver that is given the unexpanded source.
    pub fn in_full(&self) -> String {
        let quoted = |word: &str| if word.contains(' ') { format!("\"{word}\"") } else { word.to_owned() };
        let includes = self.includes.iter().map(|folder| format!("-I {}", quoted(&folder.display().to_string())));
        self.definitions
            .iter()
            .chain(&self.for_compiler)
            .map(|word| quoted(word))
            .chain(includes)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[test]
fn parts_and_unquotes() {
    let options = Options::parse(r#"-D N=4 -DS=\"a\" -DC='x' -I "my dir" -Ia\b -cl-mad-enable"#, Path::new("base"));
    assert_eq!(options.definitions, ["-DN=4", "-DS=\"a\"", "-DC='x'"]);
    assert!(options.includes[0].ends_with("base/my dir") && options.includes[1].ends_with(r"base/a\b"));
    assert_eq!(options.for_compiler, ["-cl-mad-enable"]);
}
