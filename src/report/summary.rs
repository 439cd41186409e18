//! `result.json`.

use serde::{Deserialize, Serialize};

use super::{FileLine, SideFacts};
use crate::case::Case;
use crate::cause::Findings;
use crate::engine::{PassCosts, Stopped};
use crate::oracle::{Rate, Signature, Status};

pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub tokens: usize,
    pub lines: usize,
    pub bytes: usize,
}

impl Extent {
    pub fn of(case: &Case) -> Extent {
        Extent {
            tokens: crate::syntax::token::count(case.source()),
            lines: case.source().lines().count(),
            bytes: case.source().len(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub format: u32,
    pub oracle: String,
    pub signature: String,
    /// The signature's parts.
    pub failure: Option<Signature>,
    pub needs_kernel: bool,
    pub tested: Option<SideFacts>,
    pub reference: Option<SideFacts>,
    pub original: Extent,
    pub reduced: Extent,
    /// Results of one bug often have the same.
    #[serde(default)]
    pub shape: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<FileLine>>,
    pub seconds: f64,
    pub variants: u64,
    pub builds: u64,
    pub rejected_builds: u64,
    pub stopped: Stopped,
    pub guard: Status,
    pub reproduced: Rate,
    #[serde(default)]
    pub cause: CauseSummary,
    pub passes: PassCosts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CauseSummary {
    /// The first pass with which the failure shows, and its number for `-opt-bisect-limit`.
    pass: Option<String>,
    pass_number: Option<u32>,
    why_no_pass: Option<String>,
    /// What makes the result's failure go away.
    cures: Vec<String>,
}

impl CauseSummary {
    pub fn of(findings @ Findings { bisection, cures, .. }: &Findings) -> CauseSummary {
        let culprit = findings.culprit();
        CauseSummary {
            pass: culprit.map(|culprit| culprit.pass.clone()),
            pass_number: culprit.map(|culprit| culprit.number),
            why_no_pass: bisection.as_ref().and_then(|bisection| bisection.as_ref().err().cloned()),
            cures: cures.iter().filter(|cure| cure.helps).map(|cure| cure.what.replace('`', "")).collect(),
        }
    }
}

pub(crate) fn result_file(summary: &Summary) -> anyhow::Result<(String, crate::launch::Bytes)> {
    Ok(("result.json".into(), (serde_json::to_string_pretty(summary)? + "\n").into()))
}
