use super::*;
use crate::launch::tests::launch;
use crate::syntax::Language;

const LAUNCH: &str = "kernel = 'k'\nglobal = [4]\nlocal = [2]\n[[arg]]\nbuffer = 'int'\ncount = 4";

#[test]
fn runs_every_work_item() {
    let source = "kernel void k(global int *o) { o[get_global_id(0)] = 10 * get_group_id(0) + get_local_id(0); }";
    let budget = Budget { steps: 1 << 20, group_steps: 1 << 20, is_over: &|| false };
    let settings = Settings { options: &Default::default(), target: Target::ANY, budget, covers_all: true };
    let outputs = interpret(&Case::new(source.into(), Language::OpenCl, launch(LAUNCH)), &settings).ending.unwrap();
    assert_eq!(outputs.memories[0].as_ref().unwrap().bytes(), [0, 1, 10, 11].map(i32::to_le_bytes).concat());
}
