"""The network file's JSON Schema says what the parser does."""

import json
import re
import subprocess
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import ClassVar

import pytest
import yaml
from harness import BINARY, ROOT, node
from jsonschema import Draft7Validator

SPACE = ROOT / "cluster/space"
SCHEMA = json.loads((SPACE / "network.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
EXAMPLES = sorted(ROOT.glob("examples/*/network.yaml"))
INVENTED = "qqq"
# `check` reports no more than this many at once.
ERRORS_MAX = 20

# Every key of the schema, in every place where it may stand.
WHOLE = """
network: 7
<<: &level
  name: Seven
  area: {circle: {lon: 0.5, lat: 0.5, radius_m: 9000}}
  context: Facts.
  timezone: Europe/Paris
  hours: {mon-fri: 8-20, sat: [8-12, 14-18]}
  holidays: {Dec 25: closed, 2027-03-26: usual}
  agents: {plain: }
  live:
  schedules:
  modules:
  knowledge: {title: Note, text: A note.}
  recall: {passages: 3, threshold: 0.5, memories: 2}
  budget: {tokens: 1000, per: day}
  max_tasks: 4
communities:
  - <<: *level
    id: east
    was: old
    site: {lon: 0.5, lat: 0.5}
    rooms:
      - {<<: *level, id: 007, was: older, topics: brakes, audience: [staff]}
      - each: {file: sites.csv, id: code, name: title, lon: x, lat: y, radius_m: 500}
        max_tasks: "{{ desks }}"
        budget: {tokens: "{{ desks }}000", per: "{{ period }}"}
        agents: {greeter: {public: "{{ open }}"}}
  - each: {file: zones.topojson, layer: zones, crs: 4326, where: {kind: [zone]}}
  - {id: filed, area: {file: zones.topojson, layer: zones, crs: "EPSG:4326", where: {kind: zone}}}
  - {id: drawn, area: &square {type: Polygon, coordinates: [[[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]], crs: 4326}}
  - {id: grouped, area: {type: GeometryCollection, geometries: [*square], bbox: [0, 0, 1, 1]}}
  - {id: featured, area: &feature {type: Feature, geometry: *square, id: 1, properties: {}}}
  - {id: collected, area: {type: FeatureCollection, features: [*feature], name: All}}
rooms:
outside: nearest
default_room: east/lobby
prefer_open: yes
embeddings: {provider: openai, base_url: &url "http://127.0.0.1:9/v1", model: e, api_key: {secret: KEY}, timeout: 5s}
models:
  remote:
    provider: openai
    base_url: *url
    model: m
    api_key: {secret: KEY}
    max_tokens: 100
    context_tokens: 4000
    temperature: 0
    timeout: 1m 30s
    concurrency: 2
    fallback: default
    per_minute: {requests: 5, tokens: 9000}
    price: {input: 1, output: 2.5}
  default:
tools:
  refund:
    http: {url: *url, method: PUT, query: {page: 1}, headers: {Authorization: {secret: KEY, prefix: "Bearer "}}}
    description: Refunds.
    parameters: {type: object}
    capability: pay
    effect: idempotent
    approval: {by: manager, expires: 48h}
    timeout: 500ms
    retries: 0
  local: {mcp: {command: [server, --port, 80], env: {DEBUG: true}}}
  far: {mcp: {url: *url, headers: }}
  partner: {a2a: {url: *url, endpoint: *url, headers: {Tenant: seven}}}
  web: {web: {allow: example.org}}
  notes: {files: {folder: /srv/notes, write: true}}
webhooks:
  backend: {url: *url, secret: {secret: KEY}, events: [task.*]}
workflows:
  pay:
    description: Pays.
    input: {type: object}
    capabilities: pay
    public: false
    steps:
      - {id: 1, tool: refund, args: {}, for_each: [a], limit: 5, at_once: 2, retries: 1, undo: {tool: refund, args: {}}}
      - {id: ask, agent: assistant, prompt: Why., output_schema: {type: string}, after: 1, when: true}
      - {id: allow, approval: true}
      - {id: rest, sleep: 2030-01-01T00:00:00Z}
retention: {tasks: 90d, conversations: 30min, events: 12h, versions: 2 days}
presence: {margin_m: 5, dwell: 1m, timeout: 2m}
knowledge: [note.md, {file: note.md, title: Note, audience: staff, room: 007}, {title: Other, text: Words.}]
agents:
  clerk:
    instructions: Help.
    description:
    model: remote
    capabilities: [pay]
    public: true
    reviewer: assistant
    output_schema: {type: string}
    max_steps: "5"
schedules:
  daily: {cron: "@daily", room: east/lobby, goal: Tidy., agent: clerk, priority: -1, missed: all, overlap: skip}
  weekly: {cron: 0 9 * * mon, workflow: pay, input: {}}
live:
  guide:
    brain: remote
    instructions: Guide.
    scene: "{{ count }} here"
    fresh: 2s
    hz: 0.5
    capabilities: [tasks.create, workflow.pay, agent.clerk]
    position: centre
    speed_mps: 2
    sense_m: 30
    record: off
    intents:
      greet:
        description: Someone is here.
        when: count > 0
        cooldown: 0
        rate: {times: 5, per: 1m}
        do:
          - say: Hello.
          - emit: {name: met, data: [1]}
          - move: "{{ entity }}"
          - move: {lon: "{{ entity.lon }}", lat: 0.5}
          - signal: {busy: true}
          - spawn: {id: cone, lon: 0.5, lat: 0.5, ttl: 1m, attributes: {red: true}}
          - remove: cone
          - task: {goal: Look., agent: clerk, priority: 1}
          - task: {workflow: pay, input: {}}
  watcher: {brain: embedding, threshold: 0.5, intents: {nod: {description: A nod., do: [{say: Yes.}]}}}
modules:
  brand:
    name: Seven
    greeting: Hello.
    logo: logo.svg
    colours: {primary: "#0b6e4f", background: fff}
    host: chat.example.org
    origins: https://example.org
    visitors:
      budget: {tokens: 10, per: hour}
      total_budget: {tokens: 100, per: total}
      requests_per_minute: 5
      per_hour: 5
      per_address: 5
      lasts: 7d
      capabilities:
  calendar:
    resources: {stand: {name: Stand, slot: 1h, hours: 24h}, bench: }
    slot: 15m
    shared: true
    notice: 0
    horizon: 30d
    per_guest: 1
  campaigns: {quiet_hours: 21-8, cap: {messages: 3, per: week}, approval: {by: [manager]}}
  social: {guests: post, review: true, wake: clerk}
"""
OTHER_SPELLING = "{network: n, modules: {brand: {colors: {primary: fff}}}}"
ZONE = {"type": "Polygon", "arcs": [[0]], "properties": {"name": "Zone", "kind": "zone"}}
FILES = {
    "note.md": "A note.",
    "logo.svg": "<svg/>",
    "sites.csv": "code,title,x,y,desks,period,open\ns1,Site,0.5,0.5,2,day,yes\n",
    "zones.topojson": json.dumps(
        {
            "type": "Topology",
            "arcs": [[[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]],
            "objects": {"zones": {"type": "GeometryCollection", "geometries": [ZONE]}},
        }
    ),
}


class Loader(yaml.SafeLoader):
    """YAML 1.2, as editors read it: `no`, `20:00` and dates are text."""

    yaml_implicit_resolvers: ClassVar = {}


for tag, pattern in [("null", "~|null|"), ("bool", "true|false"), ("int", r"-?(0|[1-9]\d*)"), ("float", r"-?\d+\.\d+")]:
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)
Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("<<$"), None)


def load(text):
    """With each alias written out, so that a change touches one place."""
    return json.loads(json.dumps(yaml.load(text, Loader)))


def faults(file):
    return [f"{error.json_path}: {error.message}" for error in VALIDATOR.iter_errors(file)]


def target(schema):
    return SCHEMA["definitions"][schema["$ref"].split("/")[-1]]


def resolved(schema):
    return resolved(target(schema)) if "$ref" in schema else schema


def parts(schema):
    """A schema and all that is within it."""
    if isinstance(schema, dict):
        yield schema
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from parts(part)


def walk(schema, value, path=()):
    """Each part of a file, with each subschema that it meets."""
    schema = resolved(schema)
    yield schema, path, value
    for branch in schema.get("anyOf", []) + schema.get("allOf", []):
        if VALIDATOR.evolve(schema=branch).is_valid(value):
            yield from walk(branch, value, path)
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from walk(schema["items"], item, (*path, index))
    if isinstance(value, dict):
        for key, item in value.items():
            if inner := schema.get("properties", {}).get(key, schema.get("additionalProperties")):
                yield from walk(inner, item, (*path, key))


def changed(path, value):
    file = deepcopy(SAMPLE)
    reduce(getitem, path[:-1], file)[path[-1]] = value
    return file


def places(is_wanted):
    """The first place in the sample of each such subschema."""
    first = {}
    for schema, path, value in walk(SCHEMA, SAMPLE):
        if is_wanted(schema, value):
            first.setdefault(id(schema), pytest.param(schema, path, value, id="/".join(map(str, path)) or "top"))
    return pytest.mark.parametrize("schema, path, value", first.values())


def is_closed(schema, value=None):
    return schema.get("additionalProperties") is False


def keys_in_source():
    """The literals that the parser asks a map for, alone or from an array."""
    one = r'(?:\.take|\.take_unchecked|\.require|keys\.read|keys\.has|\bonly)\(\s*("\w+")'
    several = r'\[((?:"\w+",?\s*)+)\]\s*\.map\(\|\w+\|[^;]*keys\.'
    sources = [path for folder in ["file", "modules"] for path in (SPACE / "src" / folder).rglob("*.rs")]
    text = "".join(path.read_text() for path in sources if not {"cases", "tests", "tests.rs"} & set(path.parts))
    return set(re.findall(r"\w+", " ".join(re.findall(one, text) + re.findall(several, text))))


def blocks_in_docs():
    """Each top-level entry by itself, since a block may show several forms of one key."""
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        # Their blocks are other kinds of file.
        if page.name in ["evaluations.md", "metrics.md", "kubernetes.md", "docker.md"]:
            continue
        for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            root = yaml.compose(block.replace("…, ", "").replace(", …", ""), Loader)
            for key, value in root.value if root else []:
                yield page.name, key.value, Loader("").construct_document(value)


SAMPLE = load(WHOLE)
CLOSED = [part for part in parts(SCHEMA) if is_closed(part)]
KEYS = {key for part in CLOSED for key in part["properties"]}
closed_places = places(lambda schema, value: is_closed(schema) and isinstance(value, dict))


@pytest.fixture
def check(tmp_path):
    """What `wardroom check` says against a file, or nothing if it accepts it."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(file):
        path = tmp_path / "network.yaml"
        path.write_text(file if isinstance(file, str) else json.dumps(file, indent=1))
        done = subprocess.run([BINARY, "check", path], check=False, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        return done.stderr if done.returncode else ""

    return run


def test_the_schema_is_valid_and_describes_each_key():
    Draft7Validator.check_schema(SCHEMA)
    for key, schema in (item for part in CLOSED for item in part["properties"].items()):
        assert schema.get("description") or target(schema).get("description"), key
        assert "default" not in schema or VALIDATOR.evolve(schema=schema).is_valid(schema["default"]), key
    # Draft 7 ignores whatever stands beside a `$ref`.
    assert all(set(part) <= {"$ref", "description", "default"} for part in parts(SCHEMA) if "$ref" in part)


def test_the_command_prints_it():
    assert json.loads(subprocess.check_output([BINARY, "schema"])) == SCHEMA


def test_examples_the_starter_and_their_exports_meet_it(tmp_path):
    starter = tmp_path / "starter.yaml"
    subprocess.run([BINARY, "init", starter], check=True)
    assert EXAMPLES
    with node() as running:
        for path in [starter, *EXAMPLES]:
            file = load(path.read_text())
            assert faults(file) == [], path
            running.cli("apply", path)
            assert faults(load(running.cli("export", file["network"]))) == [], path


def test_the_docs_meet_it():
    entries = list(blocks_in_docs())
    assert len(entries) > 40
    for page, key, value in entries:
        if key == "api_key":
            key, value = "models", {"default": {"provider": "anthropic", "model": "m", key: value}}
        elif page == "tools.md" and key not in SCHEMA["properties"]:
            key, value = "tools", {key: value}
        assert faults({"network": "n", key: value}) == [], page


def test_the_parser_takes_every_key_of_the_schema_in_its_place(check):
    unused = {id(part): set(part["properties"]) for part in CLOSED}
    for text in [WHOLE, OTHER_SPELLING]:
        assert (faults(load(text)), check(text)) == ([], "")
        for schema, _, value in walk(SCHEMA, load(text)):
            if is_closed(schema):
                unused[id(schema)] -= set(value or {})
    assert [keys for keys in unused.values() if keys] == []


def test_every_key_in_the_source_is_in_the_schema():
    asked = keys_in_source()
    assert len(asked) > 100
    assert asked - KEYS == set()


@closed_places
def test_both_refuse_any_other_key(check, schema, path, value):
    file = changed((*path, INVENTED), 1)
    said = check(file)
    assert faults(file)
    assert f"unknown key `{INVENTED}`" in said or "must be `{secret: NAME}`" in said
    if listed := re.search(r"(?:, of|the only one is) (`.*)", said):
        # An area's forms share one list.
        forms = [SCHEMA["definitions"][name] for name in ["circleArea", "fileArea", "geojson"]]
        known = {key for form in (forms if schema in forms else [schema]) for key in form["properties"]}
        assert set(re.findall(r"`(\w+)`", listed[1])) <= known
    elif "unknown key" in said:
        # There are too many to list, so the keys of every other place are tried here.
        others = sorted(KEYS - set(schema["properties"]))
        for start in range(0, len(others), ERRORS_MAX):
            file, some = deepcopy(SAMPLE), others[start : start + ERRORS_MAX]
            reduce(getitem, path, file).update(dict.fromkeys(some, 1))
            said = check(file)
            assert [key for key in some if f"unknown key `{key}`" not in said and f"`{key}` renames" not in said] == []


@places(lambda schema, value: "enum" in schema and isinstance(value, str))
def test_choices_are_the_same(check, schema, path, value):
    file = changed(path, INVENTED)
    assert faults(file) and check(file)
    for word in schema["enum"]:
        assert f"cannot be `{word}`" not in check(changed(path, word))


def test_every_type_of_event_is_a_choice():
    core = re.search(r"pub fn event_types.*?\n}", (SPACE / "src/events.rs").read_text(), re.DOTALL)[0]
    modules = "".join(path.read_text() for path in SPACE.glob("src/modules/*/mod.rs"))
    types = set(re.findall(r'"(\w+\.\w+)"', core + "".join(re.findall(r"const EVENTS.*?;", modules, re.DOTALL))))
    assert set(SCHEMA["definitions"]["event"]["enum"]) == types | {f"{it.split('.')[0]}.*" for it in types}


@places(lambda schema, value: "maximum" in schema)
def test_ranges_are_the_same(check, schema, path, value):
    for inside, outside in [(schema["minimum"], schema["minimum"] - 1), (schema["maximum"], schema["maximum"] + 1)]:
        assert "must be from" not in check(changed(path, inside))
        assert faults(changed(path, outside)) and check(changed(path, outside))


@closed_places
def test_both_take_the_same_keys_blank(check, schema, path, value):
    for key in value:
        file = changed((*path, key), None)
        said = check(file)
        if faults(file):
            assert said, key
        else:
            assert f"`{key}` has no value" not in said


@pytest.mark.parametrize(
    "mistake",
    [
        "comunities: []",
        "communities: {east: {}}",
        "communities: [east]",
        "communities: [{context: No id.}]",
        "communities: [{id: east side}]",
        "communities: [{id: east, topics: [brakes]}]",
        "communities: [{each: {file: sites.csv}, area: {file: zones.topojson}}]",
        "rooms: [{id: desk, audience: }]",
        "rooms: [{id: desk, topics: 'brakes, tyres'}]",
        "area: {circle: {lon: 1, lat: 1}}",
        "area: {lon: 1, lat: 1, radius_m: 5}",
        "context: {Note: a colon}",
        "hours: {mon: 8-20, holidays: Dec 25}",
        "budget: {tokens: 50k, per: day}",
        "budget: {tokens: 500, per: week}",
        "max_tasks: 1.5",
        "prefer_open: maybe",
        "retention: {tasks: 6m}",
        "presence: {dwell: 30}",
        "embeddings: openai",
        "models: {default: {model: qwen3}}",
        "models: {default: {provider: anthropic, model: m, api_key: literal}}",
        "tools: {a__b: {web: {allow: example.org}}}",
        "tools: {both: {web: {allow: example.org}, files: {folder: /srv}}}",
        "tools: {search: {mcp: {command: my-server --stdio}}}",
        "tools: {docs: {files: {folder: docs}}}",
        "webhooks: {hook: {url: 'https://example.org'}}",
        "knowledge: [{text: No title.}]",
        "schedules: {daily: {cron: '@daily'}}",
        "workflows: {w: {steps: [{id: a, agent: assistant}]}}",
        "workflows: {w: {steps: [{id: a, sleep: 1s, limit: 3}]}}",
        "live: {guide: {intents: {greet: {do: [{say: Hello., remove: cone}]}}}}",
        "modules: {brand: {colours: {primary: green}}}",
    ],
)
def test_both_refuse_a_common_mistake(check, mistake):
    text = f"network: n\n{mistake}\n"
    assert faults(load(text)) and check(text)
