//! The tools that make, list and change cards. Each acts within what the run's own key may see.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;
use wardroom_raft::{now, random};
use wardroom_space::DEFAULT_AGENT;
use wardroom_state::{
    Among, Brief, CallId, Change, NewTask, Order, Origin, Role, Run, RunId, RunState, Step, TaskUpdate,
};

use super::specs::colleagues;
use super::{Act, Fault, page};
use crate::CardText;
use crate::agent::scene::Scene;
use crate::agent::window::cut;
use crate::agent::worker::Worker;
use crate::parameters::not_valid;

const CARDS_PER_CALL_MAX: usize = 100;
const LISTED_MAX: usize = 20;
const LISTED_BYTES: usize = 160;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cards {
    tasks: Vec<Card>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Card {
    key: Option<String>,
    goal: String,
    acceptance: Option<Vec<String>>,
    priority: Option<i32>,
    depends_on: Option<Vec<String>>,
    agent: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Delegation {
    agent: String,
    goal: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    state: Option<RunState>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    id: String,
    goal: Option<String>,
    acceptance: Option<Vec<String>>,
    priority: Option<i32>,
    depends_on: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    id: String,
    offset: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    task: String,
    question: u32,
    text: String,
}

fn role(scene: &Scene) -> Role {
    scene.viewer.as_ref().map_or(Role::Guest, |viewer| viewer.grant.role)
}

impl Worker<'_> {
    /// A task that the run's key may see.
    pub(super) fn task_in_sight(&self, scene: &Scene, id: &str) -> Result<Run, Fault> {
        let task = RunId::parse(id).map(|id| self.context.replica.view().task(id)).transpose()?.flatten();
        task.filter(|task| scene.sees(task))
            .ok_or_else(|| Fault::Invalid(format!("there is no task `{}`", cut(id, 100))))
    }

    fn child(&self, scene: &Scene, id: RunId, agent: &str, brief: Brief, priority: i32) -> Result<NewTask, Fault> {
        CardText { goal: Some(&brief.goal), acceptance: &brief.acceptance, priority }
            .check(role(scene))
            .map_err(Fault::Invalid)?;
        let origin =
            crate::trail::made_here(Origin { agent: agent.to_owned(), path: scene.path(), ..self.origin.clone() });
        Ok(NewTask { priority, ..NewTask::new(id, origin, brief) })
    }

    fn new_id(&self) -> RunId {
        RunId::new(self.id.network(), now(), random())
    }

    pub(super) fn create_tasks(&self, scene: &Scene, Cards { tasks: cards }: Cards) -> Result<Act, Fault> {
        if !(1..=CARDS_PER_CALL_MAX).contains(&cards.len()) {
            return Err(Fault::Invalid(format!("`tasks` must hold 1 to {CARDS_PER_CALL_MAX} cards")));
        }
        let (ids, mut keys): (Vec<_>, _) = (cards.iter().map(|_| self.new_id()).collect(), HashMap::new());
        for (card, &id) in cards.iter().zip(&ids) {
            if let Some(key) = card.key.as_deref().filter(|key| keys.insert(*key, id).is_some()) {
                return Err(Fault::Invalid(format!("two cards have the key `{key}`")));
            }
        }
        let (mut tasks, mut made) = (Vec::new(), Vec::new());
        for (card, id) in cards.iter().zip(ids) {
            let agent = card.agent.as_deref().unwrap_or(DEFAULT_AGENT);
            if agent != DEFAULT_AGENT {
                require_colleague(scene, agent)?;
            }
            let mut depends_on = Vec::new();
            for name in card.depends_on.iter().flatten() {
                let task = keys
                    .get(name.as_str())
                    .copied()
                    .map_or_else(|| self.task_in_sight(scene, name).map(|task| task.id), Ok)?;
                depends_on.extend((!depends_on.contains(&task)).then_some(task));
            }
            let brief = Brief {
                goal: card.goal.clone(),
                acceptance: card.acceptance.clone().unwrap_or_default(),
                depends_on,
                ..Brief::default()
            };
            tasks.push(self.child(scene, id, agent, brief, card.priority.unwrap_or(0))?);
            made.push(json!({ "key": card.key, "id": id.to_string(), "goal": cut(&card.goal, LISTED_BYTES) }));
        }
        Ok(Act::Commit(vec![Change::CreateTasks(tasks)], json!({ "tasks": made }).to_string()))
    }

    pub(super) fn delegate(
        &self,
        scene: &Scene,
        call: CallId,
        Delegation { agent, goal }: Delegation,
    ) -> Result<Act, Fault> {
        require_colleague(scene, &agent)?;
        self.wait_for(call, self.child(scene, self.new_id(), &agent, Brief { goal, ..Brief::default() }, 0)?)
    }

    pub(super) fn run_workflow(
        &self,
        scene: &Scene,
        call: CallId,
        name: &str,
        input: serde_json::Value,
    ) -> Result<Act, Fault> {
        let checked =
            scene.layout.network().workflows.get(name).map_or(Ok(()), |workflow| workflow.check_input(&input));
        checked.map_err(|fault| Fault::Invalid(not_valid(fault)))?;
        let brief =
            scene.layout.brief(name, input).ok_or_else(|| Fault::Invalid(format!("there is no workflow `{name}`")))?;
        self.wait_for(call, self.child(scene, self.new_id(), DEFAULT_AGENT, brief, 0)?)
    }

    /// Makes a child whose result will be that of the call.
    fn wait_for(&self, call: CallId, child: NewTask) -> Result<Act, Fault> {
        // A person who is kept waiting goes ahead of every card, and a card's delegate keeps its priority.
        let own = self.context.replica.view().run(self.id)?.and_then(|run| run.card).map(|card| card.priority);
        let (task, priority) = (child.id, own.unwrap_or(CardText::PRIORITY_MAX));
        Ok(Act::Record(
            vec![Change::CreateTasks(vec![NewTask { delegated: true, priority, ..child }])],
            Step::Delegated { call, task },
        ))
    }

    pub(super) fn list_tasks(&self, scene: &Scene, Filter { state }: Filter) -> Result<Act, Fault> {
        let (view, mut listed) = (self.context.replica.view(), Vec::new());
        for task in view
            .tasks(Among::Owner(self.id.network(), &self.origin.owner), state, None, Order::Descending)
            .take(LISTED_MAX)
        {
            let task = task?;
            if scene.sees(&task) {
                let (goal, outcome) =
                    (view.brief(task.id)?.goal, view.ending(&task)?.map(|it| cut(&it.text(), LISTED_BYTES)));
                listed.push(json!({ "id": task.id.to_string(), "state": task.state, "goal": cut(&goal, LISTED_BYTES), "outcome": outcome }));
            }
        }
        Ok(Act::Commit(Vec::new(), json!({ "tasks": listed }).to_string()))
    }

    pub(super) fn read_task(&self, scene: &Scene, Named { id, offset }: Named) -> Result<Act, Fault> {
        let task = self.task_in_sight(scene, &id)?;
        if task.owner != self.origin.owner && !self.brief.depends_on.contains(&task.id) {
            return Err(Fault::Denied("you may read only this person's tasks, and your dependencies".into()));
        }
        let ending = self.context.replica.view().ending(&task)?;
        Ok(page(scene, &ending.ok_or_else(|| Fault::Invalid(format!("{id} has not ended yet")))?.text(), offset))
    }

    pub(super) fn update_task(
        &self,
        scene: &Scene,
        Edit { id, goal, acceptance, priority, depends_on }: Edit,
    ) -> Result<Act, Fault> {
        let task = self.task_in_sight(scene, &id)?;
        // Rewriting a card is giving its agent a task, under the rights of the key that made it.
        if goal.is_some() || acceptance.is_some() || depends_on.is_some() {
            if task.key != self.origin.key {
                return Err(Fault::Denied("another key made that task, so only its priority can change".into()));
            }
            if task.is_delegate() {
                return Err(Fault::Denied("that task is a delegate, so only its priority can change".into()));
            }
            if task.agent != DEFAULT_AGENT {
                require_colleague(scene, &task.agent)?;
            }
        }
        let text = CardText {
            goal: goal.as_deref(),
            acceptance: acceptance.as_deref().unwrap_or_default(),
            priority: priority.unwrap_or(0),
        };
        text.check(role(scene)).map_err(Fault::Invalid)?;
        let ids = |names: Vec<String>| {
            names.iter().map(|name| Ok(self.task_in_sight(scene, name)?.id)).collect::<Result<_, Fault>>()
        };
        let update = TaskUpdate {
            goal,
            acceptance,
            priority,
            depends_on: depends_on.map(ids).transpose()?,
            ..TaskUpdate::default()
        };
        Ok(Act::Commit(vec![Change::Update { id: task.id, update }], format!("{id} is changed.")))
    }

    pub(super) fn cancel_task(&self, scene: &Scene, Named { id, .. }: Named) -> Result<Act, Fault> {
        match self.task_in_sight(scene, &id)? {
            task if task.state.is_open() => {
                Ok(Act::Commit(vec![Change::Cancel { id: task.id }], format!("{id} is cancelled.")))
            }
            _ => Err(Fault::Invalid(format!("{id} had already ended"))),
        }
    }

    pub(super) fn answer_question(&self, scene: &Scene, Answer { task, question, text }: Answer) -> Result<Act, Fault> {
        let answer = Change::Answer { id: self.task_in_sight(scene, &task)?.id, wait: question, text };
        Ok(Act::Commit(vec![answer], format!("The answer is passed on, and {task} goes on.")))
    }
}

fn require_colleague(scene: &Scene, agent: &str) -> Result<(), Fault> {
    match colleagues(scene).contains(&agent) {
        true => Ok(()),
        false => Err(Fault::Denied(format!("there is no agent `{}` that you may give work to", cut(agent, 100)))),
    }
}
