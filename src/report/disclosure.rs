//! What a report tells of a side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::oracle::{Side, SideSpec};
use crate::source::Options;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SideFacts {
    pub device: String,
    pub platform: String,
    pub driver_version: String,
    pub opencl_version: String,
    pub driver: Option<String>,
    pub options: String,
    pub env: BTreeMap<String, String>,
    pub runner: Option<String>,
}

pub(crate) enum Disclosure {
    All,
    /// Only what the driver says of itself, what OpenCL spells, and these variables and options.
    Only(BTreeSet<String>),
}

impl Disclosure {
    /// The side's variables, as `KEY=VALUE`, and options that are told only if the failure needs them. A path never is.
    pub fn negotiable(spec: &SideSpec) -> Vec<String> {
        let env =
            spec.env.iter().map(|(key, value)| format!("{key}={value}")).filter(|setting| !chooses_device(setting));
        let options = Options::parse(&spec.options, Path::new(".")).for_compiler;
        let options = options.each().filter(|option| !option.is_standard()).map(|option| option.to_string());
        env.chain(options).filter(|setting| !setting.contains(['/', '\\'])).collect()
    }
}

/// A run without such a variable might go to a device that the user has kept it from.
fn chooses_device(setting: &str) -> bool {
    regex::regex!(r"^(\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|POCL_DEVICES)=").is_match(setting)
}

impl SideFacts {
    pub(super) fn is_interpreter(&self) -> bool {
        self.driver.as_deref() == Some("interpreter")
    }

    pub fn of(side: &dyn Side, disclosure: &Disclosure) -> SideFacts {
        let (spec, device) = (side.spec(), side.device());
        let mut facts = SideFacts {
            device: device.name.clone(),
            platform: device.platform.clone(),
            driver_version: device.driver_version.clone(),
            opencl_version: device.version.clone(),
            driver: spec.driver.clone(),
            options: spec.options.to_string(),
            env: spec.env.iter().cloned().collect(),
            runner: (!spec.runner.words.is_empty()).then(|| spec.runner.words.join(" ")),
        };
        if let Disclosure::Only(told) = disclosure {
            let library = facts.driver.as_mut().filter(|_| !spec.is_interpreter());
            library.into_iter().chain(&mut facts.runner).for_each(|text| *text = "hidden".into());
            let options = Options::parse(&spec.options, Path::new(".")).for_compiler;
            facts.options =
                options.retaining(|option| option.is_standard() || told.contains(&option.to_string())).to_string();
            facts.env.retain(|key, value| told.contains(&format!("{key}={value}")));
        }
        facts
    }
}
