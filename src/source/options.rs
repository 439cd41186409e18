//! Build options, parted into the preprocessor's and the compiler's.

use std::path::{Path, PathBuf};

use super::snapshot::HeaderSnapshot;
use crate::launch::BuildOptions;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    /// `-DNAME=VALUE` and `-UNAME`, in order.
    pub definitions: Vec<String>,
    pub includes: Vec<PathBuf>,
    pub for_compiler: BuildOptions,
    /// Empty, unless the source is that of a build in the past.
    pub snapshot: HeaderSnapshot,
    /// Whether the map leads from a token of a macro's body to its definition, and not to the macro's use.
    pub maps_to_definitions: bool,
}

impl Options {
    /// Relative folders are taken from `folder`.
    pub fn parse(options: &BuildOptions, folder: &Path) -> Options {
        let mut parsed = Options::default();
        let mut words = options.words();
        let mut others = Vec::new();
        while let Some(word) = words.next() {
            let Some((flag @ ("-D" | "-U" | "-I"), joined)) = word.split_at_checked(2) else {
                others.push(word);
                continue;
            };
            let value = if joined.is_empty() { words.next().unwrap_or_default() } else { joined };
            match flag {
                "-I" => parsed.includes.extend(std::path::absolute(folder.join(value))),
                _ => parsed.definitions.push(format!("{flag}{value}")),
            }
        }
        Options { for_compiler: BuildOptions::from_words(others), ..parsed }
    }

    pub fn extend(&mut self, more: Options) {
        self.definitions.extend(more.definitions);
        self.includes.extend(more.includes);
        self.for_compiler = self.for_compiler.with(&more.for_compiler);
    }

    /// All of them, for a driver that is given the unexpanded source.
    pub fn in_full(&self) -> BuildOptions {
        let folders: Vec<String> = self.includes.iter().map(|folder| folder.display().to_string()).collect();
        let includes = folders.iter().flat_map(|folder| ["-I", folder]);
        let definitions = self.definitions.iter().map(String::as_str);
        BuildOptions::from_words(definitions.chain(self.for_compiler.words()).chain(includes))
    }
}

#[test]
fn parts_and_unquotes() {
    let options = Options::parse(
        &BuildOptions::parse(r#"-D N=4 -DS=\"a\" -DC='x' -I "my dir" -Ia\b -cl-mad-enable"#),
        Path::new("base"),
    );
    assert_eq!(options.definitions, ["-DN=4", "-DS=\"a\"", "-DC='x'"]);
    assert!(options.includes[0].ends_with("base/my dir") && options.includes[1].ends_with(r"base/a\b"));
    assert_eq!(options.for_compiler.to_string(), "-cl-mad-enable");
}
