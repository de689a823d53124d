//! A state in memory, and the commands that most stories begin with.

mod budgets;
mod expiry;
mod keys;
mod knowledge;
mod networks;
mod placement;
mod properties;
mod rates;
mod retention;
mod tasks;
mod turns;
mod versions;

use std::collections::BTreeMap;
use std::time::Duration;

use wardroom_space::Per;

use crate::*;

const NET: NetworkId = NetworkId(7);
const DESK: RoomId = RoomId { network: NET, number: PlaceNumber(1) };
const YARD: RoomId = RoomId { network: NET, number: PlaceNumber(2) };
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default, PartialEq)]
struct Memory(BTreeMap<Vec<u8>, Vec<u8>>);

impl Read for &Memory {
    fn get(&self, key: &[u8]) -> Result<Option<Record>, StoreError> {
        Ok(self.0.get(key).cloned().map(Record::from))
    }

    fn range(&self, from: &[u8], to: &[u8], order: Order) -> Pairs<'_> {
        let pairs = self.0.range(from.to_vec()..to.to_vec()).map(|(key, value)| Ok((key.clone(), value.clone())));
        if order == Order::Ascending { Box::new(pairs) } else { Box::new(pairs.rev()) }
    }
}

impl Memory {
    /// Applies encoded proposals as one batch, as a replica does.
    fn apply_batch(&mut self, log: &[Vec<u8>]) -> Vec<Result<Outcome, Refusal>> {
        let before = &*self;
        let mut overlay = Overlay::new(&before);
        let apply = |bytes: &Vec<u8>| apply(&mut overlay, decode(bytes).unwrap(), &mut Vec::new()).unwrap();
        let results = log.iter().map(apply).collect();
        for (key, value) in overlay.into_writes() {
            drop(match value {
                Some(value) => self.0.insert(key, value.bytes().to_vec()),
                None => self.0.remove(&key),
            });
        }
        results
    }
}

#[derive(Default)]
struct World {
    memory: Memory,
    now: Time,
    log: Vec<Vec<u8>>,
    ids: u64,
    /// How many advances each attempt has made, as its agent would count them.
    advances: Vec<(Fence, u32)>,
}

impl World {
    /// One network with the rooms [`DESK`] and [`YARD`], both claimed under epoch 1.
    fn new() -> Self {
        let mut world = Self::default();
        world.enrol(&[1]);
        world.change(&[], false).unwrap();
        for room in [DESK, YARD] {
            assert_eq!(world.run(Command::ClaimRoom { room, node: 1 }), Ok(Outcome::Claimed(1)));
        }
        world
    }

    /// Makes these nodes the members, and has the new ones come up.
    fn enrol(&mut self, ids: &[NodeId]) {
        let new: Vec<_> = ids.iter().filter(|&&id| self.state().node(id).unwrap().is_none()).collect();
        let member = |&id| Enrolled { id, name: format!("node-{id}"), hosts: true, version: VERSION };
        self.run(Command::SetMembers(ids.iter().map(member).collect())).unwrap();
        new.into_iter().for_each(|&id| self.health(id, Health::Up));
    }

    fn health(&mut self, node: NodeId, health: Health) {
        self.run(Command::SetHealth { node, health }).unwrap();
    }

    fn state(&self) -> State<&Memory> {
        State::new(&self.memory)
    }

    /// Applies a command, and checks that a refusal changes nothing.
    fn run(&mut self, command: Command) -> Result<Outcome, Refusal> {
        let (before, bytes) = (self.memory.clone(), encode(&Proposal { at: self.now, command }));
        let result = self.memory.apply_batch(std::slice::from_ref(&bytes)).remove(0);
        assert!(result.is_ok() || self.memory == before, "{result:?} changed the state");
        self.log.push(bytes);
        result
    }

    fn unique(&mut self) -> [u8; 10] {
        self.ids += 1;
        u128::from(self.ids).to_be_bytes()[6..].try_into().unwrap()
    }

    fn upload(&mut self, chunks: &[&[u8]]) -> Blob {
        let id = BlobId::new(NET, self.now, self.unique());
        for (index, bytes) in (0..).zip(chunks) {
            self.run(Command::PutChunk { blob: id, index, bytes: bytes.to_vec().into() }).unwrap();
        }
        Blob { id, chunks: chunks.len().try_into().unwrap() }
    }

