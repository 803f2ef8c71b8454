// Runs a Lambda handler, taking its calls from the socket given as standard input.
"use strict";

const fs = require("node:fs");
const { builtinModules, createRequire } = require("node:module");
const net = require("node:net");
const path = require("node:path");
const { Readable } = require("node:stream");
const { pathToFileURL } = require("node:url");

/** @typedef {(error?: unknown, result?: unknown) => void} Callback */
/** @typedef {(event: unknown, context: object, callback?: Callback) => unknown} Handler */
/**
 * @typedef {object} Call
 * @property {string} requestId
 * @property {number} deadlineMs
 * @property {string} arn
 * @property {string} traceId
 * @property {string | null} clientContext
 * @property {string} event
 */

// Taken now, in case the handler replaces it with a mock.
const { writeSync } = fs;

Object.assign(console, { fatal: console.error });

// From nodejs24.x on, Lambda has no callbacks, takes whatever a handler returns, and lets an
// uncaught error end the process.
const hasOldRules = !(Number(process.env.AWS_EXECUTION_ENV?.match(/nodejs(\d+)/)?.[1]) >= 24);

// Logs must be in the pipe before the result is sent, to be filed under the right call.
for (const stream of [process.stdout, process.stderr]) {
  Reflect.get(stream, "_handle")?.setBlocking(true);
}

// A frame is the lengths of a JSON head and of a body, four bytes each, and then those two.
const LENGTHS_BYTES = 8;

/**
 * The start of a frame that has not arrived whole. The server sends one call at a time.
 * @type {Buffer[]}
 */
let pieces = [];
let missingBytes = 0;
/** @type {(call: Call) => void} */
let onCall = () => {};

/**
 * @param {number} count
 * @returns {boolean}
 */
function receive(count) {
  let frame = readBuffer.subarray(0, count);
  if (pieces.length) {
    pieces.push(Buffer.from(frame));
    missingBytes -= count;
    if (missingBytes > 0) return true;
    frame = Buffer.concat(pieces);
  }
  const hasLengths = frame.length >= LENGTHS_BYTES;
  const bodyStart = LENGTHS_BYTES + (hasLengths ? frame.readUInt32BE(0) : 0);
  missingBytes = bodyStart + (hasLengths ? frame.readUInt32BE(4) : 0) - frame.length;
  pieces = missingBytes > 0 ? [Buffer.from(frame)] : [];
  if (missingBytes > 0) return true;
  const call = JSON.parse(frame.toString("utf8", LENGTHS_BYTES, bodyStart));
  call.event = frame.toString("utf8", bodyStart);
  onCall(call);
  return true;
}

const readBuffer = Buffer.allocUnsafe(65536);
// A stream's own work would cost more than a short call, so reads and writes go past it.
const socketOptions = { fd: 0, onread: { buffer: readBuffer, callback: receive } };
const socket = new net.Socket(socketOptions);
socket.on("close", () => process.exit(1)).on("error", () => {});
// Node would fail to open the socket a second time, which `import "node:process"` is enough to try.
Object.defineProperty(process, "stdin", { value: Readable.from([]) });

/**
 * Returns a promise if the frame is too long for the socket to take at once.
 * @param {"ready" | "result" | "error" | "ending"} word
 * @param {string} [body]
 * @returns {Promise<unknown> | undefined}
 */
function send(word, body = "") {
  const head = `"${word}"`;
  const frame = Buffer.from(" ".repeat(LENGTHS_BYTES) + head + body);
  frame.writeUInt32BE(head.length, 0);
  frame.writeUInt32BE(frame.length - LENGTHS_BYTES - head.length, 4);
  const written = writeSync(0, frame);
  if (written === frame.length) return undefined;
  return new Promise((resolve) => socket.write(frame.subarray(written), resolve));
}

let isBetweenCalls = false;
// The server may have sent the next call already, and can then give it to another process.
process.on("exit", () => isBetweenCalls && !socket.destroyed && send("ending"));

/** @returns {Promise<Call>} */
function nextCall() {
  isBetweenCalls = true;
  socket.ref();
  return new Promise((resolve) => {
    onCall = resolve;
  });
}

/**
 * A failure that Lambda reports under a `Runtime.` name of its own.
 * @param {string} name
 * @param {string} message
 * @returns {Error}
 */
