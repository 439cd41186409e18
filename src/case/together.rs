//! Several cases as the kernels of one program. Most of a small build is the compiler's start, which they then share.

use super::{Case, Edit, Patch};
use crate::launch::Launch;
use crate::syntax::SymbolKind;

impl Case {
    /// Whether the two can stand in one text. A directive holds for all that follows it, so they must have the same.
    pub fn goes_with(&self, other: &Case) -> bool {
        let is_plain =
            |case: &Case| case.program().errors() == 0 && !case.program().has_macros() && !case.program().has_state();
        is_plain(self)
            && is_plain(other)
            && self.launch.options == other.launch.options
            && self.lasting_directives().eq(other.lasting_directives())
    }

    fn lasting_directives(&self) -> impl Iterator<Item = &str> {
        let directives = self.program().directives().iter().map(|span| self.source()[span.clone()].trim());
        directives.filter(|directive| !directive.contains("unroll"))
    }

    /// Each case with its own launch, and the one source that holds them all.
    pub fn together(cases: &[&Case]) -> Vec<Case> {
        let mut distinct: Vec<&Case> = Vec::new();
        let mut number_of = |case| {
            let known = distinct.iter().position(|other| other.source() == Case::source(case));
            distinct.extend(known.is_none().then_some(case));
            known.unwrap_or(distinct.len() - 1)
        };
        let numbers: Vec<usize> = cases.iter().map(|case| number_of(*case)).collect();
        // The same text as before may need no build at all.
        if distinct.len() <= 1 {
            return cases.iter().map(|&case| case.clone()).collect();
        }
        let parts = distinct.iter().enumerate().map(|(number, case)| format!("{}\n", case.numbered(number).source()));
        let whole = cases[0].with_source(parts.collect());
        let launch = |case: &Case, number| {
            let mut launch: Launch = case.launch.clone();
            launch.call.iter_mut().for_each(|call| call.kernel += &suffix(number));
            launch
        };
        cases.iter().zip(numbers).map(|(case, number)| whole.with_launch(launch(case, number))).collect()
    }

    /// With a number on every name that could clash.
    fn numbered(&self, number: usize) -> Case {
        use SymbolKind::*;
        let symbols = self.program().symbols();
        let shared = symbols
            .filter(|symbol| symbol.is_static() || matches!(symbol.kind(), Function | Typedef | Tag | Enumerator));
        let names = shared.flat_map(|symbol| symbol.names().filter(move |name| name.text() == symbol.name()));
        let edit: Edit =
            names.map(|name| Edit::new().replace(name.span(), format!("{}{}", name.text(), suffix(number)))).collect();
        Patch::of([&edit]).apply(self)
    }
}

fn suffix(number: usize) -> String {
    format!("_v{number}")
}

#[test]
fn each_case_keeps_its_own_names() {
    let case = |value: u32| {
        let source = format!(
            "struct S {{ int x; }}; typedef struct {{ int y; }} T; enum {{ E = {value} }}; constant int x = E;
             int f(struct S s, T t, int2 v) {{ return s.x + t.y + v.x + x; }} kernel void k() {{ f((struct S){{1}}, (T){{2}}, 3); }}"
        );
        Case::new(source, crate::syntax::Language::OpenCl, crate::launch::tests::launch("kernel = 'k'\nglobal = [1]"))
    };
    let together = Case::together(&[&case(1), &case(2), &case(1)]);
    let kernels: Vec<&str> =
        together.iter().map(|case| case.kernel().unwrap().declared_symbol().unwrap().name()).collect();
    assert_eq!(kernels, ["k_v0", "k_v1", "k_v0"]);
    assert_eq!(together[0].program().flaws().count(), 0);
    let text: String = together[0].source().split_whitespace().collect();
    assert!(
        text.contains("E_v1=2")
            && text.contains("returns.x+t.y+v.x+x_v1;")
            && text.contains("(structS_v1){1},(T_v1){2}"),
        "{text}"
    );
    assert!(case(1).goes_with(&case(2)));
    assert!(!case(1).goes_with(&case(1).with_source(format!("#pragma OPENCL FP_CONTRACT OFF\n{}", case(1).source()))));
}
