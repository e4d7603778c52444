import { setFlagsFromString } from 'node:v8';

/** Suits the garbage collector to a process that holds a large cache for months. NODE_OPTIONS cannot set these flags. */
export function tuneHeap(): void {
  // By default a heap may grow to four times what is live.
  setFlagsFromString('--heap-growing-percent=50');
  // An idle heap is otherwise collected three times over whenever it has grown a little. V8 reads this as a thread
  // starts, so it holds for the planning thread alone.
  setFlagsFromString('--no-memory-reducer');
}