function fault(name, message) {
  return Object.assign(new Error(message), { name: `Runtime.${name}` });
}

/**
 * Lambda's error document for whatever was thrown.
 * @param {any} error
 * @returns {string}
 */
function describe(error) {
  if (error !== crash?.error) console.error(error);
  try {
    const looksLikeError = () =>
      [error.name, error.message, error.stack].every((part) => part && typeof part === "string");
    return JSON.stringify(
      error instanceof Error || (hasOldRules && looksLikeError())
        ? { errorType: error.name, errorMessage: error.message, trace: error.stack?.split("\n") }
        : { errorType: typeof error, errorMessage: String(error), trace: [] },
    );
  } catch {
    return JSON.stringify({ errorType: "handled", errorMessage: "The error cannot be read" });
  }
}

/**
 * Lets the event loop go round once, so that a rejection that nobody handles is noticed.
 * @returns {Promise<void>}
 */
function nextTurn() {
  return new Promise((resolve) => setImmediate(resolve));
}

/**
 * `node -e` makes every built-in module global. In Lambda, code that forgot to import one fails.
 * @returns {Promise<void>}
 */
async function removeEvalGlobals() {
  // Node sets `module` once more when this script has returned.
  await nextTurn();
  for (const name of [...builtinModules, "require", "exports", "__dirname", "__filename"]) {
    if (!["console", "crypto", "process"].includes(name)) Reflect.deleteProperty(globalThis, name);
  }
}

/**
 * A file of the function's, or else a folder or an installed package.
 * @param {string} folder
 * @param {string} stem
 * @returns {Promise<any>}
 */
async function loadModule(folder, stem) {
  const base = path.resolve(folder, stem);
  const file = [".js", ".mjs", ".cjs"].map((end) => base + end).find((f) => fs.existsSync(f));
  try {
    if (file) return await import(pathToFileURL(file).href);
    return createRequire(base)(fs.existsSync(base) ? base : stem);
  } catch (error) {
    if (error instanceof SyntaxError) throw fault("UserCodeSyntaxError", String(error));
    // A failed `import` has another code, and Lambda reports it as a plain `Error`.
    const isMissing = Object(error).code === "MODULE_NOT_FOUND";
    throw isMissing ? fault("ImportModuleError", String(error)) : error;
  }
}

/**
 * @param {string} handler
 * @returns {Promise<Handler>}
 */
async function load(handler) {
  const [stem, ...names] = path.basename(handler).split(".");
  const loaded = await loadModule(path.dirname(handler), stem);
  // A CommonJS module's exports arrive as `default`.
  const found = [loaded, loaded.default]
    .map((root) => names.reduce((value, name) => value?.[name], root))
    .find(Boolean);
  if (!found) throw fault("HandlerNotFound", `${handler} is undefined or not exported`);
  if (typeof found !== "function") throw fault("HandlerNotFound", `${handler} is not a function`);
  if (!hasOldRules && found.length >= 3) {
    const message = `${handler} takes a callback, which Lambda does not pass from nodejs24.x on`;
    throw fault("CallbackHandlerDeprecated", message);
  }
  await nextTurn();
  return found;
}

const FUNCTION = {
  functionName: process.env.AWS_LAMBDA_FUNCTION_NAME,
  functionVersion: process.env.AWS_LAMBDA_FUNCTION_VERSION,
  memoryLimitInMB: process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
  logGroupName: process.env.AWS_LAMBDA_LOG_GROUP_NAME,
  logStreamName: process.env.AWS_LAMBDA_LOG_STREAM_NAME,
};

/**
 * @param {Call} call
 * @returns {Record<string, unknown>}
 */
function contextOf({ requestId, arn, clientContext, deadlineMs, traceId }) {
  const context = {
    awsRequestId: requestId,
    invokedFunctionArn: arn,
    functionName: FUNCTION.functionName,
    functionVersion: FUNCTION.functionVersion,
    memoryLimitInMB: FUNCTION.memoryLimitInMB,
    logGroupName: FUNCTION.logGroupName,
    logStreamName: FUNCTION.logStreamName,
    clientContext: clientContext ? JSON.parse(clientContext) : undefined,
    identity: undefined,
    tenantId: undefined,
    getRemainingTimeInMillis: () => deadlineMs - Date.now(),
  };
  return hasOldRules ? context : Object.assign(context, { xRayTraceId: traceId });
}

