import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { SandboxError } from './error.js';

/**
 * A loopback port that was free a moment ago. It lies below the range that the kernel gives to outgoing
 * connections, so none of those takes it while a server restarts.
 */
export async function freePort(): Promise<number> {
  let refusal = '';
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(15_000, 32_000);
    const error = await new Promise<Error | undefined>((resolve) => {
      const server = createServer().once('error', resolve);
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(undefined)));
    });
    if (!error) return port;
    refusal = error.message;
  }
  throw new SandboxError(`Cannot listen on 127.0.0.1 (${refusal}). Allow local servers and try again.`);
}
