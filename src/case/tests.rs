use super::*;

fn case(source: &str) -> Case {
    Case::new(source.into(), Language::OpenCl, Launch::default())
}

#[test]
fn edits_nest_but_do_not_cross() {
    let mut patch = Patch::of([&Edit::new().delete(2..6)]);
    assert_eq!(patch.add(&Edit::new().replace(3..4, "x")), Addition::Covered);
    assert_eq!(patch.add(&Edit::new().delete(5..8)), Addition::Conflict);
    assert_eq!(patch.add(&Edit::new().replace(2..6, "y")), Addition::Conflict);
    assert_eq!(patch.add(&Edit::new().relying_on(4..5)), Addition::Conflict);
    assert_eq!(patch.add(&Edit::new().insert(6, "z")), Addition::Added);
    assert_eq!(patch.apply(&case("a b c d e")).source(), "a z d e\n");
}

#[test]
fn stray_commas_go() {
    let patch = Patch::of([&Edit::new().delete(2..3), &Edit::new().delete(8..9), &Edit::new().delete(11..12)]);
    assert_eq!(patch.apply(&case("f(a, b, c, d)")).digest(), case("f(b)").digest());
}

#[test]
fn order_is_tokens_then_launch_then_plainness_then_bytes() {
    let with_options =
        case("a = 0;").with_launch(Launch { options: crate::launch::BuildOptions::parse("-w"), call: None });
    let ascending = [case("a = 0;"), case("abc = 0;"), case("a = 1;"), case("a = 77;"), with_options, case("a = -0;")];
    assert!(ascending.windows(2).all(|pair| pair[0].size() < pair[1].size()));
}

#[test]
fn dangling_names_are_caught_before_a_build() {
    let before = case("void f() { int a = 1; while (a) break; }");
    assert!(case("void f() { while (min(1, 2)) break; }").may_build_like(&before));
    for broken in ["void f() { while (a) break; }", "void f() { break; }", "void f() { int a = ; }"] {
        assert!(!case(broken).may_build_like(&before), "{broken}");
    }
}

#[test]
fn tokens_keep_their_origins_through_edits_and_layout() {
    let source = "void f(int a, int b) {\n#pragma x\n int c = a * b + 7; g(a, b); g(c, b); }";
    let original = Case::new(source.into(), Language::OpenCl, Default::default()).into_original();
    let span = |case: &Case, text: &str| case.source().find(text).map(|at| at..at + text.len()).unwrap();
    let inlined = Edit::new()
        .delete(span(&original, "int c = a * b + 7; g(a, b);"))
        .replace(span(&original, "c, b"), "a * b + 7, b");
    let inlined = Patch::of([&inlined]).apply(&original).formatted();
    let renamed = Edit::new().replace(span(&inlined, "7"), "0").delete(span(&inlined, "int a"));
    let result = Patch::of([&renamed]).apply(&inlined);
    let byte_of = |wanted: &str| {
        let token = result.program().root().tokens().position(|token| token == wanted).unwrap();
        original.program().tokens()[result.origin(token).unwrap()].start
    };
    assert_eq!(["g", "*", "0", "}"].map(byte_of), ["g(c", "*", "7", "}"].map(|text| span(&original, text).start));
}
