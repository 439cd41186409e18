use super::Warning::{self, *};
use crate::syntax::{Language, Program};

const UNSET: &[Warning] = &[SometimesUninitialized, Uninitialized];

/// Each is the body of `int f(int a, int *p)`.
#[rustfmt::skip]
const BODIES: &[(&str, &[Warning])] = &[
    ("int x; return x;", UNSET),
    ("int x = x + 1; return x;", UNSET),
    ("int x; x += a; return x;", UNSET),
    ("int x; if (a) x = 1; return x;", &[SometimesUninitialized]),
    ("int x; while (a--) x = 1; return x;", &[SometimesUninitialized]),
    ("int x; if (a) goto end; x = 1; end: return x;", &[SometimesUninitialized]),
    ("int x; switch (a) { case 1: x = 1; } return x;", &[SometimesUninitialized]),
    ("int x; switch (a) { case 1: x = 1; break; default: x = 2; } return x;", &[]),
    ("switch (a) { int x = 1; case 1: return x; } return 0;", UNSET),
    ("if (a) goto end; int x = 1; a = x; end: return x;", &[SometimesUninitialized]),
    ("if (a) goto end; int x = 1; a = x; end: return a;", &[]),
    ("int x; if (a) x = 1; else return 0; return x;", &[]),
    ("int x; if (a && (x = *p)) return x; return sizeof x;", &[]),
    ("int x; do x = 1; while (a--); return x;", &[]),
    ("int x; for (;;) { x = 1; break; } return x;", &[]),
    ("int x; int2 v; p = &x; v.x = 1; return x + v.x;", &[]),
    ("if (a) return 1;", &[ReturnType]),
    ("return;", &[ReturnType]),
    ("while (1) if (a) return 1;", &[]),
    ("return p;", &[IntConversion]),
    ("int *q[2] = {0, a}; return 0;", &[IntConversion]),
    ("float *q = p; return 0;", &[IncompatiblePointerTypes]),
    ("const int *q = p; void *v = p; p = v; p = q; return 0;", &[IncompatiblePointerTypes]),
    ("return g(a);", &[ImplicitFunctionDeclaration]),
    ("a = a++; return a;", &[Unsequenced]),
    ("return a + (a = 1);", &[Unsequenced]),
    ("p[a] = a++; return 0;", &[Unsequenced]),
    ("a = (a++, a); a = abs(a++); a = a + 1; return a++ && a;", &[]),
    ("int t[2] = {0}; p = &t[2]; return t[2];", &[ArrayBounds]),
    ("const int zero = 0; return a % zero;", &[DivisionByZero]),
    ("return 0 == 0 ? a : a / 0 + (2147483647 + 1);", &[]),
    ("return *(int *)0;", &[NullDereference]),
    ("return 2147483647 + 1;", &[IntegerOverflow]),
    ("return p == 1 || p == 0;", &[PointerIntegerCompare]),
    ("int t[0]; return 0;", &[ZeroLengthArray]),
    ("struct S {}; return 0;", &[EmptyStruct]),
];

fn warnings(source: &str) -> Vec<Warning> {
    Program::parse(source, Language::OpenCl).warnings().into_iter().map(|(warning, _)| warning).collect()
}

#[test]
fn finds_what_clang_warns_of() {
    for (body, expected) in BODIES {
        assert_eq!(warnings(&format!("int f(int a, int *p) {{ {body} }}")), *expected, "{body}");
    }
    assert_eq!(warnings("int *f(int *p) { int t[2]; return p ? &p[1] : t + 1; }"), [ReturnStackAddress]);
    assert_eq!(warnings("void g(const int *p) {} int f() { int x; g(&x); return x; }"), UNSET);
    assert_eq!(warnings("void f(x) {}"), [ImplicitInt]);
}
