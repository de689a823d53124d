//! Every route. A test asks each which parameters it takes, and compares those with what is listed here.

use serde_json::json;

use super::openapi::{self, JSON, Operation, Param, Route};
use super::{
    a2a, chat, cluster, communities, events, keys, knowledge, live, mcp, monitoring, networks, openai, socket, tasks,
    versions,
};
use crate::service::{ChatReply, ClusterInfo, DocumentRequest, EventInfo, FixRequest, MapInfo, Page, TaskInfo};

const EVENTS: &str = "text/event-stream";
const YAML: &str = "application/yaml";

pub(super) const USER: Param = ("user", "string", "The end user that a member's key acts for.");
const NETWORK: Param = ("network", "string", "A network's id, where the key reaches several.");
pub(super) const ROOM: Param = ("room", "string", "The path of a room, a community or a network.");
const LON: Param = ("lon", "number", "Longitude, in degrees east.");
const LAT: Param = ("lat", "number", "Latitude, in degrees north.");
const ENTITY: Param = ("entity", "string", "An entity whose last position is the place.");
const AFTER: Param = ("after", "string", "An event's id, or `latest`.");
const TEXT: Param = ("text", "string", "What is asked, for choosing a room by its topics.");
const WAIT: Param = ("wait", "string", "How long to wait for it, such as `30s`; at most `10m`.");
const CANCEL: Param = ("cancel", "boolean", "Cancel the unfinished work of rooms that are removed.");
const LOCATION: Param = ("Wardroom-Location", "string", "The place, as LON,LAT.");

