//! Reads `workflows`, and finds what would fail when one ran: cycles, unknown names and missing capabilities.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fields::{Field, Keys};
use super::problems::{quote, suggest};
use super::settings::read_named;
use super::tools::{RETRIES_MAX, read_approval};
use super::values::{read_object_schema, read_schema, read_value};
use crate::workflow::{as_expression, names_in};
use crate::{Act, BUILT_IN_TOOLS, DEFAULT_AGENT, ForEach, Network, ToolSource, ToolUse, Workflow, WorkflowStep, ids};

const STEPS_MAX: usize = 200;
/// Each attempt at a task reads its workflow whole.
const WORKFLOW_BYTES_MAX: usize = 1 << 20;
pub(crate) const DEFAULT_LIMIT: u32 = 100;
const LIMIT_MAX: u32 = 1000;
pub(crate) const DEFAULT_AT_ONCE: u32 = 8;
const AT_ONCE_MAX: u32 = 64;
const KINDS: [&str; 4] = ["tool", "agent", "approval", "sleep"];
const TASK_FIELDS: [&str; 4] = ["id", "room", "user", "scheduled_for"];

/// `network` has all else read, so that names can be looked up in it.
pub(super) fn read_workflows(field: &Field, network: &Network) -> Option<BTreeMap<String, Workflow>> {
    read_named(field, |workflow| read_workflow(workflow, network))
}

/// What a step is read against.
struct Setting<'a> {
    network: &'a Network,
    ids: &'a [String],
    capabilities: &'a [String],
    input: Option<&'a Value>,
}

/// A template's use of a step's result, to be checked once the order is known.
struct Use<'a> {
    by: usize,
    of: usize,
    field: Field<'a>,
}

fn read_workflow(field: &Field, network: &Network) -> Option<Workflow> {
    let (mut keys, errors_before) = (field.keys()?, field.reader.errors_seen());
    let (description, input) = (keys.read("description", Field::text), keys.read("input", read_object_schema));
    let capabilities = keys.words("capabilities");
    let public = keys.read("public", Field::flag).unwrap_or_default();
    let list = keys.require("steps", "it lists what the workflow does, as in `steps: [{id: pay, tool: refund}]`");
    keys.finish();
    let list = list?;
    let items = list.items();
    if !(1..=STEPS_MAX).contains(&items.len()) {
        return list.node.list().and_then(|_| list.refuse(format_args!("must hold 1 to {STEPS_MAX} steps")));
    }
    let (mut all_keys, mut step_ids) = (items.iter().map(Field::keys).collect::<Option<Vec<_>>>()?, Vec::new());
    for keys in &mut all_keys {
        let field = keys.require("id", "it is what the step's result goes by")?;
        step_ids.push(match ids::checked(&field.word()?) {
            Ok(id) if step_ids.contains(&id) => {
                field.refuse(format_args!("is {}, as an earlier step's is", quote(&id)))?
            }
            Ok(id) => id,
            Err(fault) => field.refuse(fault)?,
        });
    }
    let (setting, mut uses) =
        (Setting { network, ids: &step_ids, capabilities: &capabilities, input: input.as_ref() }, Vec::new());
    let steps: Vec<_> =
        all_keys.into_iter().enumerate().map(|(at, keys)| read_step(at, keys, &setting, &mut uses)).collect();
    let steps = steps.into_iter().collect::<Option<_>>().filter(|_| field.reader.errors_seen() == errors_before)?;
    let workflow = Workflow { description, input, capabilities, public, steps };

    let earlier: Vec<_> = (0..items.len()).map(|step| workflow.earlier(step)).collect();
    if let Some(first) = (0..items.len()).find(|step| earlier[*step].contains(step)) {
        let cycle = earlier[first].iter().filter(|&&step| earlier[step].contains(&first));
        let cycle: Vec<_> = cycle.map(|&step| quote(&step_ids[step])).collect();
        return items[first]
            .refuse(format_args!("form a cycle through `after`, so none could begin: {}", cycle.join(", ")));
    }
    for Use { by, of, field } in uses.into_iter().filter(|it| !earlier[it.by].contains(&it.of)) {
        let (by, of) = (&step_ids[by], &step_ids[of]);
        field.refuse::<()>(match by == of {
            true => format!("uses the result of `{of}`, its own step, which only its `undo` can"),
            false => format!("uses the result of `{of}`, which may not be there yet; give `{by}` `after: [{of}]`"),
        });
    }
    if serde_json::to_vec(&workflow).is_ok_and(|json| json.len() > WORKFLOW_BYTES_MAX) {
        return field.refuse(format_args!("is over {} MiB; split it", WORKFLOW_BYTES_MAX >> 20));
    }
    Some(workflow)
}

