//! All that is done for folders that earlier releases wrote. `tests/fixtures/released` has real ones.
//!
//! | Written by | Differs in |
//! |---|---|
//! | d9e9d05 | The state does not list its files. A crash's message has its folders. CLSmith's launch was guessed. |
//! | d9e9d05 and a22f42c | Identities, and triage's keys and groups, hash `Debug` output. Nothing was kept out of a report. The state has no digests of its files. |

use std::fmt::Debug;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::identity::{Question, tokens};
use super::state::{STATE, State};
use crate::case::Case;
use crate::launch::BuildOptions;
use crate::oracle::{Blame, Which, without_folders};
use crate::os;
use crate::sides::Side;

/// Brings a state up to date, as far as it answers this question.
pub(super) fn upgrade(state: &mut State, question: &Question) {
    if state.has_json_identity {
        return;
    }
    let current = question.identity();
    for (what, earlier) in earlier_identity(question) {
        if state.identity.get(what) == Some(&earlier) {
            state.identity.insert(what.into(), current[what].clone());
        }
    }
    state.has_json_identity = true;
    let message = state.signature.as_mut().and_then(|signature| signature.message.as_mut());
    message.into_iter().for_each(|message| *message = without_folders(message));
}

/// A part may have had several digests.
fn earlier_identity(question: &Question) -> Vec<(&'static str, String)> {
    fn digest(value: impl Debug) -> String {
        blake3::hash(format!("{value:?}").as_bytes()).to_hex()[..32].to_owned()
    }
    let side = |side: &dyn Side| {
        let spec = side.spec();
        digest((&spec.driver, spec.options.to_string(), &spec.env, side.device().to_string()))
    };
    match question {
        Question::ByDriver { case, sides, query, no_guard, guess } => {
            let mut parts = vec![
                ("input", digest(tokens(case))),
                ("launch", digest(case.launch.write().text)),
                ("tested side", side(sides.side(Which::Tested))),
                ("reference side", side(sides.side(Which::Reference))),
                ("oracle's --match", digest(query.pattern.as_ref().map(regex::Regex::as_str))),
                ("guard's setting", digest((no_guard, query.allows_faults))),
            ];
            parts.extend(guess().map(|launch| ("launch", digest(launch.write().text))));
            parts
        }
        Question::ByScript { source, script } => vec![("input", digest(source)), ("oracle", digest(script))],
    }
}

/// Whether clreduce wrote this file beside a state that does not list its files.
pub(super) fn wrote_unlisted(state: &State, name: &str, is_result: bool) -> bool {
    is_result || state.launch.contains(name)
}

/// Whether the saved case may still hold the content of a private file.
pub(crate) fn may_hold_private_content(state: &State) -> bool {
    state.digests.is_none()
}

/// Whether the result in this folder may tell more than its failure needs: a setting, a path or a private file.
pub(crate) fn may_tell_too_much(folder: &Path, has_private_files: bool) -> bool {
    let read = |name: &str| serde_json::from_str::<Value>(&os::read_text(&folder.join(name)).ok()?).ok();
    let (Some(state), Some(result)) = (read(STATE), read("result.json")) else { return false };
    let tells = |side: &Value| {
        let text = |key: &str| side[key].as_str().unwrap_or_default();
        side["env"].as_object().is_some_and(|env| !env.is_empty())
            || !text("runner").is_empty()
            || text("driver").contains(['/', '\\'])
            || !BuildOptions::parse(text("options")).is_standard()
    };
    state["digests"].is_null() && (has_private_files || tells(&result["tested"]) || tells(&result["reference"]))
}

/// What the files that people edit held when they were written, for a state that has no digests.
pub(super) fn unedited_contents(state: &State, folder: &Path) -> Vec<Vec<u8>> {
    let mut contents = vec![state.source.clone().into_bytes(), state.launch.clone().into_bytes()];
    let archive =
        os::open_regular(&folder.join("reproducer.zip")).ok().and_then(|file| zip::ZipArchive::new(file).ok());
    if let Some(mut archive) = archive {
        for name in ["report.md", "repro.c"] {
            let mut content = Vec::new();
            let was_read = archive.by_name(name).is_ok_and(|file| file.take(1 << 30).read_to_end(&mut content).is_ok());
            contents.extend(was_read.then_some(content));
        }
    }
    contents
}

/// What stood for a case in a triage record's key.
pub(crate) fn earlier_digest_of_case(case: &Case) -> String {
    format!("{:?}", case.digest())
}

/// How the name of a launch's folder under `watch` ended.
pub(crate) fn earlier_launch_suffix(
    device: &Option<String>,
    options: &BuildOptions,
    source: &str,
    case: &Case,
) -> String {
    let program = blake3::hash(format!("{device:?} {options} {source}").as_bytes());
    blake3::hash(format!("{program} {:?}", case.launch_digest()).as_bytes()).to_hex()[..8].to_owned()
}

/// What stood for a kernel in the name of a triage group.
pub(crate) fn earlier_place(case: &Case, blame: Blame) -> blake3::Hash {
    let kernel = case.launch.call.as_ref().map(|call| &call.kernel);
    blake3::hash(format!("{kernel:?} {:?} {blame:?}", case.without_call().digest()).as_bytes())
}
