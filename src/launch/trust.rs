//! Which build options may go from a stranger's launch file to a driver.
//!
//! Drivers hand their options to clang, where `-Xclang -load` runs a library, `-o` writes a file, and `@file` reads
//! more options. So this lists what is harmless, and not what is harmful.

use regex::regex;

use super::{BuildOptions, is_fast_math};

impl BuildOptions {
    /// The first option that is not known to be harmless.
    pub fn first_untrusted(&self) -> Option<String> {
        let mut words = self.words();
        while let Some(word) = words.next() {
            let value = match word.split_at_checked(2) {
                Some(("-D" | "-U" | "-I", "")) => words.next().unwrap_or_default(),
                Some(("-D" | "-U" | "-I", joined)) => joined,
                _ if word == "-x" && matches!(words.next(), Some("cl" | "clc++" | "spir")) => continue,
                _ if is_harmless(word) => continue,
                _ => return Some(word.into()),
            };
            // Each driver has its own idea of quotes, and clang gives a macro's definition a word of its own.
            let mut pieces = value.split_whitespace().map(|piece| piece.trim_start_matches(['"', '\'', '\\']));
            if pieces.any(|piece| regex!(r#"^(@|-["'\\]*-?["'\\]*[A-Za-z])"#).is_match(piece) && !is_harmless(piece)) {
                return Some(format!("{} {value}", &word[..2]));
            }
        }
        None
    }

    /// Whether all of it is spelled as OpenCL or a compiler spells it, and so holds no word of an author's.
    pub fn is_standard(&self) -> bool {
        let standard = regex!(
            r"(?x)^-( w | g | Werror | O[0-5sz]? | cl-std=CL\d\.\d | cl-(opt-disable | single-precision-constant
                | fp32-correctly-rounded-divide-sqrt | strict-aliasing | uniform-work-group-size | no-subgroup-ifp
                | kernel-arg-info) )$"
        );
        self.words().all(|word| standard.is_match(word) || is_fast_math(word))
    }

    /// The first option whose effect on the kernel's meaning the interpreter does not know.
    pub fn first_unknown(&self) -> Option<String> {
        let changes_no_meaning = regex!(
            r"(?x)^-( [DUI].* | W[\w\#+=-]+ | pedantic(-errors)? | gline-tables-only | x\ cl | create-library | enable-link-options
                | (ze|nv|cl-(nv|intel|amd|arm|qcom|ext))[-=].* | legacy | f(no-)?bin-[a-z]+
                | f(no-)?(unroll-loops|inline|inline-functions|vectorize|slp-vectorize|builtin) | m(no-)?(wavefrontsize64|cumode) )$"
        );
        let is_known = |option: &BuildOptions| {
            let has_version = option.language_version().is_none_or(|version| VERSIONS.contains(&version));
            (option.is_standard() && has_version) || changes_no_meaning.is_match(&option.to_string())
        };
        self.each().find(|option| !is_known(option)).map(|option| option.to_string())
    }

    pub fn asks_for_cpp(&self) -> bool {
        self.words().any(|word| regex!(r"(?i)^(-cl-std=)?clc\+\+").is_match(word))
    }
}

const VERSIONS: [(u32, u32); 5] = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0)];

fn is_harmless(word: &str) -> bool {
    regex!(
        r"(?x)^-(
            (cl|ze|nv)-[\w-]+ (=[\w.,+-]+)?          # OpenCL's own, and most vendors'
            | w | W[\w\#+=-]+ | pedantic(-errors)?   # but not -Wp, or -Wl, which pass anything on
            | g | gline-tables-only | O[0-5sz]?
            | create-library | enable-link-options | spir-std=[\d.]+ | legacy | f(no-)?bin-[a-z]+
            | f(no-)?(unroll-loops|inline|inline-functions|fast-math|strict-aliasing|wrapv|vectorize|slp-vectorize)
            | ffp-contract=[a-z]+ | m(no-)?(wavefrontsize64|cumode)
        )$"
    )
    .is_match(word)
}

#[test]
fn only_what_loads_and_writes_nothing_is_trusted() {
    let untrusted = |text: &str| BuildOptions::parse(text).first_untrusted();
    let harmless = r#"-cl-std=CL2.0 -D N=-1 -DA=a@b -D "F(x)=x - 1" -I "my dir" -Werror=shadow -O2 -cl-nv-maxrregcount=32 -x clc++"#;
    assert_eq!(untrusted(harmless), None);
    for text in [
        "@notes",
        "-D@notes",
        "-I @notes",
        "-Xclang -load -Xclang a.so",
        r#"-D "A=1 -Xclang -load""#,
        r#"-D "A=1 \"-fplugin=a.so""#,
        "-Wp,-MD,out",
        "-o out",
        "-save-temps",
        "-mllvm -x",
        "-x c",
        "-cl-dump=/tmp/x",
        "-w other.cl",
        "\"-w -o\"",
    ] {
        assert!(untrusted(text).is_some(), "{text}");
    }
}
