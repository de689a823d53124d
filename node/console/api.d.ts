// The parts of the HTTP API's replies that the console reads. A node's /openapi.json has them in full.

declare namespace Api {
  type Role = "guest" | "member" | "admin" | "operator";
  type State = "queued" | "blocked" | "running" | "waiting" | "done" | "failed" | "cancelled";
  type Action = "approve" | "reject" | "answer" | "retry";
  type Mode = "agent" | "human";
  /** Longitude, then latitude. */
  type Position = [number, number];
  /** The coordinates of a MultiPolygon. */
  type Polygons = Position[][][];
  type Page<T> = { items: T[]; next: string | null };
  type Usage = { input_tokens: number; output_tokens: number };
  type Source = { document: string; title: string; heading: string };
  type Settings = { release: string; map_tiles: string | null; map_attribution: string | null };
  type Me = { id: string; name: string | null; role: Role; scope: string; expires: string | null };
  type Route = { path: string; reason: string };
  type Version = {
    version: number;
    applied_at: string;
    key_name: string | null;
    summary: string;
    message: string | null;
  };

  type Feature = {
    properties: { kind: "community" | "room"; path: string; name: string; topics: string[] | null; pop_up: boolean };
    geometry: { coordinates: Polygons } | null;
  };
  type NetworkMap = { name: string; version: number; revision: number; features: Feature[] };
  type Counts = { queued: number; blocked: number; running: number; waiting: number; with_staff: number };
  type Activity = { revision: number; totals: Counts; rooms: (Counts & { path: string; node: string | null })[] };

  type Area = { type?: string; coordinates?: Polygons; circle?: { lon: number; lat: number } };
  type Level = { id: string; name?: string; area?: Area; site?: { lon: number; lat: number }; rooms?: Level[] };
  type NetworkFile = { network: string; communities?: Level[]; rooms?: Level[] };
  type Change = { action: "add" | "rename" | "change" | "remove"; path: string; details: string[] };
  type Applied = { version: number; changes: Change[]; warnings: string[] };

  type Agent = {
    name: string;
    instructions: string | null;
    model: string;
    capabilities: string[];
    public: boolean;
    reviewer: string | null;
  };
  type LiveAgent = { name: string; hz: number; brain: string; capabilities: string[]; intents: string[] };
  type Room = {
    path: string;
    name: string;
    node: string | null;
    modules: string[];
    topics: string[];
    audience: string[];
    timezone: string;
    open: boolean | null;
    expires: string | null;
    context?: { of: string; text: string }[];
    agents?: Agent[];
    live?: LiveAgent[];
  };
  type Entity = {
    entity: string;
    kind: "tracked" | "spawned" | "agent";
    room: string | null;
    lon: number | null;
    lat: number | null;
    dwell_s: number;
    attributes: Record<string, unknown>;
  };

  type Message = {
    role: "user" | "assistant";
    content: string;
    author: string | null;
    task_id: string | null;
    outcome: State | null;
    sources: Source[];
    created_at: string;
  };
  type Conversation = {
    id: string;
    room: string;
    agent: string;
    mode: Mode;
    handover: { kind: string; from: string; reason: string | null } | null;
    user: string | null;
    own: boolean;
    messages: number;
    updated_at: string;
  };
  type Routed = { conversation_id: string; room: string; agent: string; reason: string };
  type Reply = Routed & {
    reply: string | null;
    mode: Mode;
    truncated: boolean;
    tasks: string[];
    sources: Source[];
    sources_note: string | null;
  };
  type ToolCall = { id: string; name: string; status: string };

  /** Which fields a wait's detail has depends on its kind. */
  type Detail = {
    tool?: string;
    arguments?: unknown;
    step?: string;
    prompt?: string | null;
    by?: string[];
    expires?: string | null;
    question?: string;
    reason?: string | null;
    budget?: string;
    left?: number;
    needed?: number;
    resets?: string | null;
    task?: string;
    result?: unknown;
  };
  type Wait = { id: string; kind: string; detail: Detail; actions: Action[] };
  type Task = {
    id: string;
    room: string;
    goal: string;
    acceptance: string[];
    workflow: string | null;
    input: unknown;
    state: State;
    priority: number;
    depends_on: string[];
    delegates: string[];
    parent: string | null;
    result: unknown;
    error: string | null;
    fault: string | null;
    waiting: Wait[];
    artifacts: { name: string; bytes: number }[];
    sources: Source[];
    usage: Usage;
    budget: { tokens: number } | null;
    deadline: string | null;
    not_before: string | null;
    retry_at: string | null;
    wakes_at: string | null;
    agent: string | null;
    live_agent: string | null;
    user: string | null;
    node: string | null;
    conversation_id: string | null;
    created_at: string;
    updated_at: string;
  };
  /** Which fields a journal's entry has depends on its type. */
  type Entry = {
    index: number;
    time: string;
    type: string;
    agent?: string;
    text?: string | null;
    calls?: { tool: string; arguments: unknown }[];
    usage?: Usage;
    tool?: string | null;
    step?: string;
    arguments?: unknown;
    outcome?: string;
    result?: unknown;
    task?: string;
    reason?: string | null;
    error?: string | null;
    until?: string;
    accepted?: boolean;
    wait?: Wait;
    action?: Action;
    by?: { key: string; user?: string | null } | null;
    state?: State;
  };
  type Span = {
    id: string;
    parent: string | null;
    name: string;
    node: string;
    start: string;
    duration_ms: number;
    status: string;
    attributes: Record<string, unknown>;
  };
  type Trace = { trace_id: string; spans: Span[]; truncated: boolean; silent_nodes: string[] };
  type FeedEvent = {
    id: number;
    type: string;
    room: string;
    time: string;
    user: string | null;
    conversation_id: string | null;
    task_id?: string;
    live_agent?: string | null;
  };
  type AgentEvent = FeedEvent & { agent: string; text?: string; name?: string };

  type Document = { id: string; scope: string | null; title: string; bytes: number; listed: boolean; text?: string };
  type Passage = Source & { text: string; score: number };
  type Spending = Usage & { day: string; agent: string; model: string; calls: number; cost: number | null };
  type Meter = {
    budget: string;
    of: "key" | "place";
    tokens: number;
    per: "hour" | "day" | "month" | "total";
    spent: number;
    reserved: number;
    resets: string | null;
  };
  type Node = {
    name: string;
    role: string;
    up: boolean;
    drain: boolean;
    status: string;
    address: string | null;
    rooms: number;
    lag: number | null;
    release: string;
  };
  type Cluster = { leader: string | null; nodes: Node[] };
}
