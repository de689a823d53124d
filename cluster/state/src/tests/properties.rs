//! Random commands, in any order and with stale fences among them, keep the invariants after every one.
//!
//! The seed is fixed, so a run is repeatable. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` try others, and more.

use RunState::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const LIMIT: u64 = 200;

/// Something to try. A number picks among the runs or the fences so far, counting back from the latest.
#[derive(Clone, Debug)]
enum Move {
    Turn { yard: bool, continues: Option<usize>, key: Option<u8> },
    RetryTurn(usize),
    CloseTurn(usize),
    DeleteConversation(usize),
    Create { yard: bool, after: Vec<usize>, priority: i32, deadline: bool },
    Repoint { task: usize, after: usize },
    Start { yard: bool },
    Cancel(usize),
    Reopen(usize),
    Decide(usize, Action),
    Agent(usize, Deed),
    Abandon(usize),
    Claim { yard: bool, node: NodeId },
    Health(NodeId, Health),
    Rebalance,
    RemoveYard { cancel: bool },
    Wait { minutes: u64 },
}

#[derive(Clone, Debug)]
enum Deed {
    Reserve(u64),
    Reply,
    BeginCall,
    EndCall,
    AskApproval { expires: bool },
    Delegate,
    Pause,
    Leave,
    Finish,
    Fail,
}

fn a_move() -> impl Strategy<Value = Move> {
    let (pick, yard) = (|| prop_oneof![3 => 0..3usize, 1 => 0..30usize], || prop::bool::weighted(0.3));
    let deed = prop_oneof![
        6 => (10..120u64).prop_map(Deed::Reserve),
        2 => any::<bool>().prop_map(|expires| Deed::AskApproval { expires }),
        3 => Just(Deed::Finish),
        8 => prop::sample::select(vec![Deed::Reply, Deed::BeginCall, Deed::EndCall, Deed::Delegate, Deed::Pause, Deed::Leave, Deed::Fail]),
    ];
    let action = prop::sample::select(vec![Action::Approve, Action::Reject, Action::Retry, Action::Answer]);
    prop_oneof![
        6 => (yard(), prop::option::of(pick()), prop::option::of(0..4u8)).prop_map(|(yard, continues, key)| Move::Turn { yard, continues, key }),
        2 => pick().prop_map(Move::RetryTurn),
        1 => pick().prop_map(Move::CloseTurn),
        1 => pick().prop_map(Move::DeleteConversation),
        8 => (yard(), prop::collection::vec(pick(), 0..3), -2..3, prop::bool::weighted(0.2))
            .prop_map(|(yard, after, priority, deadline)| Move::Create { yard, after, priority, deadline }),
        2 => (pick(), pick()).prop_map(|(task, after)| Move::Repoint { task, after }),
        12 => yard().prop_map(|yard| Move::Start { yard }),
        2 => pick().prop_map(Move::Cancel),
        2 => pick().prop_map(Move::Reopen),
        6 => (pick(), action).prop_map(|(task, action)| Move::Decide(task, action)),
        36 => (pick(), deed).prop_map(|(fence, deed)| Move::Agent(fence, deed)),
        1 => pick().prop_map(Move::Abandon),
        1 => (yard(), 1..3u64).prop_map(|(yard, node)| Move::Claim { yard, node }),
        3 => (1..3u64, prop::sample::select(vec![Health::Up, Health::Stopping, Health::Down])).prop_map(|(node, health)| Move::Health(node, health)),
        1 => Just(Move::Rebalance),
        1 => prop::bool::weighted(0.3).prop_map(|cancel| Move::RemoveYard { cancel }),
        2 => (0..90u64).prop_map(|minutes| Move::Wait { minutes }),
    ]
}

struct Game {
    world: World,
    turns: Vec<Turn>,
    runs: Vec<RunId>,
    fences: Vec<Fence>,
}

fn pick<T: Clone>(items: &[T], at: usize) -> Option<T> {
    items.iter().rev().nth(at % items.len().max(1)).cloned()
}

fn room(yard: bool) -> RoomId {
    if yard { YARD } else { DESK }
}

fn total() -> Meter {
    Meter { holder: Holder::Place(DESK), name: "desk".into(), limit: 5 * LIMIT, per: Per::Total, ends: None }
}

