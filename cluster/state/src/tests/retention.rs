//! What is deleted by age, and what is kept however old.

use wardroom_space::Retention;

use super::*;

const DAY: Duration = Duration::from_secs(24 * 3600);
const WEEK: Option<u64> = Some(7 * 24 * 3_600_000);
const ALL: Retention = Retention { tasks_ms: WEEK, conversations_ms: WEEK, events_ms: WEEK, versions_ms: None };

impl World {
    fn keep(&mut self, retention: Retention, webhooks: &[&str]) {
        let webhooks = webhooks.iter().map(ToString::to_string).collect();
        let change = NetworkChange { retention, webhooks, ..self.draft(&[], false) };
        self.run(Command::ApplyNetwork(change)).unwrap();
    }

    fn done_task(&mut self, depends_on: &[RunId]) -> RunId {
        let id = self.task(depends_on);
        let fence = self.started(id);
        self.finish(fence, "ok").unwrap();
        id
    }

    fn exchange(&mut self, conversation: Option<ConversationId>) -> ConversationId {
        let turn = self.turn(DESK, conversation);
        let fence = self.begun(&turn, None);
        self.finish(fence, "hello").unwrap();
        chat(&turn)
    }

    fn has(&self, id: RunId) -> bool {
        self.state().run(id).unwrap().is_some()
    }
}

#[test]
fn nothing_is_deleted_unless_a_period_is_set_nor_once_it_is_taken_back() {
    let mut world = World::new();
    let (task, conversation) = (world.done_task(&[]), world.exchange(None));
    world.wait(DAY * 5);
    world.keep(ALL, &[]);
    world.keep(Retention::default(), &[]);
    world.wait(DAY * 10_000);
    assert!(world.has(task) && world.said(conversation).len() == 2);
    assert_eq!((world.state().feed(NET, 0).count(), world.state().next_sweep()), (4, Ok([None; 2])));
}

#[test]
fn old_work_leaves_no_record_behind() {
    let mut world = World::new();
    world.keep(ALL, &[]);
    let mut sizes = Vec::new();
    for count in [1, 150] {
        let mut last = world.done_task(&[]);
        for _ in 0..count {
            last = world.done_task(&[last]);
            world.exchange(None);
        }
        let (cancelled, maker, child) = (world.task(&[]), world.task(&[]), world.card(YARD, &[]));
        let (fence, blob) = (world.started(maker), world.upload(&[b"text"]));
        let artifact = Artifact { name: "notes".into(), bytes: 4, is_tool_result: false, blob };
        let changes = vec![Change::CreateTasks(vec![child]), Change::Save(artifact)];
        world.advance(fence, Vec::new(), changes, Then::Leave).unwrap();
        [cancelled, maker].into_iter().for_each(|id| _ = world.cancel(id).unwrap());
        world.wait(DAY * 6);
        assert!(world.has(last));
        world.wait(DAY * 2);
        assert!(!world.has(last) && !world.has(maker));
        sizes.push(world.memory.0.len());
    }
    assert_eq!(sizes[0], sizes[1]);
}

#[test]
fn what_open_work_needs_is_kept() {
    let mut world = World::new();
    world.keep(ALL, &[]);
    let (needed, spare, open) = (world.done_task(&[]), world.done_task(&[]), world.task(&[]));
    let (dependent, active, quiet) = (world.task(&[needed, open]), world.exchange(None), world.exchange(None));
    let awaited = world.turn(DESK, None);
    let fence = world.begun(&awaited, None);
    world.then(fence, park(vec![approval(None)], vec![], 0)).unwrap();
    (0..40).for_each(|_| _ = world.exchange(Some(chat(&awaited))));
    world.wait(DAY * 6);
    world.exchange(Some(active));
    world.wait(DAY * 2);
    assert_eq!([needed, spare, open].map(|id| world.has(id)), [true, false, true]);
    assert_eq!([active, quiet, chat(&awaited)].map(|id| world.said(id).len()), [4, 0, 82]);
    world.cancel(dependent).unwrap();
    world.wait(DAY);
    assert_eq!([needed, dependent].map(|id| world.has(id)), [false, true]);
    world.cancel(awaited.run).unwrap();
    world.wait(DAY * 8);
    assert_eq!(world.said(chat(&awaited)).len(), 0);
}

#[test]
fn an_event_stays_until_every_webhook_has_had_it() {
    let mut world = World::new();
    world.keep(ALL, &["backend"]);
    world.done_task(&[]);
    world.run(Command::AckWebhook { network: NET, name: "backend".into(), through: 1 }).unwrap();
    world.wait(DAY * 8);
    assert_eq!(world.state().feed(NET, 0).map(|event| event.unwrap().id).collect::<Vec<_>>(), [2]);
}
