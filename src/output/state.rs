//! `.state.json`: all that a run needs in order to go on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::identity::{Identity, Question};
use crate::case::Case;
use crate::check::Strictness;
use crate::engine::PassCosts;
use crate::oracle::{Rate, Signature};
use crate::report::Extent;

pub(super) const STATE: &str = ".state.json";
pub(super) const STATE_FORMAT: u32 = 1;

/// It repeats the pair, so that one atomic write commits both.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    pub format: u32,
    pub identity: Identity,
    #[serde(default)]
    pub has_json_identity: bool,
    /// `None` under `--test`.
    pub signature: Option<Signature>,
    pub rate: Rate,
    /// How the original was changed before it showed the failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strictness: Option<Strictness>,
    pub original: Extent,
    pub effort: Effort,
    pub source: String,
    pub launch: String,
    /// For each token of `source`, the original's token that it comes from. Older folders do not say.
    #[serde(default)]
    pub origins: Vec<Option<u32>>,
    /// The files that clreduce wrote with it. Older folders do not say.
    pub written: Option<BTreeSet<String>>,
    /// Of what it wrote into them, so that an edit is noticed. Older folders do not say.
    pub digests: Option<BTreeSet<String>>,
}

/// What has been spent, over all runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Effort {
    pub seconds: f64,
    pub builds: u64,
    pub rejected_builds: u64,
    pub passes: PassCosts,
}

impl State {
    pub fn new(question: &Question, original: &Case) -> State {
        State {
            format: STATE_FORMAT,
            identity: question.identity(),
            has_json_identity: true,
            signature: None,
            rate: Rate::ALWAYS,
            strictness: None,
            original: Extent::of(original),
            effort: Effort::default(),
            source: String::new(),
            launch: String::new(),
            origins: Vec::new(),
            written: None,
            digests: None,
        }
    }
}
