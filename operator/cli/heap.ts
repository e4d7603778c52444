import { setFlagsFromString } from 'node:v8';

/**
 * Suits the garbage collector to a process that holds a large cache for months. By default V8 lets a heap grow to four
 * times what is live, and an idle one is collected three times over whenever it has grown a little. NODE_OPTIONS cannot
 * set these flags. They hold for the planning thread too, which starts later.
 */
export function tuneHeap(): void {
  setFlagsFromString('--heap-growing-percent=50');
  setFlagsFromString('--no-memory-reducer');
}
