// What the map's colours and distances mean: the choice of colouring with its key, and the scale bar.

import { on } from "../core/bus.js";
import { h, show } from "../core/dom.js";
import { compact, number } from "../core/format.js";
import { t } from "../core/i18n.js";
import { device } from "../core/store.js";
import { segmented } from "../ui/parts.js";
import { atlas } from "./atlas.js";
import { palette } from "./palette.js";

/** @type {Record<"load" | "waiting", (counts: Api.Counts) => number>} */
const MEASURES = { load: (it) => it.running + it.queued, waiting: (it) => it.waiting + it.with_staff };
const SCALE_BAR_PX = 96;

/** @param {(heat: import("./scene.js").Heat | null) => void} changed @param {AbortSignal} signal */
export function colouring(changed, signal) {
  const key = h("div", "map-key");
  let mode = device.get("colouring") ?? "areas";

  function update() {
    const ramp = mode === "load" || mode === "waiting" ? mode : null;
    if (!ramp) {
      show(key, null, () => null);
      return changed(null);
    }
    const [sums, colours] = [atlas().tally(MEASURES[ramp]), palette().ramps[ramp]];
    const most = [...sums.values()].reduce((a, b) => Math.max(a, b), colours.length);
    // The steps grow by a factor, so that one very busy room does not flatten all the rest.
    const tops = colours.map((_, at) => Math.max(at + 1, Math.round(most ** ((at + 1) / colours.length) - 0.49)));
    changed({ ramp, steps: new Map([...sums].map(([region, sum]) => [region, tops.findIndex((top) => sum <= top)])) });
    const swatch = (/** @type {string} */ background, /** @type {number} */ top) =>
      h("span", "", h("i", { css: { background } }), compact(top));
    show(key, [ramp, tops, colours], () => [
      h("p", "", t(`map.key.${ramp}`)),
      h("div", "", swatch(`${palette().idle}55`, 0), ...colours.map((colour, at) => swatch(colour, tops[at]))),
    ]);
  }

  const modes = /** @type {const} */ (["areas", "load", "waiting"]).map(
    (it) => /** @type {[string, string]} */ ([it, t(`map.by.${it}`)]),
  );
  const choice = segmented(t("map.colourBy"), modes, mode, (it) => {
    mode = it;
    device.set("colouring", it);
    update();
  });
  on(["activity", "places", "theme"], () => mode !== "areas" && update(), signal);
  update();
  return h("div", "map-legend floating", key, choice);
}

export function scaleBar() {
  const element = h("div", { class: "scale-bar", "aria-hidden": true });
  /** @param {import("./camera.js").View} view */
  function update({ metresPerPixel }) {
    const most = metresPerPixel * SCALE_BAR_PX;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * ([5, 2].find((it) => it * power <= most) ?? 1);
    element.style.width = `${Math.round(metres / metresPerPixel)}px`;
    show(element, metres, () => (metres < 1000 ? `${number(metres)} m` : `${number(metres / 1000)} km`));
  }
  return { element, update };
}
