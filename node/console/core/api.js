// Calls the HTTP API. A request that meets a 503 or a broken connection is sent again, under one Idempotency-Key.

import { emit } from "./bus.js";
import { parseReply } from "./json.js";
import { pause } from "./pace.js";

/** The node's root, under whatever prefix a proxy gives it. */
export const ROOT = new URL("../../", import.meta.url);
const TRIES = 4;
/** A page may be short, or even empty, and still have a next one. This many are read to fill one. */
const PAGES_TO_FILL = 10;

/** A refusal from the node or, with status 0, from the console itself. */
export class Problem extends Error {
  /** @param {{status?: number, code?: string, detail?: string}} body */
  constructor({ status = 0, code = "internal", detail = "" }) {
    super(detail);
    this.status = status;
    this.code = code;
  }

  /** Whether the same request may work in a moment. */
  get isPassing() {
    return this.code === "unreachable" || this.status === 503;
  }
}

/** @param {unknown} error @param {...string} codes */
export const hasCode = (error, ...codes) => error instanceof Problem && codes.includes(error.code);

let key = "";
/** @param {string} secret */
export function useKey(secret) {
  key = secret;
}

/** An Idempotency-Key. Pages on plain HTTP have no `crypto.randomUUID`. */
export function newOnce() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (it) => it.toString(16).padStart(2, "0")).join("");
}

/** Encodes a place's path for a URL. @param {string} path */
export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */
/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {unknown} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {string} [once] the Idempotency-Key, if the caller may repeat the request itself
 * @property {number} [tries]
 */

/** @param {string} method @param {string} path @param {Options} [options] @returns {Promise<Response>} */
export async function send(method, path, { query = {}, body, headers, signal, once, tries = TRIES } = {}) {
  const [url, sentKey] = [new URL(path, ROOT), key];
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== null && value !== "") url.searchParams.set(name, String(value));
  }
  const all = new Headers(headers);
  if (sentKey) all.set("Authorization", `Bearer ${sentKey}`);
  if (body !== undefined) all.set("Content-Type", "application/json");
  if (method === "POST") all.set("Idempotency-Key", once ?? newOnce());
  /** @type {RequestInit} */
  const request = { method, headers: all, body: JSON.stringify(body), signal, cache: "no-store" };
  for (let tried = 1; ; tried++) {
    const response = await fetch(url, request).catch(() => null);
    signal?.throwIfAborted();
    if (response?.ok) return response;
    const problem = response ? await problemOf(response) : new Problem({ code: "unreachable" });
    if (problem.code === "unauthorized" && sentKey && sentKey === key) emit("unauthorized");
    if (!problem.isPassing || tried >= tries) throw problem;
    const asked = Number(response?.headers.get("Retry-After")) * 1000;
    await pause(Math.min(asked || 250 * 2 ** tried, 5000), signal);
  }
}

/** @param {Response} response */
async function problemOf(response) {
  const { status } = response;
  const body = await response.json().catch(() => null);
  if (typeof body?.code === "string") return new Problem({ ...body, status });
  // A proxy answers in its own words when the node behind it is gone.
  return new Problem({ status, code: status >= 502 ? "unreachable" : "internal", detail: `HTTP ${status}` });
}

/** @template T @param {string} method @param {string} path @param {Options} [options] @returns {Promise<T>} */
export async function call(method, path, options) {
  const response = await send(method, path, options);
  const text = await response.text().catch(() => null);
  options?.signal?.throwIfAborted();
  if (text === null) throw new Problem({ code: "unreachable" });
  return parseReply(text || "null");
}

/** @template T @param {string} path @param {Query} [query] @param {AbortSignal} [signal] @returns {Promise<T>} */
export const get = (path, query, signal) => call("GET", path, { query, signal });

/** @template T @param {string} path @param {unknown} body @param {string} [once] @returns {Promise<T>} */
export const post = (path, body, once) => call("POST", path, { body, once });

/**
 * Up to `limit` items of a list, from `query.cursor` on.
 * @template T
 * @param {string} path
 * @param {Query} query
 * @param {number} limit
 * @param {AbortSignal} [signal]
 * @returns {Promise<Api.Page<T>>}
 */
export async function list(path, query, limit, signal) {
  /** @type {Api.Page<T>} */
  const all = { items: [], next: null };
  for (let read = 0; read < PAGES_TO_FILL && all.items.length < limit && (!read || all.next); read++) {
    const more = { cursor: all.next ?? query.cursor, limit: Math.min(limit - all.items.length, 1000) };
    /** @type {Api.Page<T>} */
    const page = await get(path, { ...query, ...more }, signal);
    all.items.push(...page.items);
    all.next = page.next;
  }
  return all;
}
