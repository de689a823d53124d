// Light and dark. The page follows the system unless the person has chosen.

import { emit } from "./bus.js";
import { device } from "./store.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export const theme = () => root.dataset.theme ?? "system";
export const isDark = () => theme() === "dark" || (theme() === "system" && system.matches);

/** @param {string} choice `system`, `light` or `dark` */
export function setTheme(choice) {
  device.set("theme", choice);
  root.dataset.theme = choice;
  emit("theme");
}

root.dataset.theme = device.get("theme") ?? "system";
system.addEventListener("change", () => emit("theme"));