impl Game {
    fn new() -> Self {
        let mut world = World::new();
        world.enrol(&[1, 2]);
        Self { world, turns: Vec::new(), runs: Vec::new(), fences: Vec::new() }
    }

    fn records(&self) -> Vec<Run> {
        self.runs.iter().filter_map(|&id| self.world.state().run(id).unwrap()).collect()
    }

    fn play(&mut self, a_move: Move) {
        if let Some(Ok(Outcome::Begun(fence))) = self.attempt(a_move) {
            self.fences.push(fence);
        }
    }

    fn attempt(&mut self, a_move: Move) -> Option<Result<Outcome, Refusal>> {
        let tasks: Vec<_> = self.records().into_iter().filter(|run| run.card.is_some()).collect();
        let (task, world) = (|at| pick(&tasks, at).map(|task| task.id), &mut self.world);
        Some(match a_move {
            Move::Turn { yard, continues, key } => {
                let turn = world.turn(room(yard), continues.and_then(|at| pick(&self.turns, at)).as_ref().map(chat));
                self.runs.push(turn.run);
                self.turns.push(turn.clone());
                world.begin(&turn, key.and_then(|key| once(&key.to_string(), "body")))
            }
            Move::RetryTurn(at) => world.begin(&pick(&self.turns, at)?, None),
            Move::CloseTurn(at) => world.run(Command::CloseTurn { run: pick(&self.turns, at)?.run }),
            Move::DeleteConversation(at) => {
                world.run(Command::DeleteConversation { id: chat(&pick(&self.turns, at)?) })
            }
            Move::Create { yard, after, priority, deadline } => {
                let card = world.card(room(yard), &after.into_iter().filter_map(task).collect::<Vec<_>>());
                self.runs.push(card.id);
                let task = NewTask { priority, deadline: deadline.then(|| world.now.after(HOUR)), ..card };
                world.run(Command::CreateTask { task, once: None })
            }
            Move::Repoint { task: at, after } => {
                let update =
                    TaskUpdate { depends_on: Some(vec![task(after)?]), priority: Some(1), ..TaskUpdate::default() };
                world.run(Command::UpdateTask { id: task(at)?, update })
            }
            Move::Start { yard } => {
                let head = world.state().queue(room(yard)).unwrap().next()?.unwrap();
                world.start(head)
            }
            Move::Cancel(at) => world.cancel(task(at)?),
            Move::Reopen(at) => world.run(Command::ReopenTask { id: task(at)?, by: KeyId::ROOT, once: None }),
            Move::Decide(at, action) => {
                let waiting = pick(&tasks.iter().filter(|task| !task.waiting.is_empty()).collect::<Vec<_>>(), at)?;
                world.decide(waiting.id, waiting.waiting[0], action)
            }
            Move::Agent(at, deed) => return self.act(pick(&self.fences, at)?, deed),
            Move::Abandon(at) => {
                pick(&self.fences, at).map(|Fence { run, epoch, .. }| world.run(Command::Abandon { run, epoch }))?
            }
            Move::Claim { yard, node } => world.run(Command::ClaimRoom { room: room(yard), node }),
            Move::Health(node, health) => world.run(Command::SetHealth { node, health }),
            Move::Rebalance => world.run(Command::Rebalance),
            Move::RemoveYard { cancel } => world.change(&[YARD], cancel),
            Move::Wait { minutes } => {
                world.wait(Duration::from_secs(minutes * 60));
                return None;
            }
        })
    }

