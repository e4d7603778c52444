#!/usr/bin/env node
import { execute, report } from './execute.js';

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // A reader that has seen enough, as `head` does, is no failure.
  if (error.code !== 'EPIPE') report(error);
  process.exit();
});
process.stderr.on('error', () => undefined);
process.on('uncaughtException', (error) => {
  report(error);
  process.exit();
});

// The process ends by itself: an explicit exit would cut off output that a slow pipe has yet to take.
await execute(process.argv.slice(2));
