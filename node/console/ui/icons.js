// Line icons on a grid of 24. They are decoration: whatever holds one has its own label.

import { svg } from "../core/dom.js";

/** @param {number} x @param {number} y @param {number} r */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  map: "M3 6.5l6-2.5 6 2.5 6-2.5v13.5l-6 2.5-6-2.5-6 2.5zM9 4v13.5M15 6.5V20",
  inbox: "M3.5 13l3-8h11l3 8v6h-17zM3.5 13h5l1.5 2.5h4l1.5-2.5h5",
  board: "M4 4h4v15H4zM10.5 4h4v9h-4zM17 4h4v12h-4z",
  rooms: "M6 20V4h12v16M3 20h18M14.5 12v1",
  cluster: `${ring(12, 5.5, 2.5)}${ring(5, 18, 2.5)}${ring(19, 18, 2.5)}M10.7 7.8l-4.4 8M13.3 7.8l4.4 8M7.5 18h9`,
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  pin: `M12 21c-4.5-4.5-7-8-7-11a7 7 0 0 1 14 0c0 3-2.5 6.5-7 11z${ring(12, 10, 2.3)}`,
  locate: `${ring(12, 12, 6.5)}${ring(12, 12, 1.5)}M12 2.5v3M12 18.5v3M2.5 12h3M18.5 12h3`,
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7.5",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  up: "M6 14.5l6-6 6 6",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7.5 7.5h9v9h-9z",
  pen: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  shape: "M5 8l8-4 7 6-3 10-11-2z",
  undo: "M8 5L4 9l4 4M4 9h10a5.5 5.5 0 0 1 0 11h-4",
  upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M4 15v5h16v-5",
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M4 15v5h16v-5",
  file: "M6 3h8l4.5 4.5V21H6zM13.5 3v5h5M9 13h6M9 17h4",
  trash: "M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  chat: "M4 5h16v11h-9l-4.5 4v-4H4z",
  person: `${ring(12, 8, 3.7)}M4.5 20.5a7.5 6 0 0 1 15 0`,
  agent: "M12 3.5l2.2 6.3 6.3 2.2-6.3 2.2-2.2 6.3-2.2-6.3L3.5 12l6.3-2.2z",
  tool: "M8.5 7l-5 5 5 5M15.5 7l5 5-5 5",
  transfer: "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4",
  alert: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
  info: `${ring(12, 12, 9)}M12 11v5.5M12 7.7v.1`,
  lock: "M5.5 11h13v9h-13zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  clock: `${ring(12, 12, 8.5)}M12 7.5V12l3 2`,
  signal: `${ring(12, 12, 1.5)}M8 8a5.7 5.7 0 0 0 0 8M16 8a5.7 5.7 0 0 1 0 8M5 5a10 10 0 0 0 0 14M19 5a10 10 0 0 1 0 14`,
  calendar: "M4 6h16v14H4zM4 10.5h16M8.5 3.5V8M15.5 3.5V8",
  bell: "M6 17v-6a6 6 0 0 1 12 0v6l1.5 1h-15zM10 21h4",
  copy: "M9 9h11v11H9zM5.5 15H4V4h11v1.5",
  smile: `${ring(12, 12, 8.5)}M8.5 14a4 4 0 0 0 7 0M9.3 9.7v.1M14.7 9.7v.1`,
  star: "M12 4l2.5 5.3 5.7.7-4.2 4 1.1 5.7L12 16.9l-5.1 2.8L8 14l-4.2-4 5.7-.7z",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
}