    fn draft(&mut self, removed: &[RoomId], cancel: bool) -> NetworkChange {
        NetworkChange {
            id: NET,
            name: "acme".into(),
            base_version: self.state().network(NET).unwrap().map_or(0, |network| network.version),
            layout: self.upload(&[b"lay", b"out"]),
            next_place: PlaceNumber(3),
            removed: removed.iter().map(|room| room.number).collect(),
            cancel,
            webhooks: Vec::new(),
            budgets_changed: false,
            has_schedules: false,
            host: None,
            retention: wardroom_space::Retention::default(),
            by: KeyId::ROOT,
            note: VersionNote::default(),
            once: None,
        }
    }

    fn change(&mut self, removed: &[RoomId], cancel: bool) -> Result<Outcome, Refusal> {
        let change = self.draft(removed, cancel);
        self.run(Command::ApplyNetwork(change))
    }

    /// A turn in `conversation`, or the first of a new one.
    fn turn(&mut self, room: RoomId, conversation: Option<ConversationId>) -> Turn {
        let id = conversation.unwrap_or(ConversationId::new(NET, self.now, self.unique()));
        let origin = Origin { conversation: Some(id), ..origin(room) };
        Turn {
            framing: None,
            run: RunId::new(NET, self.now, self.unique()),
            origin,
            starts: conversation.is_none(),
            arrival: None,
            message: "hi".into(),
        }
    }

    fn epoch(&self, room: RoomId) -> u64 {
        self.state().placement(room).unwrap().map_or(0, |placement| placement.epoch)
    }

    fn begin(&mut self, turn: &Turn, once: Option<Once>) -> Result<Outcome, Refusal> {
        self.run(Command::BeginTurn {
            turn: turn.clone(),
            epoch: self.epoch(turn.origin.room),
            reservation: None,
            once,
        })
    }

    fn begun(&mut self, turn: &Turn, once: Option<Once>) -> Fence {
        fence(self.begin(turn, once))
    }

    fn card(&mut self, room: RoomId, depends_on: &[RunId]) -> NewTask {
        let brief = Brief { goal: "work".into(), depends_on: depends_on.to_vec(), ..Brief::default() };
        let id = RunId::new(NET, self.now, self.unique());
        NewTask::new(id, origin(room), brief)
    }

    fn add(&mut self, task: NewTask) -> RunId {
        let id = task.id;
        self.run(Command::CreateTask { task, once: None }).unwrap();
        id
    }

    /// Adds a task at the desk.
    fn task(&mut self, depends_on: &[RunId]) -> RunId {
        let task = self.card(DESK, depends_on);
        self.add(task)
    }

    fn start(&mut self, id: RunId) -> Result<Outcome, Refusal> {
        self.run(Command::StartTask { id, epoch: self.epoch(self.record(id).room) })
    }

    fn started(&mut self, id: RunId) -> Fence {
        fence(self.start(id))
    }

    fn advance(
        &mut self,
        fence: Fence,
        steps: Vec<Step>,
        changes: Vec<Change>,
        then: Then,
    ) -> Result<Outcome, Refusal> {
        let number = self.advances.iter().rfind(|(known, _)| *known == fence).map_or(0, |(_, made)| *made);
        let outcome = self.run(Command::Advance(Advance { fence, number, steps, changes, then }))?;
        self.advances.push((fence, number + 1));
        Ok(outcome)
    }

    fn then(&mut self, fence: Fence, then: Then) -> Result<Outcome, Refusal> {
        self.advance(fence, Vec::new(), Vec::new(), then)
    }

    /// Ends a run with a reply that used 10 tokens.
    fn finish(&mut self, fence: Fence, result: &str) -> Result<Outcome, Refusal> {
        let ending = Ending::Done { result: result.into() };
        self.advance(fence, vec![reply(10)], Vec::new(), Then::End { ending, reported: None })
    }

    fn decide(&mut self, id: RunId, wait: u32, action: Action) -> Result<Outcome, Refusal> {
        let by = Decider { key: KeyId::ROOT, user: None, agent: None };
        self.run(Command::Decide { id, decision: Decision { wait, action, text: Some("so".into()), by }, once: None })
    }

