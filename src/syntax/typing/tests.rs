use rand::{RngExt, SeedableRng};

use crate::syntax::*;

const CLAIMS: &str = include_str!("claims.cl");

fn parse(source: &str) -> Program {
    let program = Program::parse(source, Language::OpenCl);
    let flaws: Vec<String> = program.flaws().map(|flaw| format!("{}: {}", flaw.message, flaw.node.text())).collect();
    assert!(flaws.is_empty(), "{flaws:#?}");
    program
}

fn symbol<'a>(program: &'a Program, name: &str) -> Symbol<'a> {
    program.symbols().find(|symbol| symbol.name() == name).unwrap()
}

/// The expression of each expression statement.
fn evaluated(program: &Program) -> Vec<Node<'_>> {
    program.all(Kind::Evaluate).filter_map(|statement| statement.child(Role::Value)).collect()
}

#[test]
fn every_claim_that_clang_accepts_holds() {
    let program = parse(CLAIMS);
    let claims: Vec<Node> = program.all(Kind::Declaration).filter(|node| node.operator() == "_Static_assert").collect();
    assert_eq!(claims.len(), CLAIMS.matches("_Static_assert").count());
    for claim in claims {
        assert_eq!(claim.child(Role::Size).and_then(Node::value), Some(1), "{}", claim.text());
    }
    assert_eq!(program.kernels().count(), 1);
    let roles: Vec<Role> = program.all(Kind::Asm).flat_map(Node::children).map(Node::role).collect();
    assert_eq!(roles, [Role::Left, Role::Argument]);
}

#[test]
fn qualifiers_follow_the_object() {
    let program = parse(
        "typedef const global int *in; struct __attribute__((packed)) P { char c; struct { int a[2]; }; };
         int counter; constant int table[1] = {0};
         void f(in p, volatile local struct P *restrict q, int *r) { static int s; p; *p; q; q->a[1]; *r; s; table[0]; }",
    );
    let [private, global, local] = [Space::Private, Space::Global, Space::Local].map(Qualifiers::from);
    let wanted = [
        private,
        Qualifiers { is_const: true, ..global },
        Qualifiers { is_restrict: true, ..private },
        Qualifiers { is_volatile: true, alignment: Some(1), ..local },
        Space::Generic.into(),
        global,
        Space::Constant.into(),
    ];
    assert_eq!(evaluated(&program).into_iter().map(Node::qualifiers).collect::<Vec<_>>(), wanted);
    assert_eq!(
        ["counter", "table", "s", "p"].map(|name| symbol(&program, name).is_static()),
        [true, true, true, false]
    );
}

#[test]
fn members_are_found_through_anonymous_ones() {
    let program =
        parse("struct S { int i; union { char c; struct { int a, b; }; }; }; void f(struct S *s) { s->i; s->b; }");
    let offsets: Vec<_> = evaluated(&program).into_iter().map(Node::member_offset).collect();
    assert_eq!(offsets, [Some((0, false)), Some((8, true))]);
}

#[test]
fn initialisers_reach_the_right_bytes() {
    for (declaration, wanted) in [
        ("int x = {1}", "0 int 1"),
        ("int x[2][2] = {1, 2, {3}, 4}", "0 int 1, 4 int 2, 8 int 3"),
        ("S x[] = {[1].a[1] = 1, 2, s}", "16 int 1, 20 char 2, 24 struct s"),
        ("S x = {.h = 1, .a = {2}}", "8 short 1, 0 int 2"),
        ("S x = s", "0 struct s"),
        ("int4 x = {1, v, 2}", "0 int 1, 4 int2 v, 12 int 2"),
        ("int2 x[2] = {1, v}", "0 int2 1, 8 int2 v"),
        ("char x[2][3] = {\"a\", {\"b\"}}", "0 char[3] \"a\", 3 char[3] \"b\""),
    ] {
        let program = parse(&format!(
            "typedef struct {{ int a[2]; union {{ char c; short h; }}; }} S; void f(S s, int2 v) {{ {declaration}; }}"
        ));
        let x = symbol(&program, "x");
        let leaves = x.initial_value().unwrap().initialiser(x.ty()).unwrap();
        let leaves: Vec<_> =
            leaves.iter().map(|leaf| format!("{} {} {}", leaf.offset, leaf.ty, leaf.value.text())).collect();
        assert_eq!(leaves.join(", "), wanted, "{declaration}");
    }
}

