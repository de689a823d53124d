use crate::testing::*;

const HEAD: &str = "network: n
tools:
  pay: {http: {url: 'http://h'}, capability: payments.write, parameters: {required: [order]}}
  look: {http: {url: 'http://h'}}
  disk: {files: {folder: /srv}}
agents: {clerk: {}}
";

fn flow(steps: &str) -> String {
    format!(
        "{HEAD}workflows:\n  w:\n    capabilities: [look]\n    input: {{properties: {{order: {{}}}}}}\n    steps: [{steps}]"
    )
}

#[test]
fn what_would_fail_in_a_run_is_refused_with_its_line_and_cause() {
    for (steps, cause) in [
        ("", "must hold 1 to 200 steps"),
        (
            "{id: a, sleep: 1s, after: [c]}, {id: b, sleep: 1s}, {id: c, sleep: 1s, after: a}",
            "none could begin: `a`, `c`",
        ),
        ("{id: a, sleep: 1s, after: [a]}", "cycle"),
        ("{id: first, sleep: 1s}, {id: b, sleep: 1s, after: [frist]}", "did you mean `first`?"),
        ("{id: a, sleep: 1s}, {id: a, sleep: 1s}", "as an earlier step's is"),
        ("{id: a}", "exactly one of: tool, agent, approval, sleep"),
        ("{id: a, tool: look, agent: clerk}", "exactly one of"),
        ("{id: a, tool: loook}", "did you mean `look`?"),
        ("{id: a, tool: ask_person}", "built-in tools are for agents"),
        ("{id: a, tool: disk}", "named disk__NAME"),
        ("{id: a, tool: pay, args: {order: 1}}", "needs the capability `payments.write`"),
        ("{id: a, tool: look, undo: {tool: pay, args: {order: 1}}}", "needs the capability `payments.write`"),
        ("{id: a, agent: clerk, prompt: x}", "needs the capability `agent.clerk`"),
        ("{id: a, agent: clrek, prompt: x}", "did you mean `clerk`?"),
        ("{id: a, agent: assistant}", "`prompt` is missing"),
        ("{id: a, tool: look, args: {x: '{{ inptu.order }}'}}", "did you mean `input`?"),
        ("{id: a, tool: look, args: {x: '{{ input.ordre }}'}}", "did you mean `order`?"),
        ("{id: a, tool: look, args: {x: ['{{ steps.nope.id }}']}}", "`steps.nope`, which is not there"),
        ("{id: a, tool: look, when: \"steps['no-pe']\"}", "`steps.no-pe`, which is not there"),
        ("{id: a-b, sleep: 1s}, {id: c, tool: look, when: \"steps['a-b']\"}", "give `c` `after: [a-b]`"),
        ("{id: a, tool: look, undo: {tool: look, args: {x: 'n {{ result | uper }}'}}}", "no filter `uper`"),
        ("{id: a, tool: look, when: input.order is not empty}", "no test `empty`"),
        ("{id: a, tool: look, args: {x: '{{ input.order.upper() }}'}}", "no method `upper`"),
        ("{id: a, tool: look, args: {x: '{{ item }}'}}", "`item`, which is not known here"),
        ("{id: a, tool: look, args: {x: '{{ input.order'}}", "not a valid template"),
        ("{id: a, tool: look, args: {x: '{{ steps.a }}'}}", "only its `undo` can"),
        ("{id: a, sleep: 1s}, {id: b, tool: look, when: steps.a}", "give `b` `after: [a]`"),
        ("{id: a-b, sleep: 1s}, {id: c, tool: look, after: a-b, when: steps.a-b}", "is not known here"),
        ("{id: a, tool: look, when: '{{ input.order }} > 5'}", "one expression"),
        ("{id: a, tool: look, when: item, for_each: [1]}", "`item`, which is not known here"),
        ("{id: a, tool: look, for_each: [1, 2], limit: 1}", "more than its `limit`"),
        ("{id: a, tool: look, for_each: input.order, limit: 1001}", "from 1 to 1000"),
        ("{id: a, tool: look, args: [1]}", "must hold keys and values"),
        ("{id: a, tool: look, args: {'{{ input.order }}': 1}}", "keys are not filled"),
        ("{id: a, agent: assistant, prompt: '{% include \"x\" %}'}", "no other templates"),
        ("{id: a, sleep: 9000d}", "within 10 years"),
        ("{id: a, sleep: 30}", "must be a duration"),
        ("{id: a, sleep: 1s, retries: 2}", "only to a `tool` or an `agent`"),
        ("{id: a, approval: false}", "use `when`"),
        ("{id: a, tool: look, afetr: []}", "did you mean `after`?"),
    ] {
        let errors = refused(&flow(steps));
        assert!(errors.starts_with("line 11: ") && errors.contains(cause), "{steps}: {errors}");
    }
    let lacking = flow("{id: a, tool: pay}").replace("[look]", "[payments.write]");
    assert_says(&refused(&lacking), "needs `order` in `args`");
    let unquoted = format!("{HEAD}workflows:\n  w:\n    steps:\n      - id: a\n        sleep: {{{{ input.time }}}}");
    assert_says(&refused(&unquoted), "quotes");
}