/**
 * Calls a handler as Lambda does up to nodejs22.x. The first outcome that it gives counts. A result
 * that is called back waits for the event loop to empty, and so does the null of a silent handler.
 * @param {Handler} handler
 * @param {unknown} event
 * @param {Record<string, unknown>} context
 * @returns {Promise<unknown>}
 */
function callWithCallback(handler, event, context) {
  return new Promise((resolve, reject) => {
    let hasOutcome = false;
    /** @type {(error: unknown, result: unknown, waits?: boolean) => void} */
    const finish = (error, result, waits) => {
      if (hasOutcome) return;
      hasOutcome = true;
      if (error != null) reject(error);
      else if (waits) onEmptyLoop = () => resolve(result);
      else resolve(result);
    };
    context.callbackWaitsForEmptyEventLoop = true;
    context.done = /** @type {Callback} */ (error, result) => finish(error, result);
    context.succeed = (/** @type {unknown} */ result) => finish(null, result);
    context.fail = (/** @type {unknown} */ error) => finish(error ?? "handled", null);
    /** @type {Callback} */
    const callback = (error, result) =>
      finish(error, result, Boolean(context.callbackWaitsForEmptyEventLoop));
    onEmptyLoop = () => resolve(null);
    try {
      // What a handler that is not asynchronous returns is ignored.
      const returned = Object(handler(event, context, callback));
      if (typeof returned.then === "function") returned.then(context.succeed, context.fail);
    } catch (error) {
      callback(error);
    }
  });
}

/**
 * @param {Handler} handler
 * @param {Call} call
 * @returns {Promise<unknown>}
 */
async function invoke(handler, call) {
  process.env["_X_AMZN_TRACE_ID"] = call.traceId;
  const [event, context] = [JSON.parse(call.event), contextOf(call)];
  if (hasOldRules) return callWithCallback(handler, event, context);
  const result = await handler(event, context);
  await nextTurn();
  return result;
}

/**
 * @param {unknown} result
 * @returns {string}
 */
function stringify(result) {
  try {
    return JSON.stringify(result ?? null) ?? "null";
  } catch (cause) {
    const error = new Error("Unable to stringify response body", { cause });
    throw hasOldRules ? error : Object.assign(error, { name: "Runtime.JSONStringifyError" });
  }
}

/** @type {() => void} */
let onEmptyLoop = () => {};
process.on("beforeExit", () => onEmptyLoop());

/**
 * An error that nothing caught. It fails the call under way, and then ends the process.
 * @type {{error: unknown} | undefined}
 */
let crash;
/** @type {(error: unknown) => void} */
let onCrash = () => {};

/** @param {unknown} error */
function crashWith(error) {
  console.error(error);
  crash ??= { error };
  onCrash(error);
}
if (hasOldRules) {
  process.on("uncaughtException", crashWith);
  process.on("unhandledRejection", (reason) => {
    crashWith(Object.assign(fault("UnhandledPromiseRejection", String(reason)), { reason }));
  });
}

/**
 * @template T
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
function unlessCrashed(work) {
  return new Promise((resolve, reject) => {
    onCrash = reject;
    if (crash) reject(crash.error);
    else work().then(resolve, reject);
  });
}

/** @returns {Promise<void>} */
async function main() {
  socket.unref();
  await removeEvalGlobals();
  let handler;
  try {
    handler = await unlessCrashed(() => load(String(process.env._HANDLER)));
  } catch (error) {
    await send("error", describe(error));
    return;
  }
  send("ready");
  while (!crash) {
    // Between calls there is nobody to tell, and the next call gets a new process.
    onCrash = () => process.exit(1);
    const call = await nextCall();
    isBetweenCalls = false;
    // A handler that calls back waits for the event loop to empty, which the socket must not stop.
    socket.unref();
    let sending;
    try {
      sending = send("result", stringify(await unlessCrashed(() => invoke(handler, call))));
    } catch (error) {
      sending = send("error", describe(error));
    }
    if (sending) await sending;
  }
  isBetweenCalls = true;
}

main()
  .catch(console.error)
  .finally(() => process.exit(1));
