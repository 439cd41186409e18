//! Build options, split into words once.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// It is shown, stored and hashed as the text that it was parsed from.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct BuildOptions {
    text: String,
    words: Vec<OptionWord>,
}

#[derive(Clone, PartialEq)]
struct OptionWord {
    span: Range<usize>,
    unquoted: String,
}

impl BuildOptions {
    /// Double quotes group words. A backslash stays unless it escapes one: it may be part of a path.
    pub fn parse(text: &str) -> BuildOptions {
        let is_balanced = (text.matches('"').count() - text.matches("\\\"").count()).is_multiple_of(2);
        let mut words = Vec::new();
        let mut characters = text.char_indices().peekable();
        while let Some(&(start, _)) = characters.peek() {
            let mut unquoted = String::new();
            let mut is_quoted = false;
            while let Some((_, character)) = characters.next_if(|(_, next)| is_quoted || !next.is_ascii_whitespace()) {
                match character {
                    '\\' if is_balanced && characters.next_if(|(_, next)| *next == '"').is_some() => unquoted.push('"'),
                    '"' if is_balanced => is_quoted = !is_quoted,
                    _ => unquoted.push(character),
                }
            }
            let span = start..characters.next().map_or(text.len(), |(end, _)| end);
            words.extend((!span.is_empty()).then_some(OptionWord { span, unquoted }));
        }
        BuildOptions { text: text.into(), words }
    }

    /// A word that holds a space gets quotes.
    pub fn from_words<'a>(words: impl IntoIterator<Item = &'a str>) -> BuildOptions {
        let quoted = |word: &str| if word.contains(' ') { format!("\"{word}\"") } else { word.to_owned() };
        BuildOptions::parse(&words.into_iter().map(quoted).collect::<Vec<_>>().join(" "))
    }

    /// Without their quotes.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| word.unquoted.as_str())
    }

    pub fn has(&self, word: &str) -> bool {
        self.words().any(|own| own == word)
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn with(&self, more: &BuildOptions) -> BuildOptions {
        BuildOptions::parse(format!("{self} {more}").trim())
    }

    /// An option goes if its first word is unwanted, and takes its value along.
    pub fn without(&self, is_unwanted: impl Fn(&str) -> bool) -> BuildOptions {
        self.spelled(self.options().filter(|option| !is_unwanted(&option[0].unquoted)).flatten())
    }

    pub fn retaining(&self, is_wanted: impl FnMut(&BuildOptions) -> bool) -> BuildOptions {
        BuildOptions::parse(&self.each().filter(is_wanted).map(|option| option.text).collect::<Vec<_>>().join(" "))
    }

    /// One at a time, each with its value: `-D N=4` is one.
    pub fn each(&self) -> impl Iterator<Item = BuildOptions> {
        self.options().map(|option| self.spelled(option.iter()))
    }

    /// What the last `-cl-std` asks for, if that is a version of OpenCL C.
    pub fn language_version(&self) -> Option<(u32, u32)> {
        let standard = self.words().filter_map(|word| word.strip_prefix("-cl-std=")).last()?;
        let (major, minor) = standard.strip_prefix("CL").or(standard.strip_prefix("cl"))?.split_once('.')?;
        Some((major.parse::<u8>().ok()?.into(), minor.parse::<u8>().ok()?.into()))
    }

    fn options(&self) -> impl Iterator<Item = &[OptionWord]> {
        self.words.chunk_by(|_, next| !next.unquoted.starts_with('-'))
    }

    fn spelled<'a>(&self, words: impl Iterator<Item = &'a OptionWord>) -> BuildOptions {
        BuildOptions::parse(&words.map(|word| &self.text[word.span.clone()]).collect::<Vec<_>>().join(" "))
    }
}

impl From<String> for BuildOptions {
    fn from(text: String) -> BuildOptions {
        BuildOptions::parse(&text)
    }
}

impl From<BuildOptions> for String {
    fn from(options: BuildOptions) -> String {
        options.text
    }
}

impl fmt::Display for BuildOptions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for BuildOptions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.text)
    }
}

impl Hash for BuildOptions {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUOTED: &str = r#" -D "A=1 -cl-opt-disable"  -DS=\"é\" -Ia\b -w"#;

    #[test]
    fn quotes_group_words_unless_one_is_left_open() {
        let words = |text| BuildOptions::parse(text).words().map(str::to_owned).collect::<Vec<_>>();
        assert_eq!(words(QUOTED), ["-D", "A=1 -cl-opt-disable", "-DS=\"é\"", r"-Ia\b", "-w"]);
        assert_eq!(words("-DA=\"b -w"), ["-DA=\"b", "-w"]);
        assert!(!BuildOptions::parse(QUOTED).has("-cl-opt-disable") && BuildOptions::parse(" \t").is_empty());
    }

    #[test]
    fn edits_keep_the_spelling() {
        let options = BuildOptions::parse(QUOTED);
        let fewer = options.without(|word| word == "-w" || word.starts_with("-I"));
        assert_eq!(fewer.to_string(), r#"-D "A=1 -cl-opt-disable" -DS=\"é\""#);
        assert_eq!(fewer.without(|word| word == "-D").with(&BuildOptions::parse("-g")).to_string(), r#"-DS=\"é\" -g"#);
    }

    #[test]
    fn it_is_shown_and_stored_as_its_text() {
        let options = BuildOptions::parse(QUOTED);
        let json = serde_json::to_string(QUOTED).unwrap();
        assert_eq!(format!("{options} {options:?}"), format!("{QUOTED} {QUOTED:?}"));
        assert_eq!(serde_json::to_string(&options).unwrap(), json);
        assert_eq!(serde_json::from_str::<BuildOptions>(&json).unwrap(), options);
    }

    #[test]
    fn the_last_standard_counts() {
        let versions = ["-cl-std=CL1.2 -cl-std=CL3.0", "-D\"X -cl-std=CL2.0\"", "-cl-std=CL2.0 -cl-std=CLC++"]
            .map(|text| BuildOptions::parse(text).language_version());
        assert_eq!(versions, [Some((3, 0)), None, None]);
    }
}
