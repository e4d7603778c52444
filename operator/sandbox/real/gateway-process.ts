// A process that lives in the machines' network namespace, and only makes sockets there. A socket stays in the
// namespace in which it was made, so the sandbox can use each one from the host. It ends with the sandbox.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export interface SocketRequest {
  id: number;
  type: 'listen' | 'connect' | 'udp';
  host: string;
  port: number;
}

export interface SocketReply {
  id: number;
  error?: string;
}

async function answer({ id, type, host, port }: SocketRequest): Promise<void> {
  // A connection is paused, or our copy would read from it until it is closed, and what it read would be lost.
  const socket =
    type === 'connect'
      ? connect(port, host).pause()
      : type === 'listen'
        ? createServer().listen(port, host)
        : createSocket('udp4').bind(port, host);
  await once(socket, type === 'connect' ? 'connect' : 'listening');
  // Sending a connection closes our copy of it. Our copy of a listener would go on taking its share.
  process.send?.({ id } satisfies SocketReply, socket, () => 'close' in socket && socket.close());
}

process.on('message', (request: SocketRequest) => {
  answer(request).catch((error: unknown) => process.send?.({ id: request.id, error: String(error) }));
});
process.on('disconnect', () => process.exit());
process.send?.({ id: 0 } satisfies SocketReply);
