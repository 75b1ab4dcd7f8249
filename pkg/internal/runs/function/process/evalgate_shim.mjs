// @ts-check
// Calls a user's functions for evalgate. The messages are described in process.go.
import { connect } from "node:net";
import process from "node:process";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setInterval } from "node:timers";
import { pathToFileURL, URL } from "node:url";
import { inspect } from "node:util";
import { isMainThread, Worker, workerData } from "node:worker_threads";

/** @typedef {{do: "load" | "call" | "where" | "quit", file: string, name: string, argument: unknown}} Request */
/** @typedef {Record<string, unknown> & {default?: Record<string, unknown>}} Module */

/**
 * Reports an object whose JSON would not show what it holds: an error, a stream, or one with only hidden fields, as a Response is.
 * @param {object} value
 * @returns {boolean}
 */
function hidesItsContent(value) {
  if (value instanceof Error || Symbol.asyncIterator in value) return true;
  const prototype = Reflect.getPrototypeOf(value);
  const isLiteral = prototype === null || (Reflect.getPrototypeOf(prototype) === null && !(Symbol.iterator in value));
  return !isLiteral && !Array.isArray(value) && Object.keys(value).length === 0;
}

/**
 * Refuses or converts what JSON.stringify would silently write as null, {} or a list of bytes.
 * @this {Record<string, unknown>}
 * @param {string} key
 * @param {unknown} value
 * @returns {unknown}
 */
function plain(key, value) {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`the result holds ${String(value)}, which is not JSON`);
  }
  if (value instanceof Promise || typeof value === "function") {
    throw new TypeError("the result holds a promise or a function, which is not JSON");
  }
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  // A Buffer has been through its toJSON by now, so it is known only in its parent.
  if (this[key] instanceof Uint8Array) throw new TypeError("the result holds bytes, which are not JSON; decode them");
  if (typeof value === "object" && value !== null && hidesItsContent(value)) {
    throw new TypeError(`the result holds ${inspect(value, { depth: -1 }).split("\n", 1).join()}, which is not JSON; read it into text or plain objects`);
  }
  return value;
}

/**
 * @param {Request} request
 * @returns {Promise<string>}
 */
async function answer(request) {
  try {
    /** @type {unknown} */
    const loaded = await import(pathToFileURL(request.file).href);
    const module = /** @type {Module} */ (loaded);
    const found = module[request.name] ?? module.default?.[request.name]; // CommonJS's exports are the default
    if (typeof found !== "function") return JSON.stringify({ missing: true });
    const call = /** @type {(argument: unknown) => unknown} */ (found);
    const result = request.do === "call" ? await call(request.argument) : null;
    return JSON.stringify({ result: result ?? null }, plain);
  } catch (error) {
    if (!(error instanceof Error)) return JSON.stringify({ error: inspect(error) });
    const plumbing = (/** @type {string} */ line) => line.includes(import.meta.url) || line.includes("node:internal");
    const frames = (error.stack ?? "").split("\n").filter((line) => /^\s+at /.test(line) && !plumbing(line));
    return JSON.stringify({ error: String(error), traceback: frames.join("\n") });
  }
}

/** Ends this process and all that it started. On Windows, evalgate's job object does. */
function endAll() {
  process.kill(process.platform === "win32" ? process.pid : 0, "SIGKILL");
}

async function serve() {
  const [port, token] = (await text(process.stdin)).trim().split(" ");
  const connection = connect({ host: "127.0.0.1", port: Number(port), noDelay: true });
  connection.on("close", endAll).on("error", endAll);
  connection.write(`${token ?? ""}\n`);
  createInterface({ input: connection }).on("line", (line) => {
    /** @type {unknown} */
    const parsed = JSON.parse(line);
    const request = /** @type {Request} */ (parsed);
    if (request.do === "quit") process.exit(0);
    // A promise that is pending has no stack to show.
    const reply = request.do === "where" ? Promise.resolve("{}") : answer(request);
    void reply.then((json) => connection.write(`${json}\n`));
  });
}

if (isMainThread) {
  new Worker(new URL(import.meta.url), { workerData: process.ppid }).unref();
  await serve();
} else {
  // A function that never yields keeps the main thread from seeing that evalgate was killed.
  // That may have happened before this thread began, so the parent's id comes from the main thread.
  setInterval(() => {
    if (process.ppid !== workerData) endAll();
  }, 500);
}
