use std::path::Path;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::syntax::{Language, Number, Program, Scalar};

fn read_in(text: &str, folder: &Path) -> Result<Launch, String> {
    let read = LaunchFile::read(text, &LaunchContext { folder, max_bytes: 1 << 26 });
    read.map(|file| file.launch).map_err(|error| format!("{}: {error}", error.line))
}

pub(crate) fn launch(text: &str) -> Launch {
    read_in(text, Path::new(".")).unwrap()
}

const HEAD: &str = "kernel = 'k'\nglobal = [4]\n[[arg]]\n";

fn values(keys: &str) -> Vec<String> {
    launch(&format!("{HEAD}{keys}")).args()[0].data().unwrap().values().map(|value| value.to_string()).collect()
}

pub(crate) fn random_launch(random: &mut ChaCha8Rng) -> Launch {
    let mut args = Vec::new();
    for _ in 0..random.random_range(0..6) {
        let number = Number {
            scalar: Scalar::ALL[random.random_range(0..11)],
            lanes: [1, 2, 3, 4, 8, 16][random.random_range(0..6)],
        };
        let parts = [(0, Scalar::Char.into()), (number.size() * random.random_range(1..3), number)];
        let element = if random.random_bool(0.2) {
            Element::Struct { size: number.size() * 4, parts: parts.into() }
        } else {
            Element::Number(number)
        };
        let count = random.random_range(1..40);
        let seed = random.random::<u64>();
        let data = |element: Element, count: usize| match seed % 4 {
            0 => Data::iota(element, count),
            1 => Data::filled(element, count, Value::Integer(seed.into())),
            2 => fill::random(element, count, seed),
            _ => Data {
                bytes: ChaCha8Rng::seed_from_u64(seed)
                    .random_iter::<u8>()
                    .take(count * element.size())
                    .collect::<Vec<u8>>()
                    .into(),
                element,
            },
        };
        let image = Image::named("2d_array", "rg", "half_float", vec![count, 2, 3]).unwrap();
        args.push(match random.random_range(0..8) {
            0 => Arg::Local(count),
            1 => Arg::Null,
            2 => Arg::Sampler(Sampler::named(true, "repeat", "linear").unwrap()),
            3 => Arg::Value(data(element, 1)),
            4 => Arg::Memory(MemoryObject {
                data: data(image.pixel(), image.pixels()),
                image: Some(image),
                access: AccessFlag::ReadOnly,
                ulps: Some(3),
                expected: None,
            }),
            5 if args.first().and_then(Arg::memory).is_some() => Arg::SameAs(0),
            6 => Arg::Memory(MemoryObject {
                expected: Some(Expected { data: data(element.clone(), count), any: (1..count).step_by(3).collect() }),
                data: Data::iota(element, count),
                image: None,
                access: AccessFlag::WriteOnly,
                ulps: None,
            }),
            _ => Arg::buffer(data(element, count)),
        });
    }
    let range = Range {
        global: vec![8, 2],
        local: random.random_bool(0.5).then(|| vec![4, 1]),
        offset: random.random_bool(0.5).then(|| vec![0, 9]),
    };
    Launch { options: "-DA=\"b\\c\" 'é'".to_owned().into(), call: Some(Call { kernel: "k".into(), range, args }) }
}

#[test]
fn what_is_written_reads_back_to_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..300 {
        let launch = random_launch(&mut random);
        let written = launch.write();
        written.files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), &**bytes).unwrap());
        assert!(!written.text.contains("random"));
        assert!(read_in(&written.text, folder.path()).unwrap() == launch, "{}", written.text);
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_with_a_line_inside_it() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for _ in 0..1000 {
        let mut text: Vec<char> = random_launch(&mut random).write().text.chars().collect();
        for _ in 0..3 {
            let at = random.random_range(0..text.len());
            text.splice(at..=at, ["", "0", "9999999999", "-", "\"", "\n", "]", "e"][random.random_range(0..8)].chars());
        }
        let text: String = text.into_iter().collect();
        match LaunchFile::read(&text, &LaunchContext { folder: Path::new("none"), max_bytes: 1 << 20 }) {
            Ok(file) => {
                assert!(file.launch.memories().all(|(_, memory)| (1..=1 << 20).contains(&memory.data.bytes.len())))
            }
            Err(error) => assert!((1..=text.lines().count() + 1).contains(&error.line)),
        }
    }
}

