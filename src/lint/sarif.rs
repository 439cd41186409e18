//! Findings as SARIF 2.1.0, which code hosts show beside the lines of a pull request.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::finding::{LintFinding, Severity};
use crate::os::{self, OutputFolder};

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) struct SarifFile(PathBuf);

fn is_own(path: &Path) -> bool {
    let Ok(text) = os::open_regular(path).and_then(std::io::read_to_string) else { return false };
    text.is_empty()
        || serde_json::from_str::<Value>(&text).is_ok_and(|log| log["runs"][0]["tool"]["driver"]["name"] == "clreduce")
}

impl SarifFile {
    /// Refuses now what could not be written at the end. An earlier log goes, so that an error cannot leave it in place.
    pub fn open(path: &Path) -> anyhow::Result<SarifFile> {
        anyhow::ensure!(
            !path.exists() || is_own(path),
            "{} was not written by clreduce, so it is not replaced",
            path.display()
        );
        if path.symlink_metadata().is_ok_and(|about| about.is_file()) {
            std::fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
        }
        Ok(SarifFile(path.into()))
    }

    pub fn write(&self, findings: &[LintFinding]) -> anyhow::Result<()> {
        let text = serde_json::to_string_pretty(&log(findings))? + "\n";

        OutputFolder::write_file(&self.0, &text, &is_own).with_context(|| format!("cannot write {}", self.0.display()))
    }
}

fn log(findings: &[LintFinding]) -> Value {
    let kinds: BTreeMap<&str, &str> =
        findings.iter().map(|finding| (finding.field("kind"), finding.field("rule"))).collect();
    let rule = |(kind, rule): (&str, &str)| {
        let name = kind.replace('-', " ");
        json!({ "id": kind, "shortDescription": { "text": name }, "fullDescription": { "text": if rule.is_empty() { &name } else { rule } } })
    };
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "clreduce", "version": env!("CARGO_PKG_VERSION"), "rules": kinds.into_iter().map(rule).collect::<Value>() } },
            "columnKind": "unicodeCodePoints",
            "results": findings.iter().map(result).collect::<Value>(),
        }],
    })
}

fn result(finding: &LintFinding) -> Value {
    let json = &finding.json;
    let host_calls = json["host_calls"].as_array().into_iter().flatten();
    // An application gives its kernel as text, which is in no file. So its fault is shown at the launch.
    let is_in_text = finding.file.is_none() && json["kernel"].is_string();
    let own = [json, &json["related"]].into_iter().filter(|_| !is_in_text);
    let whole_file = json!({ "file": finding.file.as_deref().map(Path::to_string_lossy) });
    let mut places = own.chain(host_calls).chain([&whole_file]).filter_map(location);
    let first = places.next();
    let is_other =
        |place: &Value| Some(&place["physicalLocation"]) != first.as_ref().map(|first| &first["physicalLocation"]);
    let related = places.filter(|place| is_other(place) && place["message"].is_object()).zip(1..).map(
        |(mut place, id): (Value, u32)| {
            place["id"] = id.into();
            place
        },
    );
    let kernel = json["kernel"].as_str().map(|kernel| format!(" (in `{kernel}`)")).unwrap_or_default();
    let guess = if finding.severity == Severity::FaultUnderGuess {
        "; the launch was guessed, and may be the cause"
    } else {
        ""
    };
    json!({
        "ruleId": json["kind"],
        "level": if finding.severity >= Severity::Fault { "error" } else { "warning" },
        "message": { "text": plain(&format!("{}{kernel}{guess}", finding.field("message"))) },
        "relatedLocations": related.collect::<Value>(),
        "locations": first.iter().map(|place| json!({ "physicalLocation": place["physicalLocation"] })).collect::<Value>(),
    })
}

/// In a message, brackets make a link and braces a placeholder.
fn plain(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace("](", "] (")
}

/// Of anything in a finding's JSON that has a `file`.
fn location(place: &Value) -> Option<Value> {
    let mut location = json!({ "physicalLocation": { "artifactLocation": { "uri": uri(place["file"].as_str()?) } } });
    for (key, own) in [("startLine", "line"), ("startColumn", "column")] {
        let Some(number) = place[own].as_u64().filter(|&number| number > 0) else { break };
        location["physicalLocation"]["region"][key] = number.into();
    }
    if let Some(text) = place["label"].as_str().or(place["message"].as_str()).filter(|text| !text.is_empty()) {
        location["message"] = json!({ "text": plain(text) });
    }
    Some(location)
}

/// From the working folder, if the file lies in that.
fn uri(file: &str) -> String {
    let shown = os::shown_path(file);
    let path = shown.replace(std::path::MAIN_SEPARATOR, "/");
    let encoded = utf8_percent_encode(path.trim_start_matches("./"), NOT_IN_A_PATH).to_string();
    if Path::new(&shown).is_absolute() { format!("file:///{}", encoded.trim_start_matches('/')) } else { encoded }
}