    fn act(&mut self, fence: Fence, deed: Deed) -> Option<Result<Outcome, Refusal>> {
        let (world, call) = (&mut self.world, CallId(0, 0));
        let (run, mut changes) = (world.state().run(fence.run).unwrap()?, Vec::new());
        let used = run.reservation.as_ref().map(|_| reply(10));
        let (step, then) = match deed {
            Deed::Reserve(tokens) => (None, reserve(tokens, vec![hourly(LIMIT, world.now), total()])),
            Deed::Reply => (used, Then::Continue),
            Deed::BeginCall => (Some(Step::Started { call }), Then::Continue),
            Deed::EndCall => {
                (Some(Step::Result { call, outcome: CallOutcome::Ok, content: String::new() }), Then::Continue)
            }
            Deed::AskApproval { expires } => {
                (None, park(vec![approval(expires.then(|| world.now.after(HOUR)))], vec![], run.entries))
            }
            Deed::Delegate => {
                let child = NewTask { delegated: true, ..world.card(run.room, &[]) };
                self.runs.push(child.id);
                changes.push(Change::CreateTasks(vec![child.clone()]));
                (None, park(vec![], vec![child.id], run.entries))
            }
            Deed::Pause => (None, Then::Pause { until: world.now.after(HOUR) }),
            Deed::Leave => (None, Then::Leave),
            Deed::Finish => (used, Then::End { ending: Ending::Done { result: "ok".into() }, reported: None }),
            Deed::Fail => (None, Then::End { ending: Ending::failed("no"), reported: None }),
        };
        let outcome = world.advance(fence, step.into_iter().collect(), changes, then);
        assert!(outcome.is_err() || (run.state == Running && run.fence == fence), "a stale fence wrote");
        Some(outcome)
    }

    /// Each run's state agrees with its journal, its dependencies and its reservation.
    fn check_runs(&self) {
        let (state, runs) = (self.world.state(), self.records());
        for run in &runs {
            assert_eq!(state.journal(run.id, 0).count(), run.entries as usize);
            assert!(run.reservation.is_none() || run.state == Running, "a reservation outlived its call: {run:?}");
            let Some(card) = &run.card else {
                assert!(!matches!(run.state, Queued | Blocked | Waiting), "a turn has nobody to wait with: {run:?}");
                assert!(run.state != Interrupted || run.in_doubt.is_empty(), "a call in doubt was forgotten: {run:?}");
                continue;
            };
            assert_eq!(state.ending(run).unwrap().is_some(), !run.state.is_open());
            let depends_on = state.brief(run.id).unwrap().depends_on;
            let unmet =
                depends_on.iter().filter(|task| !card.waived.contains(task) && self.world.record(**task).state != Done);
            let (unmet, is_open) = (unmet.collect::<Vec<_>>(), |task: &RunId| self.world.record(*task).state.is_open());
            match run.state {
                Queued | Running | Done => assert_eq!(unmet, Vec::<&RunId>::new(), "it went ahead of a dependency"),
                Blocked if card.started => {
                    assert!(!card.awaits.is_empty() && card.awaits.iter().all(is_open), "it sleeps on: {run:?}")
                }
                Blocked => assert!(!unmet.is_empty() && unmet.into_iter().all(is_open), "it sleeps on: {run:?}"),
                Waiting => assert!(!state.waits(run).unwrap().is_empty()),
                Failed | Cancelled => assert_eq!(run.waiting, [0; 0]),
                Interrupted => panic!("a task was interrupted"),
            }
            assert!(card.starved.is_none() || run.state == Waiting, "it is in line while it runs: {run:?}");
        }
    }

