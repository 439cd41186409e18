//! What a report tells of a side: what the driver says of itself, what OpenCL spells, and the settings that the failure
//! needs. It never tells a path or a runner's command.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;
use serde::{Deserialize, Serialize};

use crate::oracle::{Side, SideSpec};

const HIDDEN: &str = "hidden";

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
    /// The variables that a run needs and that mean nothing on another machine, with their real values.
    #[serde(skip)]
    pub local_env: Vec<(String, String)>,
    /// The real driver and runner. Two sides may differ in nothing else.
    #[serde(skip)]
    pub(super) place: (Option<String>, Vec<String>),
}

pub(crate) struct Disclosure {
    /// Of those that are [`negotiable`](Self::negotiable).
    pub needed: BTreeSet<String>,
    /// Whether even a library's name is left out.
    pub is_anonymous: bool,
}

impl Disclosure {
    /// The side's variables, as `KEY=VALUE`, and options that are told only if the failure needs them.
    pub fn negotiable(spec: &SideSpec) -> Vec<String> {
        let env =
            spec.env.iter().filter(|(key, _)| !is_about_machine(key)).map(|(key, value)| format!("{key}={value}"));
        let options = spec.options.each().filter(|option| !option.is_standard()).map(|option| option.to_string());
        env.chain(options).collect()
    }

    /// A variable or an option with no path in it. A path may hold spaces, so all that follows its start goes.
    pub fn shown(setting: &str, is_anonymous: bool) -> String {
        let Some(found) = regex!(r#"(-[IL]|^|[\s=:;,'"])((~|\.\.?|[A-Za-z]:)?[/\\].*)"#).captures(setting) else {
            return setting.into();
        };
        let start = found.get(2).map_or(0, |path| path.start());
        format!("{}{}", setting[..start].trim_end_matches('"'), file_name(&setting[start..], is_anonymous))
    }

    /// Whether a file of the compiler's holds a path of the user's, or the value of a setting that is withheld.
    pub fn is_revealing(content: &[u8], withheld: &BTreeSet<String>) -> bool {
        const SHORTEST_SECRET: usize = 5;
        let folders =
            std::env::home_dir().into_iter().chain(std::env::current_dir()).map(|path| path.display().to_string());
        let values =
            withheld.iter().map(|setting| setting.split_once('=').map_or(&**setting, |(_, value)| value).to_owned());
        let text = String::from_utf8_lossy(content);
        folders.chain(values).any(|secret| secret.len() >= SHORTEST_SECRET && text.contains(&secret))
    }
}

/// A library's or a header's name says something to a reader. A folder's may be the user's own.
fn file_name(path: &str, is_anonymous: bool) -> &str {
    let name = regex!(r"[\w.+-]+\.(so[.\d]*|dll|icd|h)$").find(path.trim_end_matches('"')).filter(|_| !is_anonymous);
    name.map_or(HIDDEN, |name| name.as_str())
}

/// Such a variable says where things are, and is never dropped or told. A run without it might go to a device that
/// the user has kept it from.
fn is_about_machine(key: &str) -> bool {
    regex!(r"^(\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|POCL_DEVICES|OCL_ICD_\w+|LD_LIBRARY_PATH|TMPDIR|CLREDUCE_\w+)$")
        .is_match(key)
}

impl SideFacts {
    pub(super) fn is_interpreter(&self) -> bool {
        self.driver.as_deref() == Some("interpreter")
    }

    /// As if the failure needed every setting.
    pub fn in_full(side: &dyn Side) -> SideFacts {
        let needed = Disclosure::negotiable(side.spec()).into_iter().collect();
        SideFacts::of(side, &Disclosure { needed, is_anonymous: false })
    }

    pub fn of(side: &dyn Side, Disclosure { needed, is_anonymous }: &Disclosure) -> SideFacts {
        let spec = side.spec();
        let device = side.device();
        let mut env = BTreeMap::new();
        let mut local_env = Vec::new();
        for (key, value) in &spec.env {
            let shown = Disclosure::shown(value, *is_anonymous);
            let is_needed = needed.contains(&format!("{key}={value}"));
            // PoCL's name of a kind of device is the same everywhere.
            if is_needed || key == "POCL_DEVICES" {
                env.insert(key.clone(), shown.clone());
            }
            if (is_needed && shown != *value) || (is_about_machine(key) && key != "POCL_DEVICES") {
                local_env.push((key.clone(), value.clone()));
            }
        }
        let options = spec.options.each().filter(|option| option.is_standard() || needed.contains(&option.to_string()));
        let options: Vec<String> =
            options.map(|option| Disclosure::shown(&option.to_string(), *is_anonymous)).collect();
        let library = |path: &str| if spec.is_interpreter() { path } else { file_name(path, *is_anonymous) }.to_owned();
        SideFacts {
            device: device.name.clone(),
            platform: device.platform.clone(),
            driver_version: device.driver_version.clone(),
            opencl_version: device.version.clone(),
            driver: spec.driver.as_deref().map(library),
            options: options.join(" "),
            env,
            runner: (!spec.runner.words.is_empty()).then(|| HIDDEN.into()),
            local_env,
            place: (spec.driver.clone(), spec.runner.words.clone()),
        }
    }
}

#[test]
fn a_setting_is_shown_without_its_path() {
    for (setting, shown) in [
        ("LAYERS=/home/Ann Lee/lib/layer.so", "LAYERS=layer.so"),
        (r"DUMP=C:\Users\ann", "DUMP=hidden"),
        ("-I/home/ann", "-Ihidden"),
        ("-include \"../acme corp/a.h\"", "-include a.h"),
        ("FLAGS=-w -I ~/acme", "FLAGS=-w -I hidden"),
        ("FLAGS=-w -I/home/ann", "FLAGS=-w -Ihidden"),
        ("-DHALF=1/2", "-DHALF=1/2"),
    ] {
        assert_eq!(Disclosure::shown(setting, false), shown);
    }
    assert_eq!(Disclosure::shown("LAYERS=/lib/acme.so", true), "LAYERS=hidden");
}
