//! When a failure came into a driver, and when it went.

use super::{Behaviour, Elsewhere};

/// Versions of the failing driver, around the run of failing ones that holds its own.
#[derive(Debug, PartialEq)]
pub(crate) struct VersionHistory<'a> {
    pub last_good: Option<&'a str>,
    pub first_bad: &'a str,
    pub fixed_in: Option<&'a str>,
}

impl<'a> VersionHistory<'a> {
    /// The first row is the failing side's. `None` if no other version of its driver is fine.
    pub fn of(rows: &'a [Elsewhere], is_unoptimised: bool) -> Option<VersionHistory<'a>> {
        let own = &rows.first()?.device;
        let is_fine = |row: &Elsewhere| match if is_unoptimised { &row.unoptimised } else { &row.optimised } {
            Behaviour::Fine => Some(true),
            Behaviour::NotRun(_) => None,
            // A wrong value is often garbage, and differs between versions.
            Behaviour::Same | Behaviour::Other(_) => Some(false),
        };
        let is_relative = |row: &&Elsewhere| {
            (&row.device.platform, row.device.kind) == (&own.platform, own.kind)
                && row.device.driver_version != own.driver_version
        };
        let others =
            rows.iter().filter(is_relative).filter_map(|row| Some((row.device.driver_version.as_str(), is_fine(row)?)));
        let mut versions: Vec<(&str, bool)> = others.chain([(own.driver_version.as_str(), false)]).collect();
        versions.sort_by_key(|(version, _)| numbers(version));
        let (older, newer) =
            versions.split_at(versions.iter().position(|(version, _)| *version == own.driver_version)?);
        let good = older.iter().rposition(|(_, is_fine)| *is_fine);
        let fixed_in = newer.iter().find(|(_, is_fine)| *is_fine).map(|(version, _)| *version);
        let history = VersionHistory {
            last_good: good.map(|at| older[at].0),
            first_bad: versions[good.map_or(0, |at| at + 1)].0,
            fixed_in,
        };
        (good.is_some() || fixed_in.is_some()).then_some(history)
    }
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

#[test]
fn versions_are_ordered_as_numbers() {
    let row = |(version, is_fine): (&str, bool)| {
        let device = crate::worker::Device { driver_version: version.into(), ..Default::default() };
        let optimised = if is_fine { Behaviour::Fine } else { Behaviour::Same };
        Elsewhere { device, optimised, unoptimised: Behaviour::Fine, original: None }
    };
    let rows = [("5.0", false), ("10.0", true), ("3.1+debian", false), ("1.8", true), ("7.1", false)].map(row);
    assert_eq!(
        VersionHistory::of(&rows, false),
        Some(VersionHistory { last_good: Some("1.8"), first_bad: "3.1+debian", fixed_in: Some("10.0") })
    );
    assert_eq!(VersionHistory::of(&rows[..1], false), None);
}
