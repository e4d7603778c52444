import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';

describe("the gateway of the machines' network", () => {
  it('hands over a connection with all that the other side has sent', async () => {
    const server = createServer((socket) => socket.end('hello'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as AddressInfo;
    const gateway = fork(new URL('../../../operator/sandbox/real/gateway-process.ts', import.meta.url), {
      execArgv: ['--import=tsx'],
    });
    try {
      await once(gateway, 'message');
      // Sockets are handed over one at a time, so most of these have their answer while they wait.
      const ids = Array.from({ length: 50 }, (_, index) => index + 1);
      const answers: Promise<string>[] = [];
      await new Promise<void>((resolve) => {
        gateway.on('message', (_, socket: Socket | undefined) => {
          if (answers.push(socket ? text(socket) : Promise.resolve('no socket')) === ids.length) resolve();
        });
        for (const id of ids) gateway.send({ id, type: 'connect', host: '127.0.0.1', port });
      });
      assert.deepEqual(new Set(await Promise.all(answers)), new Set(['hello']));
    } finally {
      gateway.kill();
      server.close();
    }
  });
});
