//! Drops build options.
//!
//! `-cl-mad-enable -DN=4` → `-DN=4`

use crate::case::{Change, Edit};
use crate::launch::BuildOptions;
use crate::passes::Subject;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let options: Vec<BuildOptions> = subject.launch.options.each().collect();
    let without = |index: usize| {
        options[..index].iter().chain(&options[index + 1..]).fold(BuildOptions::default(), |all, next| all.with(next))
    };
    let none = (options.len() > 1).then(BuildOptions::default);
    none.into_iter()
        .chain((0..options.len()).map(without))
        .map(|left| Edit::new().change(Change::SetOptions(left)))
        .collect()
}

#[test]
fn keeps_an_option_with_its_value() {
    use crate::passes::testing::*;
    let results = results(propose, &case("", "options = '-D \"N=4 -1\" -cl-mad-enable'"), &Default::default());
    assert_eq!(
        results.iter().map(|case| case.launch.options.to_string()).collect::<Vec<_>>(),
        ["", "-cl-mad-enable", "-D \"N=4 -1\""]
    );
}
