// The planning thread. An error ends it, and reaches `threadPlanner` as its `error` event.
import { parentPort } from 'node:worker_threads';
import { type Delta, Model, type Question } from './planner.js';

export type Message = { readonly deltas: readonly Delta[] } | { readonly question: Question };

const model = new Model();
parentPort?.on('message', (message: Message) => {
  if ('deltas' in message) model.learn(message.deltas);
  else parentPort?.postMessage(model.answer(message.question));
});