    /// Every list holds exactly the runs that belong in it.
    fn check_lists(&self) {
        let (state, runs) = (self.world.state(), self.records());
        let sorted = |mut ids: Vec<RunId>| {
            ids.sort();
            ids
        };
        for room in [DESK, YARD] {
            let here = |wanted: &dyn Fn(&Run) -> bool| {
                sorted(runs.iter().filter(|run| run.room == room && wanted(run)).map(|run| run.id).collect())
            };
            let ready =
                here(&|run| run.state == Queued && run.card.as_ref().is_some_and(|card| card.paused_until.is_none()));
            assert_eq!(sorted(state.queue(room).unwrap().map(Result::unwrap).collect()), ready);
            assert_eq!(state.room(room).unwrap().unfinished, here(&|run| run.state.is_open()).len());
            let host = state.placement(room).unwrap().map(|placement| placement.node);
            assert_eq!(here(&|run| run.state == Running && !run.lingers && run.node != host), []);
            let lingering = here(&|run| run.state == Running && run.lingers && run.card.is_some());
            assert_eq!(state.lingering_tasks(room).unwrap(), lingering.len());
            for wanted in [Queued, Blocked, Running, Waiting, Done, Failed, Cancelled] {
                let listed =
                    state.tasks(Among::Room(room), Some(wanted), None, Order::Ascending).map(|run| run.unwrap().id);
                assert_eq!(sorted(listed.collect()), here(&|run| run.card.is_some() && run.state == wanted));
            }
        }
        let Tally { queued, paused, blocked, running, waiting, done, .. } = state.tally(NET).unwrap();
        let count = |wanted| runs.iter().filter(|run| run.card.is_some() && run.state == wanted).count() as u64;
        assert_eq!(
            [queued + paused, blocked, running, waiting, done],
            [Queued, Blocked, Running, Waiting, Done].map(count)
        );
        assert_eq!(state.queued_since(NET).unwrap().is_some(), queued > 0);
        for conversation in state.conversations(Among::Network(NET), None).map(Result::unwrap) {
            let live = runs
                .iter()
                .filter(|run| run.conversation == Some(conversation.id) && run.card.is_none() && run.state == Running);
            assert_eq!(live.map(|run| run.id).collect::<Vec<_>>(), Vec::from_iter(conversation.turn));
            let messages: Vec<_> =
                state.messages(conversation.id, None, Order::Ascending).map(Result::unwrap).collect();
            let answered = |at: usize| messages.get(at + 1).is_some_and(|next| next.speaker == Speaker::Assistant);
            assert!((0..messages.len()).all(|at| messages[at].speaker == Speaker::Assistant || answered(at)));
        }
        assert!(state.feed(NET, 0).map(|event| event.unwrap().id).eq(1..=state.last_event(NET).unwrap()));
    }

    /// No budget is overspent, and every token is either reserved by a running call or booked.
    fn check_budgets(&self) {
        let state = self.world.state();
        let (hour, all) = (state.spending(&hourly(LIMIT, self.world.now)).unwrap(), state.spending(&total()).unwrap());
        assert!(hour.spent + hour.reserved <= LIMIT && all.spent + all.reserved <= total().limit);
        let reserved =
            self.records().iter().filter_map(|run| Some(run.reservation.as_ref()?.worst.total())).sum::<u64>();
        let booked = state.usage(NET, &[]).map(|row| row.unwrap().1.usage.total()).sum::<u64>();
        assert_eq!(all, Spending { spent: booked, reserved });
    }
}

/// Whether one command may take a run from one state to another.
fn is_legal(from: RunState, to: RunState, a_move: &Move) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Done, _) => false,
        (Failed | Cancelled, _) => matches!(a_move, Move::Reopen(_)) && matches!(to, Queued | Blocked | Waiting),
        (_, Running) => matches!(from, Queued | Interrupted),
        (_, Done | Interrupted) => from == Running,
        (Interrupted, _) => to == Failed,
        _ => true,
    }
}

fn config() -> ProptestConfig {
    let default = ProptestConfig::default();
    let rng_seed = if default.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { default.rng_seed };
    ProptestConfig { rng_seed, failure_persistence: None, ..default }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_command_keeps_the_invariants(moves in prop::collection::vec(a_move(), 0..70)) {
        let mut game = Game::new();
        for a_move in moves {
            let before = game.records();
            game.play(a_move.clone());
            for old in before {
                let new = game.world.state().run(old.id).unwrap().map_or(old.state, |new| new.state);
                prop_assert!(is_legal(old.state, new, &a_move), "{:?} took {:?} to {new:?}", a_move, old.state);
            }
            game.check_runs();
            game.check_lists();
            game.check_budgets();
        }
    }

    #[test]
    fn replaying_the_log_equals_a_snapshot_and_its_tail_however_they_are_batched(
        moves in prop::collection::vec(a_move(), 1..70),
        cut in any::<prop::sample::Index>(),
        batch in 2..40usize,
    ) {
        let (mut game, cut) = (Game::new(), cut.index(moves.len()));
        moves[..cut].iter().for_each(|a_move| game.play(a_move.clone()));
        let (snapshot, applied) = (game.world.memory.clone(), game.world.log.len());
        moves[cut..].iter().for_each(|a_move| game.play(a_move.clone()));
        for (mut replica, from) in [(Memory::default(), 0), (snapshot, applied)] {
            game.world.log[from..].chunks(batch).for_each(|entries| drop(replica.apply_batch(entries)));
            prop_assert!(replica == game.world.memory);
        }
    }
}
