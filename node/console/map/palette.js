// The map's colours. A canvas cannot read the style sheets' own, so they stand here for both themes.

import { isDark } from "../core/theme.js";

const LIGHT = {
  ground: "#edf2f4",
  grid: "#e0e8eb",
  ink: "#15232d",
  soft: "#44565f",
  halo: "#ffffff",
  accent: "#0b6b7a",
  waiting: "#f4b23e",
  onWaiting: "#382400",
  wrong: "#c22f36",
  idle: "#a3b3bb",
  figures: { tracked: "#1f3a8a", spawned: "#1a7041", agent: "#a3268f" },
  hues: ["#2a9aa8", "#5b7fe0", "#55a863", "#a770d0", "#dd7490", "#c2983a", "#d9805a", "#6f93a8"],
  ramps: {
    load: ["#8fbdf0", "#5c97e6", "#316dd0", "#1a459c"],
    waiting: ["#f7cd72", "#f2a63a", "#e07820", "#b54a14"],
  },
};

/** @type {typeof LIGHT} */
const DARK = {
  ground: "#0c141a",
  grid: "#152028",
  ink: "#e8eff2",
  soft: "#b4c3ca",
  halo: "#0c141a",
  accent: "#5fcbd9",
  waiting: "#f4b23e",
  onWaiting: "#382400",
  wrong: "#ff8185",
  idle: "#4d616c",
  figures: { tracked: "#c4d7ff", spawned: "#6bcf94", agent: "#f59ae4" },
  hues: ["#3fb5c4", "#7597f2", "#68bf77", "#b98ae0", "#e88aa3", "#d1ab52", "#e6946f", "#86a9bd"],
  ramps: {
    load: ["#27508f", "#3570c4", "#5596ee", "#93c2ff"],
    waiting: ["#7d5a1c", "#b07a1e", "#e39d2b", "#ffcb66"],
  },
};

export const palette = () => (isDark() ? DARK : LIGHT);

/** @param {number} weight @param {number} size */
export const font = (weight, size) => `${weight} ${size}px Inter, system-ui, sans-serif`;

/**
 * A disc with a rim.
 * @param {CanvasRenderingContext2D} ctx
 * @param {import("./camera.js").Point} pixel
 * @param {number} radius
 * @param {string} fill
 * @param {string} rim
 */
export function disc(ctx, [x, y], radius, fill, rim) {
  ctx.beginPath();
  ctx.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(ctx, { fillStyle: fill, strokeStyle: rim, lineWidth: 2 });
  ctx.fill();
  ctx.stroke();
}

/**
 * Fills the context's path faintly, and draws its edge.
 * @param {CanvasRenderingContext2D} ctx
 * @param {string} colour
 * @param {number} opacity of the fill
 * @param {number} lineWidth
 */
export function outline(ctx, colour, opacity, lineWidth) {
  Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, lineWidth, lineJoin: "round", globalAlpha: opacity });
  if (opacity) ctx.fill("evenodd");
  ctx.globalAlpha = 1;
  ctx.stroke();
}
