//! Random programs, judged by the model and by a plain closure of the order that shares no code with it.

use std::collections::BTreeSet;
use std::ops::Range;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::ObjectKind::{Context, Event, Kernel, Memory, Queue};
use super::*;

const CONTEXT: Handle = 1;
const KERNEL: Handle = 2;
/// The last is out of order.
const QUEUES: [Handle; 3] = [10, 11, 12];
/// Each with its buffer, and its bytes in that.
const MEMORIES: [(Handle, Handle, Range<usize>); 4] =
    [(20, 20, 0..64), (21, 21, 0..64), (22, 20, 0..40), (23, 20, 32..64)];
/// A command's event is this, plus the number of its step.
const EVENTS: Handle = 1000;

#[derive(Default)]
struct Player {
    model: Model,
    calls: u64,
}

impl Player {
    fn call(&mut self, objects: &[Object], action: Action, outcome: Outcome) {
        self.calls += 1;
        let id = CallId { number: self.calls, site: self.calls as u32 };
        let call = Call { id, thread: 0, is_in_callback: false, is_sampled: true, objects: objects.into(), action };
        self.model.begin(&call, &|_| None);
        self.model.end(&call, outcome, &|_| Some(0));
    }

    fn create(&mut self, (kind, handle): Object, from: &[Object], traits: Traits) {
        self.call(from, Action::create(kind), Outcome { made: vec![(handle, traits)], ..Outcome::default() });
    }

    fn started() -> Player {
        let mut player = Player::default();
        let context = [(Context, CONTEXT)];
        player.create(context[0], &[], Traits::None);
        player.create((Kernel, KERNEL), &context, Traits::None);
        for queue in QUEUES {
            player.create((Queue, queue), &context, Traits::Queue { is_in_order: queue != QUEUES[2] });
        }
        for (handle, buffer, bytes) in MEMORIES {
            let parent = (handle != buffer).then_some((buffer, bytes.start));
            let flags = opencl_sys::CL_MEM_COPY_HOST_PTR;
            let traits = MemoryTraits { flags, size: bytes.len(), parent, ..MemoryTraits::default() };
            player.create((Memory, handle), &context, Traits::Memory(traits));
        }
        player
    }

    fn play(&mut self, number: usize, step: &Step) {
        let events = step.waits.iter().map(|&command| (Event, EVENTS + command));
        let Some(queue) = step.queue else {
            return self.call(&Vec::from_iter(events), Action::WaitForEvents, Outcome::default());
        };
        let region =
            |touch: &Touch| Region::linear(Some(MEMORIES[touch.memory].0), touch.bytes.start, touch.bytes.len());
        let mut footprints = Vec::new();
        let operation = match (step.kind, &step.touches[..]) {
            (Kind::Finish, _) => return self.call(&[(Queue, queue)], Action::Finish, Outcome::default()),
            (Kind::Marker, _) => Operation::Marker,
            (Kind::Barrier, _) => Operation::Barrier,
            (Kind::Transfer, [to]) => Operation::Transfer { from: None, to: region(to) },
            (Kind::Transfer, both) => Operation::Transfer { from: Some(region(&both[1])), to: region(&both[0]) },
            (Kind::Launch, touches) => {
                for (index, touch) in (0..).zip(touches) {
                    let value = Argument::Object((Memory, MEMORIES[touch.memory].0));
                    self.call(&[(Kernel, KERNEL)], Action::SetArgument { index, value }, Outcome::default());
                    let touched = bytes_of(touch.bytes.clone());
                    let written = if touch.writes { touched.clone() } else { Bytes::new() };
                    footprints.push(Footprint { is_whole: true, touched, written, ..Footprint::default() });
                }
                Operation::Launch { kernel: KERNEL }
            }
        };
        let memories = step.touches.iter().map(|touch| (Memory, MEMORIES[touch.memory].0));
        let objects: Vec<Object> = [(Queue, queue)].into_iter().chain(memories).chain(events).collect();
        let outcome = Outcome { event: Some(EVENTS + number), footprints, ..Outcome::default() };
        self.call(&objects, Action::Enqueue(Request { operation, blocks: step.blocks }), outcome);
    }

    fn kinds(mut self) -> Vec<HostFindingKind> {
        let kind = |notice| if let Notice::Found(finding) = notice { Some(finding.kind) } else { None };
        let mut kinds: Vec<_> = self.model.take_notices().into_iter().filter_map(kind).collect();
        kinds.dedup();
        kinds
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Transfer,
    Launch,
    Marker,
    Barrier,
    Finish,
}

#[derive(Clone, Debug)]
struct Touch {
    memory: usize,
    bytes: Range<usize>,
    writes: bool,
}

/// With no queue, it waits for events.
#[derive(Clone, Debug)]
struct Step {
    kind: Kind,
    queue: Option<Handle>,
    touches: Vec<Touch>,
    waits: Vec<usize>,
    blocks: bool,
}

fn clash(a: &Touch, b: &Touch) -> bool {
    let placed = |touch: &Touch| {
        let (_, buffer, view) = &MEMORIES[touch.memory];
        touch.bytes.clone().map(|byte| (*buffer, view.start + byte)).collect::<BTreeSet<_>>()
    };
    (a.writes || b.writes) && !placed(a).is_disjoint(&placed(b))
}

/// Each pair of steps that clash and have no order.
fn races(steps: &[Step]) -> Vec<(usize, usize)> {
    let mut pasts: Vec<BTreeSet<usize>> = Vec::new();
    let mut races = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        let awaits_queue = step.kind == Kind::Finish || (step.touches.is_empty() && step.waits.is_empty());
        let follows = |&(index, earlier): &(usize, &Step)| {
            let is_beside = step.queue.is_some() && earlier.queue == step.queue;
            let is_in_order = step.queue != Some(QUEUES[2]) || earlier.kind == Kind::Barrier || awaits_queue;
            earlier.blocks || step.waits.contains(&index) || (is_beside && is_in_order)
        };
        let direct = steps[..number].iter().enumerate().filter(follows);
        let past: BTreeSet<usize> = direct.flat_map(|(index, _)| pasts[index].iter().copied().chain([index])).collect();
        let clashes = |earlier: &Step| earlier.touches.iter().any(|a| step.touches.iter().any(|b| clash(a, b)));
        races.extend(
            (0..number).filter(|index| !past.contains(index) && clashes(&steps[*index])).map(|index| (index, number)),
        );
        pasts.push(past);
    }
    races
}