    fn cancel(&mut self, id: RunId) -> Result<Outcome, Refusal> {
        self.run(Command::CancelTask { id, by: KeyId::ROOT, undo: false, once: None })
    }

    fn record(&self, id: RunId) -> Run {
        self.state().run(id).unwrap().unwrap()
    }

    fn states<const N: usize>(&self, ids: [RunId; N]) -> [RunState; N] {
        ids.map(|id| self.record(id).state)
    }

    fn said(&self, conversation: ConversationId) -> Vec<String> {
        self.state().messages(conversation, None, Order::Ascending).map(|message| message.unwrap().content).collect()
    }

    /// Lets time pass, and sweeps until nothing is due. Returns how many sweeps that took.
    fn wait(&mut self, duration: Duration) -> usize {
        self.now = self.now.after(duration);
        let mut sweeps = 0;
        while self.state().next_sweep().unwrap().into_iter().flatten().any(|due| due <= self.now) {
            self.run(Command::Sweep).unwrap();
            sweeps += 1;
        }
        sweeps
    }
}

fn origin(room: RoomId) -> Origin {
    let (path, agent, owner) = ("acme/west/desk".into(), "assistant".into(), Owner::User("customer-1".into()));
    Origin {
        room,
        path,
        agent,
        key: KeyId::ROOT,
        owner,
        conversation: None,
        traceparent: String::new(),
        tracestate: String::new(),
        rehearsal: None,
    }
}

fn chat(turn: &Turn) -> ConversationId {
    turn.origin.conversation.unwrap()
}

#[track_caller]
fn fence(outcome: Result<Outcome, Refusal>) -> Fence {
    let Ok(Outcome::Begun(fence)) = outcome else { panic!("the run did not begin: {outcome:?}") };
    fence
}

fn reply(tokens: u64) -> Step {
    Step::Reply(Reply { usage: Usage { input_tokens: tokens, output_tokens: 0 }, ..Reply::default() })
}

/// The network's budget in the hour that holds `now`.
fn hourly(limit: u64, now: Time) -> Meter {
    let ends = Some(Time(now.0 - now.0 % 3_600_000).after(HOUR));
    Meter { holder: Holder::Network(NET), name: "acme".into(), limit, per: Per::Hour, ends }
}

fn reserve(tokens: u64, meters: Vec<Meter>) -> Then {
    let account = Account { day: 20_260_101, agent: "assistant".into(), model: "default".into(), price: Some([2, 3]) };
    Then::Reserve(Reservation { worst: Usage { input_tokens: tokens, output_tokens: 0 }, meters, account, pace: None })
}

fn approval(expires: Option<Time>) -> Ask {
    let call =
        StoredCall { id: CallId(0, 0), tool: "pay".into(), arguments: ().into(), capabilities: vec![], by: vec![] };
    Ask::Approval { call, expires }
}

/// Parks a run whose agent has read all of its journal.
fn park(asks: Vec<Ask>, awaits: Vec<RunId>, seen: u32) -> Then {
    Then::Park { asks, awaits, until: None, seen, note: "later".into() }
}

fn once(key: &str, body: &str) -> Option<Once> {
    Some(Once::new(KeyId::ROOT, "/v1/chat", key.as_bytes(), body.as_bytes()))
}

#[test]
fn bytes_of_an_unknown_version_or_command_are_not_guessed_at() {
    let mut later = encode(&Proposal { at: Time(1), command: Command::Sweep });
    later[0] = 2;
    assert!(decode::<Proposal>(&later).unwrap_err().to_string().contains("version 2"));
    let unknown = encode(&serde_json::json!({ "at": 1, "command": "levitate" }));
    assert!(decode::<Proposal>(&unknown).unwrap_err().to_string().contains("levitate"));
}

#[test]
fn an_id_reads_back_with_its_network_and_only_as_its_own_kind() {
    let id = ConversationId::new(NET, Time(5), [9; 10]);
    assert_eq!(ConversationId::parse(&id.to_string()).map(|id| (id, id.network())), Some((id, NET)));
    assert_eq!(RunId::parse(&id.to_string()), None);
    assert_eq!(ConversationId::parse("conv_00"), None);
    assert!(id < ConversationId::new(NET, Time(6), [0; 10]));
}
