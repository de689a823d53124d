// Dresses the page in a brand's two colours, and derives the rest so that text is readable on any pair.

/** Red, green and blue, from 0 to 255. @typedef {number[]} Colour */

const [BLACK, WHITE] = [
  [0, 0, 0],
  [255, 255, 255],
];
/** WCAG's least contrast for text. */
const READABLE = 4.5;
const PLAIN = { primary: "#0b6b7a", light: "#f4f6f7", dark: "#0c141a" };
const TONES = { red: "#d0343d", amber: "#b36b00", green: "#1f8a50" };

/** @param {string} hex as #rrggbb */
const parse = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

/** @param {Colour} from @param {Colour} to @param {number} share */
const mix = (from, to, share) => from.map((it, at) => Math.round(it + (to[at] - it) * share));

/** @param {Colour} colour */
function luminance(colour) {
  const [r, g, b] = colour
    .map((it) => it / 255)
    .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

/** @param {Colour} one @param {Colour} other */
function contrast(one, other) {
  const ratio = (luminance(one) + 0.05) / (luminance(other) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

/** One of the two is readable on any colour. @param {Colour} ground */
const inkOn = (ground) => (contrast(BLACK, ground) > contrast(WHITE, ground) ? BLACK : WHITE);

/** The colour, darkened or lightened no more than it must be. @param {Colour} colour @param {Colour[]} grounds */
function readable(colour, grounds, least = READABLE) {
  const ink = inkOn(grounds[0]);
  const steps = Array.from({ length: 20 }, (_, step) => mix(colour, ink, step / 20));
  return steps.find((it) => grounds.every((ground) => contrast(it, ground) >= least)) ?? ink;
}

/** @param {Api.Brand} brand @param {boolean} prefersDark decides only if the brand has no background */
function palette(brand, prefersDark) {
  const primary = parse(brand.primary ?? PLAIN.primary);
  const page = parse(brand.background ?? (prefersDark ? PLAIN.dark : PLAIN.light));
  const ink = inkOn(page);
  // A dark page's surfaces are lighter than it only while white text stays clear on them.
  const lighter = mix(page, WHITE, ink === BLACK ? 0.8 : 0.07);
  const surface = contrast(ink, lighter) >= 7 ? lighter : mix(page, BLACK, 0.25);
  const grounds = [page, surface];
  const accent = readable(primary, grounds);
  return {
    ...Object.fromEntries(Object.entries(TONES).map(([name, it]) => [name, readable(parse(it), grounds)])),
    page,
    surface,
    raised: surface,
    line: mix(page, ink, 0.12),
    edge: mix(page, ink, 0.28),
    ink: readable(page, grounds, 14),
    muted: readable(page, grounds, 5.5),
    accent,
    "on-accent": inkOn(accent),
    primary,
    "on-primary": inkOn(primary),
  };
}

/** @param {Api.Brand} brand @param {AbortSignal} signal */
export function wearColours(brand, signal) {
  const [root, system] = [document.documentElement, matchMedia("(prefers-color-scheme: dark)")];
  function paint() {
    const colours = palette(brand, system.matches);
    root.dataset.theme = inkOn(colours.page) === BLACK ? "light" : "dark";
    for (const [name, it] of Object.entries(colours)) root.style.setProperty(`--${name}`, `rgb(${it.join(" ")})`);
  }
  system.addEventListener("change", paint, { signal });
  paint();
}
