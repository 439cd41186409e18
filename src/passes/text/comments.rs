//! Removes comments. Only a source that was not preprocessed has any.
//!
//! `x = 1; // why` → `x = 1;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::token;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let source = subject.program.source();
    let blank =
        |gap: crate::syntax::Span| Edit::new().replace(gap.clone(), if source[gap].contains('\n') { "\n" } else { "" });
    token::comments(source).map(blank).collect()
}

#[test]
fn removes_one_at_a_time() {
    use crate::passes::testing::*;
    let results = results(propose, &case("int a; /* one */ int b; // two\n", ""), &Default::default());
    assert_eq!(
        results.iter().map(|case| case.source()).collect::<Vec<_>>(),
        ["int a; int b; // two\n", "int a; /* one */ int b;\n"]
    );
    offers_nothing(propose, "constant char s[] = \"// text\";");
}
