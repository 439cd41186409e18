//! What a report tells of a side: what the driver says of itself, what OpenCL spells, and the settings that the failure
//! needs. It never tells a path or a runner's command.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::launch::BuildOptions;
use crate::oracle::Which;
use crate::sides::{Side, SideSpec, Sides, UNOPTIMISED};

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
    place: (Option<String>, Vec<String>),
}

pub(crate) struct Disclosure {
    /// Of those that are [`negotiable`](Self::negotiable).
    pub needed: BTreeSet<String>,
    /// Whether even a library's name is left out.
    pub is_anonymous: bool,
}

impl Disclosure {
    /// The sides' variables, as `KEY=VALUE`, and options that are told only if the failure needs them.
    pub fn negotiable(sides: &Sides) -> BTreeSet<String> {
        Which::BOTH.into_iter().flat_map(|which| Disclosure::negotiable_in(sides.side(which).spec())).collect()
    }

    pub fn negotiable_in(spec: &SideSpec) -> Vec<String> {
        let env =
            spec.env.iter().filter(|(key, _)| !is_about_machine(key)).map(|(key, value)| format!("{key}={value}"));
        let options = spec.options.each().filter(|option| !option.is_standard()).map(|option| option.to_string());
        env.chain(options).collect()
    }

    /// A variable, its value or an option, with no path in it. Whatever has a slash may be one, but for arithmetic.
    pub fn shown(setting: &str, is_anonymous: bool) -> String {
        if !setting.contains(['/', '\\']) || regex!(r"^-D\s*\w+=[\d\s.()*/+-]+$").is_match(setting) {
            return setting.into();
        }
        let name = regex!(r"^(-[IL]|(-D\s*)?[\w-]+=|-[a-z-]+ ?)?").find(setting).map_or("", |name| name.as_str());
        format!("{name}{}", file_name(setting, is_anonymous))
    }

    /// Whether a file of the compiler's holds a path of the user's, or the value of a setting that is withheld.
    pub fn is_revealing(content: &[u8], withheld: &BTreeSet<String>) -> bool {
        /// Shorter values, such as `1` or `on`, occur in any text by chance.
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

    fn of(side: &dyn Side, Disclosure { needed, is_anonymous }: &Disclosure) -> SideFacts {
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

/// The tested side's, then the reference's.
#[derive(Clone)]
pub(crate) struct SidesFacts(pub [SideFacts; 2]);

impl SidesFacts {
    pub fn new(sides: &Sides, disclosure: &Disclosure) -> SidesFacts {
        SidesFacts(Which::BOTH.map(|which| SideFacts::of(sides.side(which), disclosure)))
    }

    pub fn of(&self, which: Which) -> &SideFacts {
        &self.0[which as usize]
    }

    /// All that a side's build of the case is given.
    pub(super) fn options(&self, which: Which, case: &Case) -> String {
        format!("{} {}", case.launch.options, self.of(which).options).trim().to_owned()
    }

    /// Whether the sides differ in their options alone, so that one program can run both.
    pub(super) fn is_one_device(&self) -> bool {
        let [tested, reference] = &self.0;
        *tested == SideFacts { options: tested.options.clone(), ..reference.clone() }
    }

    pub(super) fn is_about_optimisation(&self) -> bool {
        self.is_one_device() && BuildOptions::parse(&self.of(Which::Reference).options).has(UNOPTIMISED)
    }

    /// What tells the two sides apart, as short as it can be.
    pub(super) fn labels(&self) -> [String; 2] {
        Which::BOTH.map(|which| match self.of(which).options.as_str() {
            _ if !self.is_one_device() => which.to_string(),
            "" => "default options".into(),
            options => options.into(),
        })
    }
}

#[test]
fn a_setting_is_shown_without_its_path() {
    for (setting, shown) in [
        ("LAYERS=/home/Ann Lee/lib/layer.so", "LAYERS=layer.so"),
        (r"DUMP=C:\Users\ann", "DUMP=hidden"),
        ("-I/home/ann", "-Ihidden"),
        ("-include \"../acme corp/a.h\"", "-include a.h"),
        ("FLAGS=-w -I ~/acme", "FLAGS=hidden"),
        ("-isystem/home/ann", "-isystemhidden"),
        ("ann@host:8080/acme", "hidden"),
        ("P=acme/lib", "P=hidden"),
        ("-DHALF=1/2", "-DHALF=1/2"),
    ] {
        assert_eq!(Disclosure::shown(setting, false), shown);
    }
    assert_eq!(Disclosure::shown("LAYERS=/lib/acme.so", true), "LAYERS=hidden");
}
