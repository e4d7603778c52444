// The planning thread. An error ends it, and reaches `threadPlanner` as its `error` event.
import { parentPort } from 'node:worker_threads';
import { type Delta, LocalPlanner, type PlanRequest } from './planner.js';

export type Message = { readonly deltas: readonly Delta[] } | { readonly request: PlanRequest };

const planner = new LocalPlanner();
parentPort?.on('message', (message: Message) => {
  if ('deltas' in message) planner.apply(message.deltas);
  else parentPort?.postMessage(planner.planSync(message.request));
});