fn valid_program(random: &mut ChaCha8Rng) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    while steps.len() < 30 {
        let kind = *[Kind::Transfer, Kind::Launch, Kind::Transfer, Kind::Launch, Kind::Marker, Kind::Barrier]
            .choose(random)
            .unwrap();
        let count = match kind {
            Kind::Transfer => random.random_range(1..=2),
            Kind::Launch => 2,
            _ => 0,
        };
        let length = random.random_range(1..16);
        let touch = |index| {
            let memory = random.random_range(0..MEMORIES.len());
            let start = random.random_range(0..=MEMORIES[memory].2.len() - length);
            Touch { memory, bytes: start..start + length, writes: index == 0 }
        };
        let touches = (0..count).map(touch).collect();
        let blocks = kind == Kind::Transfer && random.random_ratio(1, 10);
        steps.push(Step { kind, queue: QUEUES.choose(random).copied(), touches, waits: Vec::new(), blocks });
        while let Some(&(earlier, _)) = races(&steps).last() {
            let last = steps.len() - 1;
            let wait =
                Step { kind: Kind::Finish, queue: None, touches: Vec::new(), waits: vec![earlier], blocks: true };
            match random.random_range(0..8) {
                0 => steps.insert(last, wait),
                1 => steps.insert(last, Step { queue: steps[earlier].queue, waits: Vec::new(), ..wait }),
                _ => steps[last].waits.push(earlier),
            }
        }
    }
    steps
}

fn played(steps: &[Step]) -> Player {
    let mut player = Player::started();
    steps.iter().enumerate().for_each(|(number, step)| player.play(number, step));
    player
}

#[test]
fn a_valid_program_is_clean_and_a_missing_wait_is_found() {
    let mut found = 0;
    for seed in 0..150 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let steps = valid_program(random);
        assert_eq!(played(&steps).kinds(), [], "seed {seed}");
        for number in (0..steps.len()).filter(|&number| !steps[number].waits.is_empty() || steps[number].blocks) {
            let mut changed = steps.clone();
            let step = &mut changed[number];
            if step.kind == Kind::Finish {
                *step = Step { queue: None, waits: Vec::new(), ..step.clone() };
            } else if step.waits.pop().is_none() {
                step.blocks = false;
            }
            let was_needed = !races(&changed).is_empty();
            let expected = Vec::from_iter(was_needed.then_some(HostFindingKind::CommandRace));
            assert_eq!(played(&changed).kinds(), expected, "seed {seed}, step {number}");
            found += usize::from(was_needed);
        }
    }
    assert!(found > 500, "{found}");
}

#[test]
fn one_more_release_is_found() {
    let queues = QUEUES.map(|queue| (Queue, queue));
    let objects: Vec<Object> = MEMORIES.map(|(handle, ..)| (Memory, handle)).into_iter().chain(queues).collect();
    for seed in 0..150 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let steps = valid_program(random);
        let extra = (random.random_range(0..steps.len()), *objects.choose(random).unwrap());
        let retained = *objects.choose(random).unwrap();
        for extra in [None, Some(extra)] {
            let mut player = Player::started();
            player.call(&[retained], Action::Retain, Outcome::default());
            for (number, step) in steps.iter().enumerate() {
                if let Some((_, object)) = extra.filter(|(at, _)| *at == number) {
                    player.call(&[object], Action::Release, Outcome::default());
                }
                player.play(number, step);
            }
            for &object in objects.iter().chain([&retained]) {
                player.call(&[object], Action::Release, Outcome::default());
            }
            let kinds = player.kinds();
            assert_eq!(kinds.contains(&HostFindingKind::ExtraRelease), extra.is_some(), "seed {seed}: {kinds:?}");
            assert_eq!(kinds.is_empty(), extra.is_none(), "seed {seed}: {kinds:?}");
        }
    }
}

#[test]
fn commands_that_nobody_waits_for_are_forgotten() {
    let touches = vec![Touch { memory: 0, bytes: 0..8, writes: true }];
    let fill = Step { kind: Kind::Transfer, queue: Some(QUEUES[0]), touches, waits: Vec::new(), blocks: false };
    let mut player = Player::started();
    (0..40_000).for_each(|_| player.play(0, &fill));
    assert!(player.model.order.len() < 10_000);
    assert_eq!(player.kinds(), []);
}

#[test]
fn a_rectangle_is_its_rows() {
    let player = Player::started();
    let region =
        Region { memory: Some(23), origin: [2, 1, 0], extent: [3, 2, 1], pitches: [8, 0], ..Region::default() };
    assert_eq!(player.model.access_to(&region, false).unwrap().bytes, bytes_in([42..45, 50..53]));
    assert!(player.model.access_to(&Region { origin: [usize::MAX, 1, 0], ..region }, false).is_none());
}