#[test]
fn fills_cover_every_slot() {
    assert_eq!(values("buffer = 'int3'\ncount = 1\nfill = 'iota'"), ["0", "1", "2", "3"]);
    assert_eq!(values("buffer = 'short'\ncount = 3\nvalues = [1, -2]"), ["1", "-2", "1"]);
    assert_eq!(values("buffer = 'ulong'\nvalues = ['0xffffffffffffffff']"), ["18446744073709551615"]);
    assert_eq!(values("scalar = 'half2'\nvalue = [0.5, 'inf']"), ["0.5", "inf"]);
    assert_eq!(values("buffer = 'struct'\nfields = ['float', 'int']\nvalues = ['-0']"), ["-0.0", "0"]);
}

#[test]
fn random_data_never_changes() {
    assert_eq!(
        values("buffer = 'int'\ncount = 4\nfill = 'random'\nseed = 7"),
        ["-358769307", "251802048", "-660544868", "12"]
    );
    assert_eq!(values("buffer = 'float'\ncount = 3\nfill = 'random'"), ["0.6314244866371155", "0.0", "255.0"]);
}

#[test]
fn errors_name_the_line_and_the_argument() {
    for (keys, wanted) in [
        ("buffer = 'word'\ncount = 1", "3: argument 0: \"word\" is not a built-in type"),
        ("buffer = 'int'\ncuont = 1", "5: unknown field `cuont`"),
        ("buffer = 'uchar'\nvalues = [300]", "3: argument 0: 300 does not fit in uchar"),
        ("buffer = 'int'\ncount = 1\nvalues = [1, 2]", "3: argument 0: there are 2 values for 1 components"),
        ("buffer = 'int'\ncount = 1\nfill = 1\nvalues = [1]", "3: argument 0: a key does not belong here"),
        ("buffer = 'long16'\ncount = 9000000000000000000", "3: argument 0: 1152000000000000000000 bytes is past"),
        ("buffer = 'int'\ncount = 1\naccess = 'readonly'", "6: unknown variant `readonly`, expected one of"),
        ("local = 4\naccess = 'read_only'", "3: argument 0: a key does not belong here"),
        ("same_as = 0", "3: argument 0: `same_as = 0` is not an earlier buffer"),
    ] {
        let error = read_in(&format!("{HEAD}{keys}"), Path::new(".")).unwrap_err();
        assert!(error.starts_with(wanted), "{error}");
    }
    assert!(read_in("format = 2\nnew = 1", Path::new(".")).unwrap_err().contains("format 2"));
}

#[test]
fn a_shared_buffer_outlives_its_first_argument() {
    let mut call = launch(&format!(
        "{HEAD}buffer = 'int'\ncount = 1\n[[arg]]\nlocal = 4\n[[arg]]\nsame_as = 0\n[[arg]]\nsame_as = 0"
    ))
    .call
    .unwrap();
    let buffer = call.args[0].clone();
    call.remove_arg(0);
    assert_eq!(call.args, [Arg::Local(4), buffer, Arg::SameAs(1)]);
}

#[test]
fn every_guess_fits_the_signature() {
    let source = "typedef struct { char c; float4 v; int a[2]; } S; typedef uint word;
        kernel __attribute__((reqd_work_group_size(2 * 4, 2, 1))) void k(global S *s, S value, constant word *c, local half *l,
            double3 d, write_only image3d_t out, image1d_array_t in, sampler_t sampler, global void *any, int width) {}";
    let program = Program::parse(source, Language::OpenCl);
    let kernel = program.function("k").unwrap();
    for guess in infer::guesses(kernel, &infer::Hints::default()) {
        let call = launch(&guess.file).call.unwrap();
        assert_eq!(signature::first_misfit(kernel, &call.args), None);
        assert_eq!(call.range.local, Some(vec![8, 2]));
        assert_eq!(call.args[1].data().unwrap().bytes.len(), 48);
    }
}

