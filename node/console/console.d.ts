// Types that the console's own modules share.

interface JSON {
  /** Browsers from before 2025 may lack it. */
  rawJSON?(text: string): unknown;
}

type Child = Node | string | number | false | null | undefined | Child[];

/** Listeners by `onNAME`, styles under `css`, and attributes by their names. */
type Props = { [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => unknown } & {
  css?: Record<string, string | number>;
} & Record<string, unknown>;

/** An element that stays in place while its data changes. */
type Part<T> = { element: Element; update?: (item: T) => void };

/** The address `#/VIEW/REST?QUERY`. */
type Address = { view: string; rest: string; query: URLSearchParams };

/** A view on the screen. `go` is told of its first address, and of each later one within the view. */
type Mounted = { element: HTMLElement; go?: (address: Address) => void };

/** A module, as `modules/index.js` lists it. */
type Module = {
  /** As in a room's `modules`. */
  name: string;
  title: () => string;
  /** The types of event that it wants on the topic `module`. */
  events: string[];
  /** Its signal ends when the room is left, or the module is switched off. */
  panel: (room: Api.Room, signal: AbortSignal) => Part<Api.Room>;
};

/** What each topic of the bus carries. */
type Topics = {
  /** An event of a task or a conversation. */
  event: Api.FeedEvent;
  /** A live agent has said or emitted something. There may be thousands a second. */
  deed: Api.AgentEvent;
  /** An event of a type that a module has asked for. */
  module: Api.FeedEvent;
  /** The rooms' counts have changed. */
  activity: undefined;
  /** Open work may have moved on in a way that the feed does not report. */
  pulse: undefined;
  /** Every two seconds, while the page is visible. */
  tick: undefined;
  /** Events may have been missed, so everything on the screen should be read again. */
  resync: undefined;
  /** The network's communities and rooms have been loaded, or could not be. */
  places: undefined;
  /** This page has changed a task. */
  task: Api.Task;
  connection: "live" | "offline" | "electing" | "limited";
  unauthorized: undefined;
  /** The chosen network is gone, or the first has come. */
  networks: undefined;
  theme: undefined;
  /** The key, the network or the language has changed, so the whole page is built again. */
  rebuild: undefined;
};