pub(super) fn all() -> Vec<Route> {
    [
        of_networks(),
        of_places(),
        of_conversations(),
        of_tasks(),
        of_knowledge(),
        of_live_rooms(),
        super::modules::routes(),
        of_operators(),
        of_protocols(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn network_file() -> serde_json::Value {
    json!({
        "type": "object", "description": "A network file, with its maps and documents inline.",
        "required": ["network"], "properties": { "network": { "type": "string" } },
    })
}

fn gives_file(it: &mut Operation<'_>) {
    it.gives_as(200, JSON, network_file()).gives_as(200, YAML, network_file());
}

fn asks_a_model(it: &mut Operation<'_>) {
    it.fails(&[502]);
}

/// For a route that checks its key by itself, so that it needs no quorum.
fn needs_key(it: &mut Operation<'_>) {
    it.needs_key();
}

fn of_networks() -> Vec<Route> {
    vec![
        Route::new("GET /v1/networks", networks::list, "listNetworks", "List networks").paged(),
        Route::new("GET /v1/networks/{network}", networks::export, "exportNetwork", "Get a network's file")
            .and(gives_file),
        Route::new("PUT /v1/networks/{network}", networks::apply, "applyNetwork", "Make a network match a file")
            .query([
                ("dry_run", "boolean", "Only say what would change."),
                CANCEL,
                ("message", "string", "A note for the history."),
            ])
            .and(|it| _ = it.takes_as(JSON, network_file()).takes_as(YAML, network_file()))
            .and(|it| _ = it.param("header", ("If-Match", "string", "The ETag of the export that was edited."))),
        Route::new(
            "DELETE /v1/networks/{network}",
            networks::remove,
            "removeNetwork",
            "Remove a network and its records",
        )
        .query([CANCEL]),
        Route::new(
            "GET /v1/networks/{network}/versions",
            versions::list,
            "listVersions",
            "List versions, newest first",
        )
        .paged(),
        Route::new(
            "GET /v1/networks/{network}/versions/{version}",
            versions::export,
            "exportVersion",
            "Get a version's file",
        )
        .and(gives_file)
        .and(|it| _ = it.fails(&[409])),
        Route::new(
            "POST /v1/networks/{network}/rollback",
            versions::rollback,
            "rollBack",
            "Go back to an earlier version",
        ),
        Route::new("GET /v1/networks/{network}/events", events::events, "listEvents", "List events, or follow them")
            .paged()
            .query([AFTER, ROOM, ("type", "string", "Types, such as `task.*`, between commas."), USER])
            .and(|it| _ = it.param("header", ("Last-Event-ID", "string", "Where a stream left off.")))
            .and(|it| _ = it.gives::<Page<EventInfo>>(200).gives_text(EVENTS, "Each event, under its type and id.")),
        Route::new(
            "GET /v1/networks/{network}/webhooks",
            events::webhooks,
            "listWebhooks",
            "See how far webhooks have come",
        )
        .paged(),
        Route::new("GET /v1/networks/{network}/usage", networks::usage, "listUsage", "List tokens and cost")
            .paged()
            .query([ROOM, ("agent", "string", "Only this agent's.")])
            .query([("from", "string", "The first day, as YYYY-MM-DD."), ("to", "string", "The last day.")]),
        Route::new("GET /v1/networks/{network}/budgets", networks::budgets, "listBudgets", "List budgets")
            .paged()
            .query([ROOM]),
        Route::new("GET /v1/networks/{network}/workflows", networks::workflows, "listWorkflows", "List workflows")
            .paged(),
        Route::new("GET /v1/networks/{network}/schedules", networks::schedules, "listSchedules", "List schedules")
            .paged(),
        Route::new("POST /v1/networks/{network}/judgements", networks::judge, "judge", "Have a model judge a text")
            .and(asks_a_model),
    ]
}

fn of_places() -> Vec<Route> {
    vec![
        Route::new("GET /v1/route", networks::route, "route", "Find the room for a place")
            .query([NETWORK, LON, LAT, ROOM, ENTITY, TEXT]),
        Route::new(
            "GET /v1/networks/{network}/route",
            networks::route_within,
            "routeWithin",
            "Find the room, in one network",
        )
        .query([LON, LAT, ROOM, ENTITY, TEXT]),
        Route::new(
            "GET /v1/networks/{network}/communities",
            communities::search,
            "findCommunities",
            "Find communities",
        )
        .paged()
        .query([
            ("q", "string", "Part of a name."),
            LON,
            LAT,
            ("open", "boolean", "Only those that are open, or closed, now."),
        ]),
        Route::new("GET /v1/networks/{network}/map", networks::map, "getMap", "Get the places, as GeoJSON")
            .and(|it| _ = it.gives::<MapInfo>(200)),
        Route::new("GET /v1/networks/{network}/activity", networks::activity, "getActivity", "See how busy rooms are")
            .query([ROOM]),
        Route::new("GET /v1/rooms", networks::rooms, "listRooms", "List rooms").paged().query([NETWORK]),
        Route::new("GET /v1/rooms/{*path}", networks::room, "getRoom", "Get a room"),
    ]
}

fn of_conversations() -> Vec<Route> {
    vec![
        Route::new("POST /v1/chat", chat::chat, "chat", "Say something, and get the room's reply")
            .and(asks_a_model)
            .and(|it| {
                _ = it
                    .gives::<ChatReply>(200)
                    .gives_text(EVENTS, "`routed`, any `delta` and `tool`, then `done` or `error`.")
            }),
        Route::new(
            "GET /v1/conversations",
            chat::conversations,
            "listConversations",
            "List conversations, newest first",
        )
        .paged()
        .query([ROOM, NETWORK, ("mode", "string", "`agent` or `human`."), USER]),
        Route::new("GET /v1/conversations/{id}", chat::conversation, "getConversation", "Get a conversation")
            .query([USER]),
        Route::new("DELETE /v1/conversations/{id}", chat::delete, "deleteConversation", "Delete a conversation")
            .query([USER]),
        Route::new(
            "GET /v1/conversations/{id}/messages",
            chat::messages,
            "listMessages",
            "List messages, oldest first",
        )
        .paged()
        .query([USER]),
        Route::new("POST /v1/conversations/{id}/messages", chat::reply, "reply", "Reply as a member of staff"),
        Route::new(
            "POST /v1/conversations/{id}/transfer",
            chat::transfer,
            "transfer",
            "Move a conversation to another room",
        ),
        Route::new(
            "POST /v1/conversations/{id}/mode",
            chat::set_mode,
            "setMode",
            "Take a conversation over, or hand it back",
        ),
    ]
}

fn of_tasks() -> Vec<Route> {
    vec![
        Route::new("GET /v1/tasks", tasks::list, "listTasks", "List tasks")
            .paged()
            .query([ROOM, NETWORK, ("state", "string", "Only those in this state."), USER])
            .query([
                ("schedule", "string", "Only those of this schedule."),
                ("order", "string", "`oldest` or `newest` first."),
            ]),
        Route::new("POST /v1/tasks", tasks::create, "createTask", "Make a task")
            .query([WAIT])
            .and(|it| _ = it.gives::<TaskInfo>(200)),
        Route::new("GET /v1/tasks/{id}", tasks::show, "getTask", "Get a task, or wait until it ends or needs a person")
            .query([WAIT, USER]),
        Route::new("PATCH /v1/tasks/{id}", tasks::change, "changeTask", "Change a task's card").query([USER]),
        Route::new("GET /v1/tasks/{id}/journal", tasks::journal, "getJournal", "Read a journal")
            .paged()
            .query([WAIT, USER]),
        Route::new("GET /v1/tasks/{id}/dependents", tasks::dependents, "listDependents", "List what depends on a task")
            .paged()
            .query([USER]),
        Route::new("GET /v1/tasks/{id}/trace", tasks::trace, "getTaskTrace", "Get a task's recent spans"),
        Route::new("GET /v1/tasks/{id}/artifacts/{name}", tasks::artifact, "getArtifact", "Read an artifact")
            .query([USER])
            .and(|it| _ = it.gives_text("text/plain", "The artifact.")),
        Route::new("POST /v1/tasks/{id}/decisions", tasks::decide, "decide", "Decide on what a task waits for")
            .query([USER]),
        Route::new("POST /v1/tasks/{id}/cancel", tasks::cancel, "cancelTask", "Cancel a task").query([USER]),
        Route::new("POST /v1/tasks/{id}/retry", tasks::retry, "retryTask", "Let a task that has ended go on")
            .query([USER]),
    ]
}

fn of_knowledge() -> Vec<Route> {
    vec![
        Route::new("GET /v1/knowledge", knowledge::list, "listDocuments", "List documents").paged().query([(
            "scope",
            "string",
            "The path that they lie under.",
        )]),
        Route::new("POST /v1/knowledge", knowledge::add, "addDocument", "Add or replace a document")
            .and(|it| _ = it.takes::<DocumentRequest>()),
        Route::new("GET /v1/knowledge/search", knowledge::search, "search", "Search what a room knows")
            .query([("q", "string", "What to search for.")])
            .and(|it| it.requires_it())
            .query([ROOM, NETWORK, LON, LAT, USER])
            .query([
                ("limit", "integer", "The most passages, up to 100."),
                ("mode", "string", "`both`, `keywords` or `vectors`."),
            ])
            .query([("threshold", "number", "The lowest score, from 0 to 1.")]),
        Route::new("GET /v1/knowledge/{id}", knowledge::show, "getDocument", "Get a document"),
        Route::new("DELETE /v1/knowledge/{id}", knowledge::remove, "removeDocument", "Remove a document"),
        Route::new("GET /v1/memories", knowledge::memories, "listMemories", "List what agents remember").paged().query(
            [
                NETWORK,
                ("room", "string", "That room's own memories."),
                ("key", "string", "Those of that key's owner."),
                USER,
            ],
        ),
        Route::new("DELETE /v1/memories/{id}", knowledge::forget, "forget", "Delete a memory").query([USER]),
        Route::new(
            "DELETE /v1/networks/{network}/people/{person}",
            knowledge::erase,
            "erasePerson",
            "Delete a person's records",
        ),
    ]
}

fn of_live_rooms() -> Vec<Route> {
    vec![
        Route::new("POST /v1/networks/{network}/positions", live::positions, "sendPositions", "Send positions")
            .and(|it| _ = it.takes_as(JSON, openapi::schema_of::<Vec<FixRequest>>(false))),
        Route::new(
            "GET /v1/networks/{network}/socket",
            socket::open,
            "openSocket",
            "Send positions and hear events over a WebSocket",
        )
        .query([AFTER, ROOM, ("type", "string", "The types of event, between commas, or `none`.")])
        .and(|it| _ = it.needs_key().gives_nothing(101)),
        Route::new(
            "GET /v1/networks/{network}/entities",
            live::entities,
            "listEntities",
            "See who is in a place, or near a point",
        )
        .paged()
        .query([ROOM, LON, LAT, ("radius_m", "number", "How far from that point: 100 by default.")]),
        Route::new("GET /v1/networks/{network}/entities/{name}", live::entity, "getEntity", "See where an entity is"),
        Route::new("DELETE /v1/networks/{network}/entities/{name}", live::forget, "forgetEntity", "Forget an entity"),
        Route::new("GET /v1/signals", live::signals, "getSignals", "Read a place's signals")
            .query([ROOM])
            .and(|it| it.requires_it()),
        Route::new("POST /v1/signals", live::set_signals, "setSignals", "Change a place's signals"),
        Route::new("POST /v1/rooms", live::open_pop_up, "openPopUp", "Make a room for a time"),
        Route::new("DELETE /v1/rooms/{*path}", live::close_pop_up, "closePopUp", "Remove such a room early")
            .query([CANCEL]),
        Route::new(
            "GET /v1/networks/{network}/recording",
            live::recording,
            "getRecording",
            "Download the recorded ticks",
        )
        .query([ROOM, ("agent", "string", "Only this live agent's.")])
        .and(|it| _ = it.gives_text(live::LINES, "One entry to a line, for `wardroom replay`.")),
    ]
}

fn of_operators() -> Vec<Route> {
    vec![
        Route::new("GET /v1/keys", keys::list, "listKeys", "List keys").paged(),
        Route::new("POST /v1/keys", keys::create, "createKey", "Make a key"),
        Route::new("GET /v1/keys/{id}", keys::show, "getKey", "Get a key, without its secret"),
        Route::new("DELETE /v1/keys/{id}", keys::revoke, "revokeKey", "Revoke a key, and those that it made"),
        Route::new("GET /v1/me", keys::me, "getMe", "See what this key may do"),
        Route::new("POST /v1/sign-in-links", keys::link, "createSignInLink", "Make a one-use link to the console"),
        Route::new("POST /v1/sign-ins", keys::sign_in, "signIn", "Trade a link's token for a key")
            .and(|it| _ = it.fails(&[401, 422, 503])),
        Route::new("DELETE /v1/cluster/nodes/{name}", cluster::remove, "removeNode", "Drain a node, and remove it")
            .and(|it| _ = it.gives::<ClusterInfo>(200).gives::<ClusterInfo>(202)),
        Route::new("POST /v1/cluster/nodes/{name}/drain", cluster::drain, "drainNode", "Move a node's rooms elsewhere"),
        Route::new(
            "DELETE /v1/cluster/nodes/{name}/drain",
            cluster::undrain,
            "undrainNode",
            "Let a node host rooms again",
        ),
        Route::new("POST /v1/cluster/verify", cluster::verify, "verifyCluster", "Compare the nodes' states"),
        Route::new("GET /v1/cluster/backup", cluster::backup, "backUp", "Download a backup")
            .and(|it| _ = it.gives_as(200, "application/octet-stream", json!({}))),
        // A node that is merely full must not be restarted for it, nor hide that from its operator.
        Route::new("GET /healthz", monitoring::live, "checkHealth", "See whether the process lives").exempt(),
        Route::new("GET /readyz", monitoring::ready, "checkReadiness", "See whether the node can serve writes")
            .exempt()
            .and(|it| _ = it.fails(&[503])),
        Route::new("GET /metrics", monitoring::metrics, "getMetrics", "Scrape the metrics")
            .exempt()
            .and(needs_key)
            .and(|it| _ = it.gives_text("text/plain", "Prometheus's text format.")),
        Route::new("GET /v1/traces/{id}", monitoring::trace, "getTrace", "Get a recent trace").exempt().and(needs_key),
        Route::new("GET /v1/cluster", cluster::status, "getCluster", "List the nodes").exempt(),
        Route::new("GET /v1/cluster/checkup", monitoring::checkup, "checkUp", "Look for the usual faults")
            .exempt()
            .and(needs_key),
    ]
}

fn of_protocols() -> Vec<Route> {
    let rpc = |it: &mut Operation<'_>| {
        let version = json!({ "const": "2.0" });
        let request = json!({ "jsonrpc": version, "id": { "type": ["string", "integer"] }, "method": { "type": "string" }, "params": { "type": "object" } });
        let error = json!({ "type": "object", "required": ["code", "message"] });
        let reply = json!({ "type": "object", "required": ["jsonrpc"], "properties": { "jsonrpc": version, "id": {}, "result": {}, "error": error } });
        it.takes_as(JSON, json!({ "type": "object", "required": ["jsonrpc", "method"], "properties": request }));
        it.gives_as(200, JSON, reply).gives_text(EVENTS, "JSON-RPC messages.").param("header", LOCATION);
    };
    let card = |it: &mut Operation<'_>| {
        let required = ["name", "description", "version", "supportedInterfaces", "capabilities", "skills"];
        it.gives_as(
            200,
            JSON,
            json!({ "type": "object", "description": "An A2A 1.0 agent card.", "required": required }),
        )
        .fails(&[503]);
    };
    vec![
        Route::new("POST /v1/chat/completions", openai::complete, "createChatCompletion", "Chat, in OpenAI's protocol")
            .and(asks_a_model)
            .and(|it| {
                _ = it
                    .gives::<openai::Completion>(200)
                    .gives_text(EVENTS, "Chunks, then `[DONE]`.")
                    .param("header", LOCATION)
            }),
        Route::new("GET /v1/models", openai::models, "listModels", "List rooms as OpenAI's models"),
        Route::new("GET /v1/models/{*path}", openai::model, "getModel", "Get a room as one of OpenAI's models"),
        Route::new("POST /api/agent/run", chat::run_agent, "runAgent", "Ask one question").and(asks_a_model),
        Route::new("POST /mcp", mcp::serve, "mcp", "MCP, over Streamable HTTP").and(rpc).and(mcp::describe),
        Route::new("POST /a2a", a2a::serve, "a2a", "A2A 1.0, over JSON-RPC").and(rpc).query([(
            "A2A-Version",
            "string",
            "`1.0`, where it cannot go in a header of this name.",
        )]),
        Route::new("GET /.well-known/agent-card.json", a2a::open_card, "getAgentCard", "Get the open A2A card")
            .and(card),
        Route::new(
            "GET /a2a/{network}/.well-known/agent-card.json",
            a2a::card,
            "getNetworkCard",
            "Get a network's A2A card",
        )
        .and(card),
        Route::new(
            "GET /a2a/{network}/{community}/.well-known/agent-card.json",
            a2a::card,
            "getCommunityCard",
            "Get a community's A2A card",
        )
        .and(card),
        Route::new(
            "GET /a2a/{network}/{community}/{room}/.well-known/agent-card.json",
            a2a::card,
            "getRoomCard",
            "Get a room's A2A card",
        )
        .and(card),
        Route::new("GET /openapi.json", openapi::serve, "getOpenApi", "Get this document")
            .and(|it| _ = it.gives_as(200, JSON, json!({ "type": "object" })).fails(&[503])),
    ]
}
