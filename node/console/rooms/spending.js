// What a room has spent, day by day, and the budgets that hold it.

import { agentName } from "../chat/line.js";
import { list } from "../core/api.js";
import { on } from "../core/bus.js";
import { h, show } from "../core/dom.js";
import { compact, dateTime, number, tokensOf } from "../core/format.js";
import { locale, t } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { nameOf } from "../core/places.js";
import { networkPath, session } from "../core/session.js";
import { failure, loading } from "../ui/states.js";

const DAYS = 30;
const ROWS_MAX = 10_000;
const NEARLY_SPENT = 0.8;

/**
 * A panel of one list, which is read again when the room has done something.
 * @template T
 * @param {string} route
 * @param {() => import("../core/api.js").Query} query
 * @param {(items: T[]) => Child} render
 * @param {AbortSignal} signal
 */
function listPanel(route, query, render, signal) {
  const element = h("div", "stack", loading(2));
  const load = async () => {
    /** @type {Api.Page<T>} */
    const { items } = await list(networkPath(route), query(), ROWS_MAX, signal);
    show(element, [items, nameOf(session.network)], () => render(items));
  };
  const refresh = refresher(load, (error) => show(element, String(error), () => failure(error, refresh)), signal, 3000);
  on(["event", "resync", "places"], refresh, signal);
  return { element };
}

/** The last days by the room's own calendar, as YYYY-MM-DD. @param {string} timeZone */
function lastDays(timeZone) {
  const today = Date.parse(new Date().toLocaleDateString("sv", { timeZone }));
  return Array.from({ length: DAYS }, (_, at) =>
    new Date(today - (DAYS - 1 - at) * 86_400_000).toISOString().slice(0, 10),
  );
}

/** @param {Api.Spending[]} rows */
function total(rows) {
  const sum = (/** @type {(row: Api.Spending) => number} */ of) => rows.reduce((all, row) => all + of(row), 0);
  const cost = rows.some((it) => it.cost !== null) ? sum((it) => it.cost ?? 0) : null;
  const money = cost?.toLocaleString(locale(), { minimumFractionDigits: 2, maximumFractionDigits: cost < 1 ? 4 : 2 });
  return { tokens: sum(tokensOf), calls: sum((it) => it.calls), money };
}

/** @param {Api.Spending[]} rows @param {string[]} days */
function chart(rows, days) {
  const label = (/** @type {string} */ day) =>
    new Date(day).toLocaleDateString(locale(), { month: "short", day: "numeric", timeZone: "UTC" });
  const sums = days.map((day) => total(rows.filter((it) => it.day === day)).tokens);
  const most = Math.max(...sums, 1);
  const bars = sums.map((tokens, at) => {
    const words = `${label(days[at])}: ${t("card.tokensOf", { tokens })}`;
    const height = tokens ? `max(3px, ${(tokens / most) * 100}%)` : 0;
    return h(
      "div",
      { title: words, role: "img", "aria-label": words, "aria-hidden": !tokens },
      h("i", { css: { height } }),
    );
  });
  const axis = [0, DAYS / 2, DAYS - 1].map((at) => h("small", "", label(days[at])));
  return h("figure", "chart", h("small", "", compact(most)), h("div", "bars", bars), h("div", "row between", axis));
}

/** @param {Api.Spending[]} rows @param {string[]} days */
function usage(rows, days) {
  if (!rows.length) return h("p", "vacant", t("usage.none", { days: DAYS }));
  const { tokens, calls, money } = total(rows);
  const figure = (/** @type {string} */ value, /** @type {string} */ name) =>
    h("div", "", h("strong", "", value), h("small", "", name));
  const agents = [...new Set(rows.map((it) => it.agent))].map((agent) => {
    const own = total(rows.filter((it) => it.agent === agent));
    return h(
      "tr",
      "",
      h("th", { scope: "row" }, agentName(agent)),
      h("td", "", number(own.calls)),
      h("td", "", number(own.tokens)),
    );
  });
  const head = h(
    "tr",
    "",
    ...[t("chat.agent"), t("usage.calls"), t("card.tokens")].map((it) => h("th", { scope: "col" }, it)),
  );
  return [
    h(
      "div",
      "figures",
      figure(compact(tokens), t("usage.tokens", { days: DAYS })),
      figure(compact(calls), t("usage.calls")),
      money && figure(money, t("usage.cost")),
    ),
    chart(rows, days),
    h("table", "numbers", h("thead", "", head), h("tbody", "", agents)),
  ];
}

/** @param {Api.Room} room @param {AbortSignal} signal */
export function usagePanel({ path, timezone }, signal) {
  const query = () => ({ room: path, from: lastDays(timezone)[0] });
  return listPanel("usage", query, (/** @type {Api.Spending[]} */ rows) => usage(rows, lastDays(timezone)), signal);
}

/** @param {Api.Meter} meter */
function meterRow({ budget, of, tokens, per, spent, reserved, resets }) {
  const name = of === "place" ? nameOf(budget) : t(budget === session.me?.id ? "budget.yourKey" : "budget.makersKey");
  const share = Math.min((spent + reserved) / tokens, 1);
  const props = {
    class: `meter ${share >= 1 ? "failed" : share >= NEARLY_SPENT ? "waiting" : "accent"}`,
    role: "meter",
  };
  const notes = [
    t("budget.spent", { spent }),
    reserved && t("budget.reserved", { reserved }),
    resets && t("wait.resets", { time: dateTime(resets) }),
  ];
  return h(
    "div",
    "budget",
    h("div", "row between", h("strong", "cut", name), h("small", "", t(`budget.${per}`, { tokens }))),
    h(
      "div",
      { ...props, "aria-label": name, "aria-valuenow": Math.round(share * 100) },
      h("i", { css: { width: `${share * 100}%` } }),
    ),
    h("small", "", notes.filter(Boolean).join(" · ")),
  );
}

/** @param {Api.Room} room @param {AbortSignal} signal */
export function budgetsPanel({ path }, signal) {
  /** @param {Api.Meter[]} meters */
  const render = (meters) => (meters.length ? meters.map(meterRow) : h("p", "vacant", t("budget.none")));
  return listPanel("budgets", () => ({ room: path }), render, signal);
}
