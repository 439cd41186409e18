//! Drops build options.
//!
//! `-cl-mad-enable -DN=4` → `-DN=4`

use super::Subject;
use crate::case::{Change, Edit};

pub(super) fn propose(subject: &Subject) -> Vec<Edit> {
    let words: Vec<&str> = subject.launch.options.split_whitespace().collect();
    let options: Vec<String> =
        words.chunk_by(|_, next| !next.starts_with('-')).map(|option| option.join(" ")).collect();
    let without = |index: usize| [&options[..index], &options[index + 1..]].concat().join(" ");
    let none = (options.len() > 1).then(String::new);
    none.into_iter()
        .chain((0..options.len()).map(without))
        .map(|left| Edit::new().change(Change::SetOptions(left)))
        .collect()
}

#[test]
fn keeps_an_option_with_its_value() {
    use super::testing::*;
    let results = results(propose, &case("", "options = '-D N=4 -cl-mad-enable'"), &Default::default());
    assert_eq!(
        results.iter().map(|case| case.launch.options.as_str()).collect::<Vec<_>>(),
        ["", "-cl-mad-enable", "-D N=4"]
    );
}
