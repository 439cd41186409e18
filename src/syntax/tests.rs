use super::*;

fn parse(source: &str) -> Program {
    let program = Program::parse(source, Language::OpenCl);
    assert_eq!(program.errors(), 0, "{source}");
    program
}

fn with_expression<T>(expression: &str, look: impl Fn(Node) -> T) -> T {
    let source = format!(
        "typedef uint word; typedef float4 quad; enum {{ A = 3, B }}; struct S {{ short a[2]; union {{ long l; }}; }};
         void f(uchar c, int i, uint u, float4 v, global struct S *p) {{ {expression}; }}"
    );
    let program = parse(&source);
    look(program.all(Kind::Evaluate).next().unwrap().child(Role::Value).unwrap())
}

#[test]
fn types_follow_the_language() {
    for (expression, wanted) in [
        ("c + c", "int"),
        ("i + u", "uint"),
        ("u + 1L", "long"),
        ("c << 1L", "int"),
        ("0x80000000", "uint"),
        ("2147483648", "long"),
        ("v < 1", "int4"),
        ("v.hi", "float2"),
        ("p->a[1]", "short"),
        ("p[1].l", "long"),
        ("abs_diff(i, i)", "uint"),
        ("convert_uchar4_sat(v).s3", "uchar"),
        ("(quad)(1, 2, 3, 4).x", "float"),
        ("i ? 1.0f : 2", "float"),
        ("1.0h", "half"),
    ] {
        assert_eq!(with_expression(expression, |node| node.ty().number()), Number::parse(wanted), "{expression}");
    }
}

#[test]
fn typedefs_decide_between_casts_and_operators() {
    for (expression, kind) in [
        ("(word)-i", Kind::Cast),
        ("(word)(i)", Kind::Cast),
        ("(i)-i", Kind::Binary),
        ("(i) & (u)", Kind::Binary),
        ("(i) * u", Kind::Binary),
        ("(min)(i, i)", Kind::Call),
    ] {
        assert_eq!(with_expression(expression, |node| node.kind()), kind, "{expression}");
    }
}

#[test]
fn constants_fold_unless_undefined() {
    for (expression, value) in [
        ("B * 2", Some(8)),
        ("0u - 1", Some(0xffff_ffff)),
        ("1 << 33", Some(2)),
        ("(char)200", Some(-56)),
        ("INT_MAX + 1", None),
        ("1 / 0", None),
    ] {
        assert_eq!(with_expression(expression, |node| node.value()), value, "{expression}");
    }
}

#[test]
fn inner_names_hide_outer_ones() {
    let program = parse("int x; void f(int x) { x = 1; for (int x = 0; x;) { x++; } l: goto l; } void g() { x = y; }");
    let uses: Vec<usize> =
        program.symbols().filter(|symbol| symbol.name() == "x").map(|symbol| symbol.uses().len()).collect();
    assert_eq!(uses, [1, 1, 2]);
    assert_eq!(program.undeclared_names().collect::<Vec<_>>(), ["y"]);
}

#[test]
fn purity_passes_through_calls() {
    let program = parse(
        "int a(int x) { x++; return x; } int b(int *p) { return *p = 1; } int c(int *p) { return b(p); } void f(int *p) { a(1); c(p); }",
    );
    assert_eq!(program.function("f").unwrap().all(Kind::Call).map(Node::is_pure).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn structs_are_laid_out_as_on_a_device() {
    let size = |source: &str| {
        let program = parse(source);
        program.layout(program.symbols().last().unwrap().ty()).unwrap().size
    };
    assert_eq!(size("struct { char c; float3 v; short s; } x;"), 48);
    assert_eq!(size("struct __attribute__((packed)) { char c; int i; } x;"), 5);
    assert_eq!(size("struct { char c; int i __attribute__((aligned(16))); } x;"), 32);
    assert_eq!(size("union { char c[9]; int i; } x;"), 12);
}

#[test]
fn formats_for_reading() {
    let wanted = "\
struct S {
  int a[2];
};

kernel void k(global int *o, int n) {
  int4 v = (int4)(n, -1, - -n, n++);
#pragma unroll
  for (int i = 0; i < n; i++)
    if (!n)
      *o = (int)v.x;
    else if (n) {
      break;
    } else
      o[1]--;
  switch (n) {
  case 1:
    n = n ? 1 : 2;
  }
}
";
    let squashed: String = token::tokens(wanted)
        .map(
            |token| {
                if token.text.starts_with('#') { format!("\n{}\n", token.text) } else { format!("{} ", token.text) }
            },
        )
        .collect();
    assert_eq!(parse(&squashed).format(), wanted);
}

#[test]
fn damaged_source_gives_a_tree_and_keeps_its_tokens() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    let whole: Vec<&str> = token::tokens(include_str!("../../corpus/demo/kernel.cl"))
        .map(|token| token.text)
        .filter(|text| !text.starts_with('#'))
        .collect();
    for _ in 0..60 {
        let mut damaged = whole.clone();
        for _ in 0..10 {
            let from = random.random_range(0..damaged.len());
            let to = random.random_range(0..damaged.len());
            damaged[to] = damaged[from];
        }
        let formatted = Program::parse(&damaged.join(" "), Language::OpenCl).format();
        assert!(token::tokens(&formatted).map(|token| token.text).eq(damaged));
    }
}

#[test]
fn deep_nesting_needs_no_deep_stack() {
    let source = format!(
        "void f(int x) {{ {} x = {}x{}; {} }}",
        "if (x) {".repeat(3000),
        "(-".repeat(3000),
        ")".repeat(3000),
        "}".repeat(3000)
    );
    assert_eq!(token::count(&parse(&source).format()), token::count(&source));
}
