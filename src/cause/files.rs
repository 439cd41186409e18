//! The compiler's own files for the result: IR, assembly or PTX.

use super::CauseSearch;
use super::context::{surviving, with_settings};
use crate::launch::Bytes;
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose};
use crate::worker::{BINARY_FILE, Inquiry, Outcome};

pub(super) type CompilerFiles = Vec<(String, Bytes)>;

/// With the limit below, this keeps the zip small enough to attach to a post.
const MAX_FILES: usize = 12;
const MAX_BYTES: usize = 4 << 20;

impl CauseSearch<'_> {
    pub(super) fn compiler_files(&self, side: &DriverSide) -> Result<CompilerFiles, Problem> {
        let case = if self.may_run_on(side, self.result.failure) {
            self.result.case.clone()
        } else {
            self.result.case.without_call()
        };
        let inquiry = Inquiry { wants_files: true, ..Inquiry::default() };
        let outcome = surviving(dumping(side).inquire(&case, Purpose::Proof, self.limits(), inquiry))?;
        Ok(files_of(side, &outcome, ""))
    }
}

pub(super) fn dumping(side: &DriverSide) -> DriverSide {
    with_settings(side, side.device.known_driver().map_or(&[], |known| known.dumps))
}

/// The compiler's among the files that a run has left, each named after `prefix`.
pub(super) fn files_of(side: &DriverSide, outcome: &Outcome, prefix: &str) -> CompilerFiles {
    let endings = side.device.known_driver().map_or(&[][..], |known| known.dumped);
    let mut files = CompilerFiles::new();
    // A driver's own names hold the executable's, and digests.
    let named = |(path, content): &(String, Bytes)| match endings.iter().find(|ending| path.ends_with(**ending)) {
        Some(ending) if ending.starts_with('.') => Some((format!("output{ending}"), content.clone())),
        Some(name) => Some((name.to_string(), content.clone())),
        None if path != BINARY_FILE => None,
        None if is_ptx(content) => Some(("program.ptx".into(), crate::os::decode_text(content).into())),
        None => Some(("program.bc".into(), embedded_bitcode(content)?.to_vec().into())),
    };
    for (name, content) in outcome
        .files
        .iter()
        .filter(|(_, content)| (1..=MAX_BYTES).contains(&content.len()))
        .filter_map(named)
        .take(MAX_FILES)
    {
        let is_taken = files.iter().any(|(known, _)| known.ends_with(&name));
        files.push((
            if is_taken { format!("{prefix}{}-{name}", files.len()) } else { format!("{prefix}{name}") },
            content,
        ));
    }
    files
}

fn is_ptx(binary: &[u8]) -> bool {
    regex::bytes::Regex::new(r"(?m)^\.target sm_").is_ok_and(|target| target.is_match(binary))
}

/// After its mark, bitcode is a row of blocks that each tell their length.
fn embedded_bitcode(binary: &[u8]) -> Option<&[u8]> {
    let bitcode = &binary[binary.windows(4).position(|bytes| bytes == b"BC\xC0\xDE")?..];
    let word = |at: usize| Some(u32::from_le_bytes(*bitcode.get(at..)?.first_chunk()?) as usize);
    let next = |&at: &usize| {
        word(at).filter(|head| head & 3 == 1 && head >> 14 == 0).and(word(at + 4)).map(|words| at + 8 + 4 * words)
    };
    let end = std::iter::successors(Some(4), next).take_while(|end| *end <= bitcode.len()).last()?;
    (end > 4).then(|| &bitcode[..end])
}

#[test]
fn bitcode_ends_with_its_last_block() {
    let bitcode = [&b"BC\xC0\xDE"[..], &[0x35, 0x14, 0, 0, 1, 0, 0, 0, 9, 9, 9, 9]].concat();
    assert_eq!(embedded_bitcode(&[b"\x7fELF", &bitcode[..], &[0xff; 20]].concat()), Some(&bitcode[..]));
    assert_eq!(embedded_bitcode(&bitcode[..14]), None);
}
