// Three steps on Restate's Node SDK: node restate_worker.cjs PORT
"use strict";

const http2 = require("node:http2");
// @ts-expect-error It is installed only for the benchmarks.
const restate = require("@restatedev/restate-sdk");

/** @typedef {{run: (step: () => unknown) => Promise<unknown>}} Context */

/**
 * @param {Context} _context
 * @param {unknown} value
 * @returns {Promise<unknown>}
 */
async function echo(_context, value) {
  return value;
}

/**
 * @param {Context} context
 * @param {unknown} value
 * @returns {Promise<unknown>}
 */
async function tasks(context, value) {
  for (let step = 0; step < 3; step++) value = await context.run(() => value);
  return value;
}

const services = [
  restate.service({ name: "echo", handlers: { run: echo } }),
  restate.workflow({ name: "tasks", handlers: { run: tasks } }),
];
http2.createServer(restate.createEndpointHandler({ services })).listen(Number(process.argv[2]), "127.0.0.1");
