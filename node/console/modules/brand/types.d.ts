declare namespace Api {
  type Brand = {
    name: string;
    greeting: string | null;
    logo: boolean;
    primary: string | null;
    background: string | null;
    host: string | null;
  };
  type Branch = { path: string; name: string; distance_m: number | null; open: boolean | null };
  type NamedRoute = Route & Record<"community" | "room", { id: string; name: string }>;
}

/** What the public chat page gives an extra. */
type Visit = {
  network: string;
  /** The visitor's room, its modules, and the location that they have shared. */
  here: () => { room: string; modules: string[]; position?: Api.Position };
  nameOf: (room: string) => Promise<string>;
  /** The number on its button, and whether it has something to show even where its module is off. */
  report: (state: { count: number; hasRecords: boolean }) => void;
  /** An error in words for the public. */
  trouble: (error: unknown, retry?: () => unknown) => HTMLElement;
};

/** What a module adds to the public chat page: a button that opens a drawer. */
type Extra = Omit<Module, "panel"> & {
  icon: import("../../ui/icons.js").IconName;
  make: (visit: Visit, signal: AbortSignal) => { element: HTMLElement; opened: () => void };
};
