// Every page of the console, in the order of the navigation. A new page needs only an entry here.

import { boardView } from "./board/view.js";
import { clusterView } from "./cluster/view.js";
import { inboxView } from "./inbox/view.js";
import { mapView } from "./map/view.js";
import { roomsView } from "./rooms/view.js";

/**
 * @typedef {object} View
 * @property {string} id the first segment of its address
 * @property {import("./core/i18n.js").Key} title
 * @property {import("./ui/icons.js").IconName} icon
 * @property {Api.Role} role the least that may open it
 * @property {(signal: AbortSignal) => Mounted} mount the signal ends when the view is left
 * @property {(totals: Api.Counts) => number} [count] how much waits there
 * @property {boolean} [takesPath] whether the rest of its address is a place's path, which then picks the network
 * @property {boolean} [withoutNetwork] whether it has something to show before there is one
 */

/** @type {View[]} */
export const VIEWS = [
  { id: "map", title: "nav.map", icon: "map", role: "guest", mount: mapView, takesPath: true },
  { id: "board", title: "nav.board", icon: "board", role: "guest", mount: boardView, count: (it) => it.waiting },
  { id: "inbox", title: "nav.inbox", icon: "inbox", role: "member", mount: inboxView, count: (it) => it.with_staff },
  { id: "rooms", title: "nav.rooms", icon: "rooms", role: "member", mount: roomsView, takesPath: true },
  { id: "cluster", title: "nav.cluster", icon: "cluster", role: "operator", mount: clusterView, withoutNetwork: true },
];
