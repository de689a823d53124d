// Who is signed in, what they may do, and which network they are looking at.

import { get, list, useKey } from "./api.js";
import { emit } from "./bus.js";
import { device, storageName, tab } from "./store.js";

/** @type {Api.Role[]} */
const ROLES = ["guest", "member", "admin", "operator"];

export const session = {
  /** @type {Api.Me | null} */
  me: null,
  /** @type {string[]} */
  networks: [],
  network: "",
  /** @type {Api.Settings} */
  settings: { release: "", map_tiles: null, map_attribution: null },
};

/** The key that this tab runs on. Another tab may have stored a newer one since. */
let ownKey = "";

export const storedKey = () => tab.get("key") ?? device.get("key");

/** @param {string} key @param {boolean} lasting whether it outlives the tab */
export function storeKey(key, lasting) {
  (lasting ? device : tab).set("key", key);
  if (lasting) tab.set("key", null);
}

/** Learns what a key may do, and throws if the node refuses it. @param {string} key */
export async function openSession(key) {
  session.me = null;
  ownKey = key;
  useKey(key);
  /** @type {[Api.Me, Api.Settings, unknown]} */
  const [me, settings] = await Promise.all([get("v1/me"), get("console/settings.json"), loadNetworks()]);
  Object.assign(session, { me, settings });
}

/** Forgets the key. It is not revoked, since that would stop its tasks. */
export function closeSession() {
  if (device.get("key") === ownKey) device.set("key", null);
  ownKey = "";
  tab.set("key", null);
  tab.set("chat", null);
  useKey("");
  session.me = null;
}

/** @returns {Promise<boolean>} whether the networks in reach have changed */
export async function loadNetworks() {
  /** @type {Api.Page<{id: string}>} */
  const page = await list("v1/networks", {}, 1000);
  const [before, ids] = [session.networks.join(), page.items.map((it) => it.id)];
  session.networks = ids;
  session.network = [session.network, device.get("network")].find((id) => id && ids.includes(id)) ?? ids[0] ?? "";
  return before !== ids.join();
}

/** @param {string} id */
export function chooseNetwork(id) {
  session.network = id;
  device.set("network", id);
  emit("rebuild");
}

/** The API path of the chosen network, or of something under it. */
export const networkPath = (rest = "") => `v1/networks/${encodeURIComponent(session.network)}${rest && `/${rest}`}`;

/** @param {Api.Role} role */
export const isAtLeast = (role) => !!session.me && ROLES.indexOf(session.me.role) >= ROLES.indexOf(role);

/** Whether `path` is `scope` or lies under it. @param {string} path @param {string} scope */
export const isWithin = (path, scope) => !scope || `${path}/`.startsWith(`${scope}/`);

/** @param {string} path */
export const administers = (path) => isAtLeast("admin") && isWithin(path, session.me?.scope ?? "");

export const sessionName = () => `${session.me?.id}/${session.network}`;

/** @type {Map<string, unknown>[]} */
const memories = [];

/**
 * State that outlives a view, such as a draft. Each key has its own in each network.
 * @template T
 * @param {() => T} make
 * @returns {(() => T) & {all: () => T[]}}
 */
export function remembered(make) {
  /** @type {Map<string, T>} */
  const values = new Map();
  memories.push(values);
  const current = () => {
    const value = values.get(sessionName()) ?? make();
    values.set(sessionName(), value);
    return value;
  };
  return Object.assign(current, { all: () => [...values.values()] });
}

function leave() {
  closeSession();
  for (const values of memories) values.clear();
  emit("rebuild");
}

export function signOut() {
  // Other tabs hear of this, though they may hold the key in their own storage.
  device.set("signedOut", session.me?.id ?? null);
  device.set("signedOut", null);
  leave();
}

/** Signs out when another tab does so with the same key, or forgets the key that this one lives on. */
export function followOtherTabs() {
  addEventListener("storage", ({ key, newValue }) => {
    if (session.me && (!storedKey() || (key === storageName("signedOut") && newValue === session.me.id))) leave();
  });
}
