// What a browser remembers of a visit to one network, apart from the console's key.
//
// A frame may be refused storage. The visit then lasts as long as the page.

import { session } from "../../../core/session.js";
import { device, tab } from "../../../core/store.js";

/** @typedef {{key?: string, place?: import("../../../chat/transcript.js").Where, conversation?: string}} Memory */

const name = () => `visit.${session.network}`;
/** @type {Memory} */
let latest = {};

/** @returns {Memory} */
export function recall() {
  try {
    return JSON.parse(device.get(name()) ?? tab.get(name()) ?? "null") ?? latest;
  } catch {
    return latest;
  }
}

/** @param {Memory} change */
export function remember(change) {
  latest = { ...recall(), ...change };
  for (const store of [device, tab]) store.set(name(), JSON.stringify(latest));
}
