// The thread that replays one side. An error ends it, and reaches `replaySides` as its `error` event.
import { parentPort, workerData } from 'node:worker_threads';
import { replaySide, type SideInput } from '../../../replay/index.js';
import type { ReplaySide } from '../../../replay/types.js';

/** How much is done, from 0 to 1, and at last the result. */
export type Message = number | ReplaySide;

const send = (message: Message): void => parentPort?.postMessage(message);
let sent = -1;
send(
  replaySide(workerData as SideInput, (share) => {
    if (share - sent >= 0.005) send((sent = share));
  }),
);
