use std::cell::RefCell;
use std::path::Path;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::launch::BuildOptions;
use crate::source::Location;
use crate::syntax::token;

fn file(text: &str) -> SourceFile {
    SourceFile { path: Some("k.cl".into()), text: text.into() }
}

fn with_options(text: &str, options: &str) -> anyhow::Result<(MappedText, Vec<String>)> {
    preprocess(&file(text), &Options::parse(&BuildOptions::parse(options), Path::new(".")), None, &mut Vec::new())
}

/// Preprocesses the first of `files`, with the folders `a` and `b` to search.
fn in_folder(files: &[(&str, &str)]) -> anyhow::Result<MappedText> {
    let folder = tempfile::tempdir()?;
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap())?;
        std::fs::write(path, text)?;
    }
    let main = SourceFile::read(&folder.path().join(files[0].0))?;
    Ok(preprocess(&main, &Options::parse(&BuildOptions::parse("-I a -I b"), folder.path()), None, &mut Vec::new())?.0)
}

fn words(text: &str) -> Vec<&str> {
    token::tokens(text).map(|token| token.text).collect()
}

#[track_caller]
fn gives(text: &str, expected: &str) {
    assert_eq!(words(&with_options(text, "").unwrap().0.source), words(expected));
}

#[track_caller]
fn fails(text: &str, expected: &str) {
    let message = with_options(text, "").err().expect("an error").to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn a_macro_is_hidden_in_its_own_replacement() {
    gives("#define n n + 1\nn", "n + 1");
    gives("#define ping pong 1\n#define pong ping 2\nping pong", "ping 2 1 pong 1 2");
    gives("#define n (n)\n#define same(x) x\nsame(same(n))", "(n)");
    gives("#define open same(open\n#define same(x) x\nopen)", "open");
    gives("#define call(f) f(call)\ncall(call)", "call(call)");
    gives("#define odd(x) x even\n#define even(x) x odd\nodd(1)(2)(3)(4)", "1 2 3 4 odd");
}

#[test]
fn a_call_needs_its_bracket() {
    gives("#define f(x) [x]\nf + f /* */\n(1)", "f + [1]");
    gives("#define f(x) [x]\n#define g f\ng(2)", "[2]");
    gives("#define f(x) [x]\n#define NONE\n#define again(x) x\nf NONE (1) again(f NONE (2))", "f(1) [2]");
    gives("#define f (x)\nf", "(x)");
    gives("#define f(x, y) y x\nf((1, 2),\n#if 1\n3\n#else\n4\n#endif\n)", "3 (1, 2)");
    gives("#define none() 0\n#define one(x) [x]\nnone() one()", "0 []");
}

#[test]
fn stringifying() {
    let quote = "#define Q(x) #x\n#define V(x) Q(x)\n#define N 4\n#define NONE\n";
    gives(&format!("{quote}Q(N) V(N) Q() Q(  a  +\n/**/b-c )"), r#""N" "4" "" "a + b-c""#);
    gives(&format!(r#"{quote}Q("a\n" '"' \t)"#), r#""\"a\\n\" '\"' \t""#);
    gives(&format!("{quote}V(dir/N.h) V(a NONE+b) Q(<:)"), r#""dir/4.h" "a +b" "<:""#);
}

#[test]
fn pasting() {
    let paste = "#define P(a, b, c) a ## b ## c\n#define N 4\n#define V(a, b) P(a, b,)\n";
    gives(&format!("{paste}P(x, N, 2) V(float, N) P(,,) P(,N,) P(<, <, =) P(1, e, -)3"), "xN2 float4 4 <<= 1e- 3");
    gives(&format!("{paste}P(a b, c d, e f)"), "a bc de f");
    gives("#define TWO # ## #\n#define Q(x) #x\n#define V(x) Q(x)\nV(a TWO b)", r#""a ## b""#);
    gives("#define M -\n-M-M 1", "- - - - 1");
    fails(&format!("{paste}P(a, +, )"), "pasting `a` and `+` does not give one token");
}

#[test]
fn variable_arguments() {
    gives("#define f(a, ...) a(__VA_ARGS__) #__VA_ARGS__\nf(g, 1,2) f(g)", r#"g(1, 2) "1,2" g() """#);
    gives("#define f(a, rest...) g(a, ## rest)\nf(1) f(1,) f(1, 2, 3)", "g(1) g(1,) g(1, 2, 3)");
    gives("#define f(...) g(0, ## __VA_ARGS__)\nf() f(1)", "g(0) g(0, 1)");
    gives("#define NONE\n#define f(...) g(0 __VA_OPT__(, (__VA_ARGS__)))\nf() f(NONE) f(1)", "g(0) g(0) g(0, (1))");
    gives("#define f(a, ...) a ## __VA_OPT__(1 a) ## z #__VA_OPT__(a  a)\nf(x) f(x, y)", r#"xz "" x1 xz "x x""#);
}

#[test]
fn conditions() {
    for condition in [
        "1 + 2 * 3 == 7 && (1 << 4 | 1) == 0x11 && 010 == 8 && 7 / -2 == -3",
        "-1 < 0 && -1 > 0u && (0 ? 1u : -1) > 0 && -8 >> 1 == -4",
        "(1 || 1 / 0) && !(0 && 1 % 0) && (1 ? 1 : 1 / 0) && (1 ? 0 ? 5 : 6 : 7) == 6",
        r"'a' == 97 && '\n' == 10 && '\377' < 0 && '\x41' == 'A' && '\'' == 39",
        "!unknown && true && !false && defined N && defined(N) && !defined M && HAS_N",
        "__has_attribute(__aligned__) && !__has_attribute(nonsense) && __has_builtin(__builtin_expect)",
        "defined __has_include && !__has_include(<no/such.h>) && __has_extension(c_static_assert)",
    ] {
        gives(&format!("#define N\n#define HAS_N defined(N)\n#if {condition}\nyes\n#endif"), "yes");
    }
    gives("#if 0\n#if ?\n#else\n#bad don't\n#endif\n#elifdef N\na\n#elifndef N\nb\n#elif 1 / 0\n#else\nc\n#endif", "b");
    gives("#if 0\n/*\n#endif */ \"/*\"\n#else\na\n#endif", "a");
}

#[test]
fn other_spellings() {
    gives("%:define P(a, b) a %:%: b\nP(x, y)<:0:> <% %>", "xy[0] { }");
    gives("??=define N ??-1 ??/\n ??! 2\nN", "~1 | 2");
    gives("#def\\\nine LO\\ \nNG 1\nLONG +\\\n= 2", "1 += 2");
    gives("#define größe 2\ngr\\u00f6ße süß", "2 süß");
    gives("\u{feff}#define\u{a0}N\u{a0}1\na\u{a0}N\n\u{1a}", "a 1");
}

#[test]
fn built_in_macros() {
    gives("#define HERE __LINE__\n\nHERE __FILE__\n#line 70 \"x.cl\"\nHERE __FILE__", r#"3 "<kernel>" 70 "x.cl""#);
    gives("#define twice(x) x x\ntwice(__COUNTER__) __COUNTER__", "0 0 1");
}

#[test]
fn pragmas() {
    gives("#define N 4\n#pragma unroll N\n#pragma vendor N", "#pragma unroll 4\n#pragma vendor N");
    gives("#define N 2\n#define DO(x) _Pragma(#x)\na DO(unroll N) b", "a\n#pragma unroll 2\nb");
    gives("#define N 1\n#pragma push_macro(\"N\")\n#undef N\nN\n#pragma pop_macro(\"N\")\nN", "N 1");
    let packed = with_options("#define N 2\n#pragma pack(push, N)", "").unwrap().0.source;
    assert_eq!(packed.replace(' ', ""), "#pragmapack(push,2)\n");
}

#[test]
fn defaults_are_seen_but_stay_names() {
    gives(
        "#ifndef M_PI\n#define M_PI 3\n#endif\n#if INT_MAX > 65535 && cl_khr_fp64\nM_PI INT_MAX\n#endif",
        "M_PI INT_MAX",
    );
    gives("#undef NULL\n#ifndef NULL\n#define NULL 0\n#endif\nNULL", "0");
    let paste = "#define P(a, b) a ## b\n#define V(a, b) P(a, b)\n";
    gives(&format!("{paste}V(CHAR_BIT, u) P(M_PI, _F) V(M_PI, f)"), "8u M_PI_F 3.141592653589793f");
    let text = "#if __opencl_c_fp64 && __FAST_RELAXED_MATH__\nfast\n#endif\n__OPENCL_C_VERSION__ A B(1) C";
    let options = "-cl-std=CL3.0 -cl-fast-relaxed-math -DA -DB(x)=x+x -DC -UC";
    assert_eq!(words(&with_options(text, options).unwrap().0.source), words("fast 300 1 1+1 C"));
    gives(text, "120 A B(1) C");
}

#[test]
fn the_driver_is_asked_only_about_what_was_tested() {
    let asked = RefCell::new(Vec::new());
    let ask = |probe: Probe| {
        let names: Vec<_> = probe.source.lines().filter_map(|line| line.strip_prefix("#ifdef ")).collect();
        asked.borrow_mut().push(names.join(" "));
        Ok(names.iter().filter(|name| name.starts_with("has")).map(|name| (name.to_string(), "7".into())).collect())
    };
    let text = "#define OWN has_b\n#ifndef has_a\n#error no\n#elif OWN == 7\nhas_b\n#elif skipped || defined __has_warning\n#endif\n#ifdef M_PI\nx\n#endif";
    let source = preprocess(&file(text), &Options::default(), Some(&ask), &mut Vec::new()).unwrap().0.source;
    assert_eq!(words(&source), ["7"]);
    assert_eq!(asked.take(), ["has_a", "M_PI has_b skipped"]);
}

#[test]
fn includes() {
    let main =
        "#define Q(x) #x\n#define NAME <x.h>\n#include NAME\n#include Q(sub/once.h)\n#include \"a/../sub/once.h\"";
    let text = in_folder(&[
        ("k.cl", main),
        ("a/x.h", "first\n#if __has_include_next(<x.h>)\n#include_next <x.h>\n#endif"),
        ("b/x.h", "\u{feff}#define S \\\r\n second\r\nS\r\n"),
        ("sub/once.h", "#pragma once\n#include \"near.h\""),
        ("sub/near.h", "\nnear __FILE__"),
    ])
    .unwrap();
    assert_eq!(words(&text.source), words("first second near \"near.h\""));
    assert!(text.map.place(3).ends_with("near.h:2"));
    assert!(
        !text.with_headers.contains("#include")
            && text.with_headers.contains("#if __has_include_next(<x.h>)\n#define S")
    );
    assert_eq!(text.with_headers.matches("near __FILE__").count(), 1);
}

#[cfg(unix)]
#[test]
fn a_device_is_not_included() {
    fails("#include \"/dev/zero\"", "/dev/zero is not a regular file");
}

#[test]
fn an_error_shows_the_users_line() {
    let message = with_options("int a;\n#include \"gone.h\" // why\n", "").err().unwrap().to_string();
    let expected = "k.cl does not preprocess: cannot find `gone.h`
 --> k.cl:2:1
  |
2 | #include \"gone.h\" // why
  | ^^^^^^^^^^^^^^^^^
Add the -D and -I options that your application builds it with.";
    assert_eq!(message, expected);
}

#[test]
fn errors() {
    fails("#error can't  go on", "#error can't  go on");
    fails("#if 1\n", "has no `#endif`");
    fails("#if 0\n#else\n#elif 1\n#endif", "`#elif` after `#else`");
    fails("#endif", "without `#if`");
    fails("#if 1 +\n#endif", "ends where a value should be");
    fails("#if 1.5\n#endif", "expected an integer");
    fails("#if 1 / 0\n#endif", "divides by zero");
    fails("#if AT_LEAST(2)\n#endif", "`AT_LEAST` is called in a condition");
    fails("#define f(a, b)\nf(1)", "takes 2 arguments, but is given 1");
    fails("#define f(a)\nf(1", "has no `)`");
    fails("#define f(a, a)", "two parameters");
    fails("#define f(a) #b", "`#` needs a parameter");
    fails("#define f a ##", "a token on each side");
    fails("#inclde <a>", "is not a directive");
    fails("a /* b", "never ends");
}

#[test]
fn warnings() {
    let text = "#warning old\n// C:\\\nlost();\n// a \\\n// b\n#if 0\n// c \\\nd\n#endif";
    let warnings = with_options(text, "").unwrap().1;
    assert_eq!(warnings.len(), 2);
    assert!(warnings[0].contains("#warning old") && warnings[1].contains("3 | lost();"), "{warnings:?}");
}

#[test]
fn what_was_pasted_with_the_kernel_is_named() {
    for (text, expected) in [
        ("```c\nkernel void k() {}\n```", "Markdown code fence"),
        ("R\"(\nkernel void k() {}\n)\"", "raw string"),
        ("const char *s = \"kernel void k() {}\";", "inside a C string"),
        ("TEXT(\nkernel void k() {}\n)", "inside `TEXT(...)`"),
        ("kernel void k() {\nint a = 2 – 1; }", "stray `–` (U+2013)\n --> k.cl:2:11"),
    ] {
        assert!(file(text).needs_preprocessing(&Options::default()));
        fails(text, expected);
    }
    assert!(!file("// – `\nkernel void k() { printf(\"–\"); }").needs_preprocessing(&Options::default()));
}

#[test]
fn limits_on_macros() {
    let doubling: String = (0..40).map(|n| format!("#define A{} A{n} A{n}\n", n + 1)).collect();
    fails(&format!("#define A0\n{doubling}A40"), "expansion is too large, past clreduce's limit");
    let nest = |depth| format!("{}x{}", "f(".repeat(depth), ")".repeat(depth));
    fails(&format!("#define P(a) a ## a\n#define f(a) P(a)\n{}", nest(60)), "expansion is too large");
    fails(&format!("#define f(a) a\n{}", nest(1100)), "macro calls are nested too deep");
    fails(&format!("#if {}1\n#endif", "-(".repeat(5000)), "condition is nested too deep");
    fails(&format!("#define A0 (\n{doubling}A13"), "brackets are nested 8192 deep");
    fails(&format!("#define A0 {}\n{doubling}A16", "a".repeat(2000)), "text is too large");
}

#[test]
fn limits_on_includes() {
    let message = |text| in_folder(&[("k.cl", text)]).err().unwrap().to_string();
    assert!(message("#include \"k.cl\"").contains("includes are nested too deep"));
    let twice = "#if __INCLUDE_LEVEL__ < 50\n#include \"k.cl\"\n#include \"k.cl\"\n#endif";
    assert!(message(twice).contains("included too often"));
}

/// The line, the column, what is underlined, and the macro.
fn located(text: &MappedText, part: &str) -> (usize, usize, String, Option<String>) {
    let start = text.source.find(part).unwrap_or_else(|| panic!("no {part} in {}", text.source));
    let Location { line, column, text, range, expansion, .. } = text.map.locate(start..start + part.len());
    (line, column, text[range].to_owned(), expansion)
}

#[test]
fn the_map_leads_to_what_the_user_wrote() {
    let source = "#define INNER 9\n#define AT(p, i) p[i + INNER]\n/* é */ x  = AT(in,\n  n * 2) + lo\\\nng;\n#line 40\ny = AT(q, 0);";
    let text = with_options(source, "").unwrap().0;
    assert_eq!(located(&text, "x  ="), (3, 9, "x  =".into(), None));
    assert_eq!(located(&text, "n * 2"), (4, 3, "n * 2".into(), None));
    assert_eq!(located(&text, "9"), (3, 14, "AT(in,".into(), Some("AT".into())));
    assert_eq!(located(&text, "long"), (4, 12, "lo\\".into(), None));
    assert_eq!(located(&text, "q[0 + 9]"), (40, 5, "AT(q, 0)".into(), None));
    assert_eq!(text.map.locate(0..text.source.len()).text, "/* é */ x  = AT(in,");
    assert_eq!(text.map.translate("/tmp/a.cl:2:1: error"), "k.cl:40:1: error");
}

#[test]
fn the_map_of_an_unexpanded_file() {
    let text = file("a /* é\n */ b\u{a0}+ c; // d\n  e").unexpanded();
    assert_eq!(words(&text.source), words("a b + c; e"));
    assert_eq!(located(&text, "b + c"), (2, 5, "b\u{a0}+ c".into(), None));
    assert_eq!(located(&text, "e"), (3, 3, "e".into(), None));
    assert_eq!(text.map.place(3), "k.cl:3");
}

/// `CLREDUCE_FUZZ_ROUNDS` makes it longer.
#[test]
fn mutated_sources_give_a_text_or_an_error() {
    const SEED: &str = "#define Q(x) #x\n#define P(a, ...) a ## __VA_ARGS__ __VA_OPT__(Q(a) a ## a)\n#define N P(1, 2) N\n\
        #if defined(N) && 'a' / 2 > (INT_MAX ? 1 : -1u) << 3\n#line 7 \"é\"\n#elif __has_include(<x.h>)\n#else\n#endif\n\
        #pragma push_macro(\"N\")\nkernel void k() { // c\n_Pragma(Q(unroll N)) P(x, y)(Q(\"\\n\"), __LINE__); /* é */ }\n";
    const PIECES: &str = "# ## ( ) , ... \n \\\n \\ \" ' /* */ // ??/ ??= %: <: é \u{a0} \\u00e9 L 0x 1e+ N P( Q( defined \
        \n#if \n#else \n#endif \n#define \n#undef \n#include \n#pragma \n#line _Pragma __VA_OPT__ __FILE__ M_PI __has_feature";
    let rounds = std::env::var("CLREDUCE_FUZZ_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    let pieces = PIECES.split(' ').collect::<Vec<_>>();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..rounds {
        let mut characters: Vec<char> = SEED.chars().collect();
        for _ in 0..random.random_range(1..5) {
            let start = random.random_range(0..characters.len());
            let end = characters.len().min(start + random.random_range(0..4));
            characters.splice(start..end, pieces.choose(&mut random).unwrap().chars());
        }
        let file = file(&String::from_iter(characters));
        file.needs_preprocessing(&Options::default());
        let expanded = preprocess(&file, &Options::default(), None, &mut Vec::new()).map(|(text, _)| text).ok();
        accepted += usize::from(expanded.is_some());
        for text in expanded.into_iter().chain([file.unexpanded()]) {
            for token in token::tokens(&text.source) {
                let found = text.map.locate(token.span());
                assert!(file.text.contains(&found.text) && found.text.get(found.range).is_some(), "{}", file.text);
            }
        }
    }
    assert!(accepted > rounds / 10 && accepted < rounds);
}