/// Checks one step's templates.
struct Templates<'s, 'a> {
    setting: &'s Setting<'s>,
    step: usize,
    /// The names besides `input`, `steps` and `task`.
    locals: Vec<&'static str>,
    uses: &'s mut Vec<Use<'a>>,
}

impl<'a> Templates<'_, 'a> {
    fn check<T: Clone + Into<Value>>(&mut self, field: &Field<'a>, template: T) -> Option<T> {
        let names = names_in(&template.clone().into());
        let names = names.map_or_else(|fault| field.refuse(format_args!("is not a valid template: {fault}")), Some)?;
        let properties = self.setting.input.and_then(|schema| schema["properties"].as_object());
        for (root, member) in &names {
            let (root, member) = (root.as_str(), member.as_deref());
            let known: Vec<&str> = match (root, member, properties) {
                ("steps", Some(_), _) => self.setting.ids.iter().map(String::as_str).collect(),
                ("input", Some(_), Some(properties)) => properties.keys().map(String::as_str).collect(),
                ("task", Some(_), _) => TASK_FIELDS.into(),
                ("steps" | "input" | "task", ..) => continue,
                _ if self.locals.contains(&root) => continue,
                _ => {
                    let hint = suggest(root, ["input", "steps", "task"].into_iter().chain(self.locals.clone()));
                    return field.refuse(format_args!("uses {}, which is not known here; {hint}", quote(root)));
                }
            };
            let member = member.unwrap_or_default();
            let Some(of) = known.iter().position(|known| *known == member) else {
                let dashed =
                    known.iter().find(|id| id.strip_prefix(member).is_some_and(|rest| rest.starts_with(['-', '.'])));
                let hint =
                    dashed.map_or_else(|| suggest(member, known.iter().copied()), |id| format!("write {root}['{id}']"));
                return field.refuse(format_args!("uses `{root}.{member}`, which is not there; {hint}"));
            };
            if root == "steps" && !(of == self.step && self.locals.contains(&"result")) {
                self.uses.push(Use { by: self.step, of, field: field.clone() });
            }
        }
        Some(template)
    }

    fn text(&mut self, field: &Field<'a>) -> Option<String> {
        self.check(field, field.filled()?)
    }

    fn expression(&mut self, field: &Field<'a>) -> Option<String> {
        let template = as_expression(&field.word()?);
        self.check(field, template.map_or_else(|fault| field.refuse(format_args!("cannot be used: {fault}")), Some)?)
    }

    fn tool_use(&mut self, keys: &mut Keys<'a>) -> Option<ToolUse> {
        let (field, args) = (keys.require("tool", "it names the tool to call"), keys.take("args"));
        let args = match &args {
            None => Value::Object(Default::default()),
            Some(args) if args.node.entries().is_some() => self.check(args, read_value(args)?)?,
            Some(args) if args.node.text().is_some_and(|text| text.contains("{{")) => self.expression(args)?.into(),
            Some(args) => args.refuse("must hold keys and values, as in `{order: \"{{ input.order }}\"}`")?,
        };
        let (field, network) = (field?, self.setting.network);
        let tool = field.word()?;
        let Some((entry, settings)) = network.tool(&tool) else {
            let hint = match BUILT_IN_TOOLS.contains(&&*tool) {
                true => "built-in tools are for agents, so use an `agent` step".into(),
                false => suggest(&tool, network.tools.keys().map(String::as_str)),
            };
            return field.refuse(format_args!("is {}, which is not under `tools`; {hint}", quote(&tool)));
        };
        let is_one_tool =
            matches!(settings.source, ToolSource::Http { .. } | ToolSource::A2a { .. } | ToolSource::Web { .. });
        if is_one_tool != (*entry == tool) {
            let name = if is_one_tool { entry.clone() } else { format!("{entry}__NAME") };
            return field.refuse(format_args!("is {}, and a tool of that entry is named {name}", quote(&tool)));
        }
        self.needs(&field, &settings.capability, (!is_one_tool).then_some(&*tool))?;
        let required =
            settings.parameters.iter().flat_map(|schema| schema["required"].as_array().into_iter().flatten());
        match required.filter_map(Value::as_str).find(|name| args.is_object() && args.get(name).is_none()) {
            Some(name) => field.refuse(format_args!("is `{tool}`, which needs {} in `args`", quote(name))),
            None => Some(ToolUse { tool, args }),
        }
    }

    fn needs(&self, field: &Field, capability: &str, or: Option<&str>) -> Option<()> {
        if self.setting.capabilities.iter().any(|held| held == capability || Some(&**held) == or) {
            return Some(());
        }
        field
            .refuse(format_args!("needs the capability {}; add it to the workflow's `capabilities`", quote(capability)))
    }

    fn agent(&mut self, keys: &mut Keys<'a>) -> Option<Act> {
        let (field, prompt) = (keys.take("agent"), keys.require("prompt", "it is the goal that the agent is given"));
        let (prompt, output_schema) = (prompt.and_then(|it| self.text(&it)), keys.read("output_schema", read_schema));
        let field = field?;
        let (agent, known) = (field.name()?, super::crew::agent_names(self.setting.network));
        if !known.contains(&*agent) {
            return field.refuse(format_args!(
                "is {}, which no room has; {}",
                quote(&agent),
                suggest(&agent, known.into_iter())
            ));
        }
        if agent != DEFAULT_AGENT {
            self.needs(&field, &format!("agent.{agent}"), None)?;
        }
        Some(Act::Agent { agent, prompt: prompt?, output_schema })
    }

    fn act(&mut self, keys: &mut Keys<'a>) -> Option<Act> {
        let kinds: Vec<_> = KINDS.into_iter().filter(|kind| keys.has(kind)).collect();
        match kinds[..] {
            ["tool"] => self.tool_use(keys).map(Act::Tool),
            ["agent"] => self.agent(keys),
            ["approval"] => {
                let (field, prompt) = (keys.take("approval"), keys.take("prompt").and_then(|it| self.text(&it)));
                let (field, errors_before) = (field?, keys.reader.errors_seen());
                let rule = read_approval(&field).or_else(|| {
                    (keys.reader.errors_seen() == errors_before).then(|| field.refuse("cannot be false; use `when`"))?
                });
                Some(Act::Approval { prompt, rule: rule? })
            }
            ["sleep"] => {
                let field = keys.take("sleep")?;
                let time = self.text(&field)?;
                match crate::sleep_until(&time, 0) {
                    Err(fault) if !time.contains("{{") && !time.contains("{%") => field.refuse(fault),
                    _ => Some(Act::Sleep(time)),
                }
            }
            _ => {
                let id = &self.setting.ids[self.step];
                keys.reader.error(keys.line, format!("the step `{id}` must have exactly one of: {}", KINDS.join(", ")));
                KINDS
                    .into_iter()
                    .chain(["args", "prompt", "output_schema"])
                    .for_each(|key| drop(keys.take_unchecked(key)));
                None
            }
        }
    }
}