#[test]
fn sizes_on_the_first_line_guide_a_guess() {
    let program = Program::parse("kernel void entry(global ulong *result) {}", Language::OpenCl);
    let hints = infer::Hints { first_line: "// --fake_divergence -g 12,5,1 -l 3,5,1", ..Default::default() };
    let range = launch(&infer::guesses(program.function("entry").unwrap(), &hints)[0].file).call.unwrap().range;
    assert_eq!((range.global, range.local), (vec![12, 5, 1], Some(vec![3, 5, 1])));
}

fn recorded(parameters: &str, hints: &infer::Hints) -> Option<Call> {
    let program = Program::parse(&format!("kernel void entry({parameters}) {{}}"), Language::OpenCl);
    launch(&clsmith::recorded_launch(program.function("entry").unwrap(), hints)?.file).call
}

#[test]
fn each_of_clsmiths_modes_adds_its_buffers() {
    let first_line =
        "// --atomics 5 ---atomic_reductions ---fake_divergence ---inter_thread_comm ---emi -g 4,6,1 -l 2,2,1";
    let parameters = "global ulong *a, global volatile uint *b, global volatile uint *c, global volatile int *d, \
        global int *e, global int *f, global long *g";
    let call = recorded(parameters, &infer::Hints { first_line, ..Default::default() }).unwrap();
    let content = |arg: &Arg| arg.data().unwrap().values().map(|value| value.as_float() as i32).collect::<Vec<_>>();
    let emi = (1..=1024).rev().collect();
    let sequence = (10..16).collect();
    assert_eq!(
        call.args.iter().map(content).collect::<Vec<_>>(),
        [vec![0; 24], vec![0; 30], vec![0; 30], vec![0; 6], emi, sequence, vec![1; 24]]
    );
    assert_eq!((call.range.global, call.range.local), (vec![4, 6, 1], Some(vec![2, 2, 1])));
}

#[test]
fn clsmiths_buffers_follow_the_sizes_that_the_user_gives() {
    let shape = |global: Option<Vec<usize>>, local: Option<Vec<usize>>| {
        let hints =
            infer::Hints { first_line: "// ---atomic_reductions -g 8,2 -l 4,1", global, local, ..Default::default() };
        let call = recorded("global ulong *a, global int *b", &hints).unwrap();
        (call.range.local.unwrap(), call.args.iter().map(|arg| arg.data().unwrap().count()).collect::<Vec<_>>())
    };
    assert_eq!(shape(Some(vec![4, 3]), None), (vec![4, 1], vec![12, 3]));
    assert_eq!(shape(Some(vec![6]), None), (vec![1], vec![6, 6]));
    assert_eq!(shape(None, Some(vec![2, 1])), (vec![2, 1], vec![16, 8]));
}

#[test]
fn a_first_line_that_does_not_describe_the_kernel_is_no_launch() {
    for (first_line, parameters) in [
        ("// -g 4 -l 2", "global ulong *a, int b"),
        ("// -g 4 -l 2", "global float *a"),
        ("// -g 4", "global ulong *a"),
        ("// -g 4,4 -l 2", "global ulong *a"),
        ("// ---emi -g 4 -l 2", "global ulong *a"),
        ("// --atomics -g 4 -l 2", "global ulong *a, global uint *b, global uint *c"),
        ("// ---fake_divergence -g 99999999999 -l 1", "global ulong *a, global int *b"),
    ] {
        assert_eq!(recorded(parameters, &infer::Hints { first_line, ..Default::default() }), None, "{first_line}");
    }
}
