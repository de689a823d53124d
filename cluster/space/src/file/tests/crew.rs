use serde_json::json;

use crate::testing::*;
use crate::*;

#[test]
fn limits_and_an_agent_have_what_they_state() {
    let file = "network: n\nbudget: {tokens: 5000000000, per: month}\nmax_tasks: 3\nagents:\n  \
                a: {description: Counts., reviewer: assistant, max_steps: 7, output_schema: {maxItems: 2}}";
    let settings = accepted(file).network.settings;
    assert_eq!(
        (settings.budget, settings.max_tasks),
        (Some(Budget { tokens: 5_000_000_000, per: Per::Month }), Some(3))
    );
    let agent = Agent {
        description: Some("Counts.".into()),
        reviewer: Some("assistant".into()),
        max_steps: Some(7),
        output_schema: Some(json!({"maxItems": 2})),
        ..Agent::default()
    };
    assert_eq!(settings.agents["a"], agent);
}

#[test]
fn a_mistake_in_a_limit_or_an_agent_is_refused_with_its_cause() {
    for (rest, cause) in [
        ("budget: {tokens: 5}", "`per` is missing"),
        ("budget: {per: day}", "`tokens` is missing"),
        ("budget: {tokens: -1, per: day}", "must be from 0"),
        ("budget: {tokens: 1.5, per: day}", "whole number"),
        ("budget: {tokens: 5, per: week}", "`per` cannot be `week`"),
        ("max_tasks: 0", "from 1 to 10000"),
        ("models: {default: {price: {input: 3}}}", "`output` is missing"),
        ("models: {default: {price: {input: -3, output: 1}}}", "must be from 0"),
        ("agents: {a: {max_steps: 10001}}", "from 1 to 10000"),
        ("agents: {a: {output_schema: {type: text}}}", "line 2: `output_schema` is not a usable JSON Schema"),
        ("agents: {a: {reviewer: a}}", "its own `reviewer`"),
        ("agents: {a: {reviewer: cheker}, checker: {}}", "did you mean `checker`?"),
    ] {
        assert_says(&refused(&format!("network: n\n{rest}")), cause);
    }
}

#[test]
fn a_reviewer_must_be_wherever_its_worker_is() {
    let file = |lobby: &str| {
        format!(
            "network: n\nagents: {{w: {{reviewer: r}}}}\nrooms: [{{id: a, agents: {{r: }}}}, {{id: lobby, agents: {{{lobby}}}}}]"
        )
    };
    assert_says(&refused(&file("")), "the agent `w` of n has the `reviewer` `r`, which n/home/lobby lacks");
    assert_says(&refused(&file("w: {reviewer: r}")), "the agent `w` of n/home/lobby has");
    for lobby in ["r: {}", "w: {}", "w: {reviewer: captain}"] {
        accepted(&file(lobby));
    }
    accepted(
        "network: n\ncommunities: [{id: c, agents: {r: }, rooms: [{id: a, agents: {w: {reviewer: r}}}]}, {id: d}]",
    );
}

#[test]
fn a_capability_that_nothing_uses_is_warned_of_once() {
    let file = "network: n
tools: {refund: {http: {url: 'http://h'}, capability: pay}, docs: {files: {folder: /a}}, m: {mcp: {command: [a]}}}
agents:
  a: {capabilities: [pay, docs, docs__read, m__any, agent.b, agent.captain, tasks.read, person.ask, artifacts.write]}
  b: {capabilities: [task.create, refund, refund__x, agent.assistent]}
  c: {capabilities: [task.create]}";
    let warnings = accepted(file).warnings;
    assert_eq!(warnings.len(), 4, "{warnings:?}");
    assert_says(
        &warnings[0],
        "`b` of n has the capability `task.create`, which nothing uses; did you mean `tasks.create`?",
    );
    assert_says(&warnings[1], "the tool of that name needs `pay`");
    assert_says(&warnings[2], "`refund__x`");
    assert_says(&warnings[3], "did you mean `agent.assistant`?");
}

#[test]
fn a_captain_that_is_told_to_make_tasks_and_cannot_is_warned_of() {
    assert_says(&accepted("network: n\nagents: {captain: {public: true}}").warnings[0], "cannot make tasks");
    assert_eq!(accepted("network: n\nagents: {captain: {capabilities: [tasks.create]}}").warnings, [""; 0]);
}