#[test]
fn a_schedule_needs_times_that_come_a_room_and_work_that_is_there() {
    let rooms = "communities: [{id: a, rooms: [{id: x}]}, {id: b, agents: {local: {}}}]";
    for (schedule, cause) in [
        ("cron: '* * *', goal: g, room: a/x", "must be `MINUTE HOUR DAY MONTH WEEKDAY`"),
        ("cron: '61 * * * *', goal: g, room: a/x", "must be `MINUTE"),
        ("cron: '*/90 * * * *', goal: g, room: a/x", "cannot step by 90 minutes"),
        ("cron: '0 0 */48 * * *', goal: g, room: a/x", "cannot step by 48 hours"),
        ("cron: '0 0 30 2 *', goal: g, room: a/x", "never comes"),
        ("cron: '@daily', room: a/x", "either a `goal` or a `workflow`"),
        ("cron: '@daily', goal: g", "needs a `room`, as `community/room`"),
        ("cron: '@daily', goal: g, room: b/x", "`b/x` is not that"),
        ("cron: '@daily', goal: g, room: a/x, agent: local", "which n/a/x lacks"),
        ("cron: '@daily', workflow: ww, room: a/x", "not under `workflows`"),
        ("cron: '@daily', workflow: w, room: a/x, input: [1]", "must be a JSON object"),
        ("cron: '@daily', goal: g, room: a/x, overlap: queue", "allow"),
    ] {
        assert_says(
            &refused(&format!("{}\n{rooms}\nschedules: {{s: {{{schedule}}}}}", flow("{id: a, sleep: 1s}"))),
            cause,
        );
    }
}

#[test]
fn every_key_survives_an_export() {
    let file = format!(
        "{HEAD}workflows:
  w:
    description: Does it.
    public: true
    capabilities: [look, disk__read, agent.clerk]
    steps:
      - {{id: a, tool: look, args: {{n: 1, s: '1', no: null, e: {{}}, t: '{{{{ input.x }}}}'}}, retries: 0, when: input.x > 1}}
      - {{id: b, tool: disk__read, args: '{{{{ steps.a }}}}', after: a, for_each: [], limit: 5, at_once: 1}}
      - {{id: c, agent: clerk, prompt: '{{{{ item }}}} {{{{ steps.a }}}}', output_schema: {{}}, after: b, for_each: steps.b}}
      - {{id: d, approval: {{by: manager, expires: 2h}}, prompt: Sure?, undo: {{tool: look, args: {{a: '{{{{ result }}}}{{{{ steps.d }}}}'}}}}}}
      - {{id: e, sleep: 2d}}
schedules: {{top: {{cron: '@hourly', workflow: w, input: {{x: 2}}, room: n/a/x, missed: all, overlap: skip, priority: -1}}}}
communities: [{{id: a, schedules: {{mid: {{cron: '*/5 * * * * *', goal: g, agent: clerk}}}}, rooms: [{{id: x}}]}}]"
    );
    let loaded = accepted(&file);
    assert_eq!((loaded.network.schedules().count(), &loaded.warnings[..]), (2, &[][..]));
    for export in [loaded.network.to_yaml(), loaded.network.to_json().to_string()] {
        assert_eq!(accepted(&export).network, loaded.network, "{export}");
    }
}