#[test]
fn literals_are_read_exactly() {
    let program = parse(r#"void f() { 0.1f; 0.1; 0x1.8p1f; 0.1h; 1e99f; 1.; .5E+1F; "a\0" "\u00e9\e"; }"#);
    let literals = evaluated(&program);
    let floats: Vec<f64> = literals.iter().filter_map(|literal| literal.float_value()).collect();
    assert_eq!(floats, [f64::from(0.1f32), 0.1, 3.0, 0.0999755859375, f64::INFINITY, 1.0, 5.0]);
    assert_eq!(literals[7].string().unwrap(), b"a\0\xc3\xa9\x1b");
}

#[test]
fn only_defined_and_harmless_expressions_have_values() {
    let program =
        parse("void f(int i) { const int n = 1; n; i++, 1; -INT_MIN; INT_MIN % -1; (int)1e10; 1 ? i++ : 0; }");
    assert_eq!(evaluated(&program).into_iter().map(Node::value).collect::<Vec<_>>(), [None; 6]);
}

#[test]
fn operands_are_converted_to_one_type() {
    let program = parse("void f(char c, uint u, float2 v) { c < u; c <<= 1L; c += 1.0f; 2 * v; c = u; }");
    let types: Vec<_> = evaluated(&program).into_iter().map(Node::operation_type).collect();
    assert_eq!(types, ["uint", "int", "float", "float2", "none"].map(Number::parse));
}

#[test]
fn calls_find_their_definitions() {
    let program = parse(
        "int later(int) __attribute__((__const__)); int never(void); size_t get_global_id(uint);
         kernel __attribute__((reqd_work_group_size(2 * 4, 1, sizeof(int)))) void k();
         __attribute__((overloadable)) int abs(int *p) { return 0; }
         kernel void k() { int i; (later)(1); never(); get_global_id(0); abs(&i); abs(i); }
         int later(int x) { return x; }",
    );
    let describe = |call: Node| match call.callee_target().unwrap() {
        Callee::Function(definition) => definition.child(Role::Body).unwrap().text().to_owned(),
        Callee::Builtin(overload) => overload.result.to_string(),
        Callee::Undefined => "undefined".into(),
    };
    let called: Vec<String> = evaluated(&program).into_iter().map(describe).collect();
    assert_eq!(called, ["{ return x; }", "undefined", "ulong", "{ return 0; }", "uint"]);
    assert!(
        ["later", "never"].map(|name| symbol(&program, name).declared().declaration.has_attribute("const"))
            == [true, false]
    );
    assert_eq!(program.function("k").unwrap().attribute_values("reqd_work_group_size"), Some(vec![8, 1, 4]));
}

#[test]
fn a_variable_that_hides_a_typedef_is_no_type() {
    let program = parse("typedef int T; void f(int x) { (T)-x; { int T; (T)-x; T * x; } }");
    assert_eq!(
        evaluated(&program).into_iter().map(Node::kind).collect::<Vec<_>>(),
        [Kind::Cast, Kind::Binary, Kind::Binary]
    );
}

#[test]
fn each_cause_gives_one_flaw() {
    for (statement, is_invalid, message) in [
        ("i = (j + 1) * 2;", true, "`j` is not declared"),
        ("i = 1 + ;", true, "this does not parse"),
        ("i = p[];", true, "there is no index between `[` and `]`"),
        ("p[ ] = i;", true, "there is no index between `[` and `]`"),
        ("s.b++;", true, "there is no member `b`"),
        ("f(1);", true, "`f` takes 4 arguments, not 1"),
        ("min(s, 1);", true, "no `min` takes (struct, int)"),
        ("min(i, 1u);", true, "more than one `min` takes (int, uint)"),
        ("v.xx = 1;", true, "this cannot be assigned to"),
        ("*p = 1;", true, "this changes a constant"),
        ("v + v.xy;", true, "`+` does not work on `float4` and `float2`"),
        ("v.xy.z;", true, "`float2` has no components `z`"),
        ("(float4)(1, 2);", true, "`float4` needs 4 components, not 2"),
        ("local int *q = p;", true, "`global int *` does not convert to `local int *`"),
        ("int a, a;", true, "`a` is defined twice"),
        ("break;", true, "`break` is outside any loop or switch"),
        ("goto end;", true, "there is no label `end` in this function"),
        ("thing t; t.x = t + 1;", false, "the type `thing` is not known"),
        ("i = vendor_magic(i) + 1;", false, "the function `vendor_magic` is not known"),
        ("enum { A = A + 1 };", false, "`A` is used in its own declaration"),
        ("struct { int b : 1; } b;", false, "bit-fields are not supported"),
        ("int m __attribute__((mode(QI)));", false, "the attribute `mode` is not known"),
    ] {
        let source = format!(
            "struct S {{ int a; }}; void f(int i, float4 v, struct S s, const global int *p) {{ {{ {statement} }} }}"
        );
        let program = Program::parse(&source, Language::OpenCl);
        let flaws: Vec<_> = program.flaws().map(|flaw| (flaw.is_invalid, flaw.message)).collect();
        assert_eq!(flaws, [(is_invalid, message.to_owned())], "{statement}");
    }
}

#[test]
fn types_that_are_too_deep_or_too_large_are_refused() {
    let nested: String = (1..5000).map(|n| format!("struct s{n} {{ struct s{} a, b; }};", n - 1)).collect();
    for source in [
        format!("int {}p;", "*".repeat(50_000)),
        format!("struct s0 {{ int i; }}; {nested} struct s4999 x = {{1}};"),
        format!("{} int x;", "const ".repeat(100)),
        "struct s { struct s inner; } x = {1};".into(),
        "struct { long a[1L << 62][4]; } x;".into(),
    ] {
        let program = Program::parse(&source, Language::OpenCl);
        assert!(program.flaws().next().is_some());
        assert_eq!(program.size_of(program.symbols().last().unwrap().ty()), None);
    }
}

/// Asks everything of every node and symbol, and checks that a missing type always has a stated cause.
fn interrogate(program: &Program) {
    let has_flaws = program.flaws().count() > 0;
    for node in program.nodes() {
        let is_callee =
            node.with_parentheses().parent().kind() == Kind::Call && node.with_parentheses().role() == Role::Operand;
        assert!(has_flaws || !node.is_expression() || is_callee || node.ty().is_known(), "{}", node.parent().text());
        let _ = (node.qualifiers(), node.ty().decayed(), node.float_value(), node.string(), node.operation_type());
        let _ = (node.member_offset(), node.callee_target(), node.attribute_values("aligned"));
    }
    for symbol in program.symbols() {
        let _ = (program.layout(symbol.ty()), program.record(symbol.index()));
        let leaves = symbol.initial_value().and_then(|value| value.initialiser(symbol.ty())).unwrap_or_default();
        let size = program.size_of(symbol.ty()).filter(|_| !has_flaws);
        assert!(leaves.iter().all(|leaf| size.is_none_or(|size| leaf.offset <= size)), "{}", symbol.name());
    }
}

#[test]
fn mutated_programs_are_checked_without_a_panic() {
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    let whole: Vec<token::Token> = token::tokens(CLAIMS).filter(|one| !one.text.starts_with('#')).collect();
    for round in 0..150 {
        let mut mutant: Vec<&str> = whole.iter().map(|token| token.text).collect();
        for _ in 0..1 << (round % 7) {
            let from = random.random_range(0..whole.len());
            let to = random.random_range(0..whole.len());
            // A token of the same kind usually still parses, and so reaches the checker.
            let similar = whole[from..].iter().find(|other| other.kind == whole[to].kind);
            mutant[to] = similar.filter(|_| round % 5 > 0).unwrap_or(&whole[from]).text;
        }
        interrogate(&Program::parse(&mutant.join(" "), if round % 10 == 9 { Language::C } else { Language::OpenCl }));
    }
}