fn read_step<'a>(step: usize, mut keys: Keys<'a>, setting: &Setting, uses: &mut Vec<Use<'a>>) -> Option<WorkflowStep> {
    let mut templates = Templates { setting, step, locals: Vec::new(), uses };
    let place = |field: &Field, id: String| {
        setting.ids.iter().position(|known| *known == ids::nfc(&id)).or_else(|| {
            let hint = suggest(&id, setting.ids.iter().map(String::as_str));
            field.refuse(format_args!("names {}, which is no step of this workflow; {hint}", quote(&id)))
        })
    };
    let after: Option<BTreeSet<_>> =
        keys.read("after", |list| list.list_of(Field::word).into_iter().map(|id| place(list, id)).collect());
    let when = keys.take("when").and_then(|when| templates.expression(&when));
    let for_each = keys.take("for_each").and_then(|list| {
        let limit = keys.read("limit", |it| it.whole_number_in(1..=LIMIT_MAX)).unwrap_or(DEFAULT_LIMIT);
        let at_once = keys.read("at_once", |it| it.whole_number_in(1..=AT_ONCE_MAX)).unwrap_or(DEFAULT_AT_ONCE);
        let items = match list.node.list() {
            Some(items) if items.len() > limit as usize => {
                list.refuse(format_args!("has more than its `limit` of {limit}"))
            }
            Some(_) => read_value(&list).and_then(|items| templates.check(&list, items)),
            None => templates.expression(&list).map(Value::String),
        };
        templates.locals.extend(["item", "index"]);
        Some(ForEach { items: items?, limit, at_once })
    });
    let act = templates.act(&mut keys);
    let retries = keys.read("retries", |field| match act {
        Some(Act::Approval { .. } | Act::Sleep(_)) => field.refuse("applies only to a `tool` or an `agent` step"),
        _ => field.whole_number_in(0..=RETRIES_MAX),
    });
    templates.locals.push("result");
    let undo = keys.read("undo", |undo| {
        let mut keys = undo.keys()?;
        let undo = templates.tool_use(&mut keys);
        keys.finish();
        undo
    });
    keys.finish();
    let after = after.into_iter().flatten().collect();
    Some(WorkflowStep { id: setting.ids[step].clone(), act: act?, after, when, for_each, retries, undo })
}
