// The guest that runs the scripts of the program tool. The host resets it after
// every call, so no script sees anything of another.

/// <reference path="../../../guests/sdk/js/bridle.d.ts" />

/** @typedef {{ content: string, is_error: boolean }} Result */
/** @typedef {{ tool(name: string, args?: object): Promise<Result> }} Context */

// The sandbox's own clock stands in 1970, so the time comes from the host. A
// script's requests are limited, so one answer serves for a hundred readings.
const hostClock = { time: 0, readings: 0 };

function hostTime() {
  if (hostClock.readings % 100 === 0) hostClock.time = bridle.call("clock").unix_ms;
  hostClock.readings += 1;
  return hostClock.time;
}

const StoppedDate = Date;

/** @param {unknown[]} args */
function RunningDate(...args) {
  if (!new.target) return new StoppedDate(hostTime()).toString();
  return Reflect.construct(StoppedDate, args.length > 0 ? args : [hostTime()], new.target);
}

Object.assign(RunningDate, { prototype: Date.prototype, now: hostTime, parse: Date.parse, UTC: Date.UTC });
Object.defineProperty(RunningDate, "name", { value: "Date" });
Date.prototype.constructor = RunningDate;
Object.assign(globalThis, { Date: RunningDate });

/**
 * Returns a generator (xorshift128) to replace the sandbox's, which gives the
 * same numbers in every call.
 * @param {number[]} seed four integers of 32 bits
 */
function randomFrom([x, y, z, w]) {
  const bits = () => {
    const t = x ^ (x << 11);
    x = y;
    y = z;
    z = w;
    w = w ^ (w >>> 19) ^ t ^ (t >>> 8);
    return w >>> 0;
  };
  return () => ((bits() >>> 11) * 2 ** 32 + bits()) / 2 ** 53;
}

/** @type {Context} */
const scriptContext = {
  // It is not async, because in goja that costs more than the promise.
  tool(name, args = {}) {
    if (typeof name !== "string") throw new TypeError('call a tool as ctx.tool("name", {…})');
    hostClock.readings = 0; // the call takes time
    try {
      const result = bridle.call("tool", { name, args });
      return Promise.resolve({ content: result.content, is_error: Boolean(result.is_error) });
    } catch (refusal) {
      return Promise.resolve({ content: /** @type {Error} */ (refusal).message, is_error: true });
    }
  },
};

const howToStart = "The script must define async function run(ctx, inputs).";

/**
 * Takes the export from run, since models often write a module. A script that
 * parses is left alone: there the word is in a string.
 * @param {string} source
 */
function withoutExport(source) {
  if (!source.includes("export ")) return source;
  try {
    new Function(source);
    return source;
  } catch {
    return source.replace(/^([ \t]*)export (?:default )?(?=(?:async function|function|const) run\b)/m, "$1");
  }
}

/**
 * @param {string} source
 * @returns {((ctx: Context, inputs: unknown) => unknown) | undefined}
 */
function evaluate(source) {
  // oxlint-disable-next-line no-eval -- the whole engine is the sandbox
  return eval(source + "\n;typeof run === 'function' ? run : undefined");
}

/**
 * Gives JSON a form for the values that it would show as {}.
 * @param {string} _key
 * @param {unknown} value
 */
function plain(_key, value) {
  if (typeof value !== "object") return value;
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Promise) throw new TypeError("the result holds a promise; await it");
  return value instanceof Error ? String(value) : value;
}

/** @param {unknown} value */
function show(value) {
  return typeof value === "string" ? value : JSON.stringify(value, plain);
}

/** @param {unknown} thrown */
function failure(thrown) {
  if (!(thrown instanceof Error)) return `The script failed: ${show(thrown)}`;
  const line = /<eval>:(\d+)/.exec(thrown.stack ?? "");
  const what = String(thrown).replace(/^(SyntaxError: )+/, "$1").replace(/ at <eval>:\d+:\d+/, "");
  return `The script failed${line ? ` at line ${line[1]}` : ""}: ${what}`;
}

const tools = {
  program: {
    /**
     * @param {{ source: string, inputs?: unknown, seed: number[] }} args
     * @returns {Promise<Result>}
     */
    async run({ source, inputs, seed }) {
      Math.random = randomFrom(seed);
      let main;
      try {
        main = evaluate(withoutExport(source));
        if (!main) return { content: howToStart, is_error: true };
        const value = await main(scriptContext, inputs ?? {});
        return { content: show(value) ?? "(run returned nothing; you see only what it returns, not its log)", is_error: false };
      } catch (thrown) {
        return { content: main ? failure(thrown) : `${failure(thrown)}\n${howToStart}`, is_error: true };
      }
    },
  },
};
