//! A second opinion on a result. Oclgrind has false alarms and wrong values of its own, so the report only quotes it.

use super::Failing;
use crate::launch::BuildOptions;
use crate::oracle::{Timeouts, fits_prediction};
use crate::sides::{DriverSide, Purpose, Side, SideSpec, UNOPTIMISED};
use crate::worker::{self, Limits};

const SETTINGS: [(&str, &str); 5] = [
    ("OCLGRIND_DATA_RACES", "1"),
    ("OCLGRIND_UNINITIALIZED", "1"),
    ("OCLGRIND_MAX_ERRORS", "1"),
    // It should take any launch that a real device does.
    ("OCLGRIND_LOCAL_MEM_SIZE", "16777216"),
    ("OCLGRIND_MAX_WGSIZE", "8192"),
];

/// What completes "Oclgrind ...", if it is installed.
pub(super) fn opinion(Failing { case, failure }: Failing) -> Option<String> {
    case.launch.call.as_ref()?;
    let spec = SideSpec {
        driver: Some(worker::find_oclgrind()?.display().to_string()),
        device: Some("Oclgrind".into()),
        options: BuildOptions::parse(&format!("{UNOPTIMISED} -w")),
        env: SETTINGS.map(|(key, value)| (key.into(), value.into())).into(),
        ..SideSpec::default()
    };
    let limit = Timeouts::SECOND_OPINION;
    let limits = Limits { build: limit, launch: limit, other: limit };
    let outcome = DriverSide::connect(spec, None, limit).ok()?.run(case, Purpose::Proof, limits).ok()?;
    Some(match (outcome.outputs(), outcome.diagnostics.lines().find(|line| !line.trim().is_empty())) {
        (None, _) => "cannot run this kernel".into(),
        (_, Some(complaint)) => format!("says: {}", complaint.chars().take(200).collect::<String>()),
        (Some(_), None) if failure.prediction.outputs().is_none() => "finds no fault".into(),
        (Some(outputs), None) if fits_prediction(case, outputs, &failure.prediction) => {
            "finds no fault, and agrees with the interpreter".into()
        }
        (Some(_), None) => "finds no fault, but computes other values than the interpreter".into(),
    })
}
