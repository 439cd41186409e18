//! A number with its noun.

/// `1 kernel`, `2 kernels`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// 1,498
pub(crate) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// 300th
pub(crate) fn ordinal(number: u64) -> String {
    let suffix = match (number % 10, number % 100 / 10) {
        (_, 1) | (0 | 4.., _) => "th",
        (1, _) => "st",
        (2, _) => "nd",
        (3, _) => "rd",
    };
    format!("{}{suffix}", grouped(number))
}

#[test]
fn ordinals_are_english() {
    assert_eq!([1, 2, 3, 4, 11, 112, 1023].map(ordinal), ["1st", "2nd", "3rd", "4th", "11th", "112th", "1,023rd"]);
}
