// As much of gRPC and of protobuf as a CSI node plugin needs: unary calls, with numbers, text and nested messages.
import { once } from 'node:events';
import { createServer, type Http2Session, type ServerHttp2Stream } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { messageWithCause } from '../error.js';

/** A message to send, by field number. A list is a repeated field, and a map is a list of `{1: key, 2: value}`. */
export interface Message {
  readonly [field: number]: Value | Value[];
}
type Value = number | string | Message;

/** The text and the nested messages of a request, by field number. Of a repeated field, the last. */
export type Request = ReadonlyMap<number, Buffer>;

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

function encode(message: Message): Buffer {
  const fields = Object.entries(message) as [string, Value | Value[]][];
  return Buffer.concat(
    fields.flatMap(([field, values]) =>
      [values].flat().map((value) => {
        if (typeof value === 'number') return Buffer.from([...varint(Number(field) * 8), ...varint(value)]);
        const bytes = typeof value === 'string' ? Buffer.from(value) : encode(value);
        return Buffer.concat([
          Buffer.from([...varint(Number(field) * 8 + 2), ...varint(bytes.length)]),
          bytes,
        ]);
      }),
    ),
  );
}

export function decode(bytes: Buffer): Request {
  const fields = new Map<number, Buffer>();
  let at = 0;
  const readVarint = (): number => {
    const byte = bytes.readUInt8(at++);
    return byte < 128 ? byte : byte - 128 + 128 * readVarint();
  };
  while (at < bytes.length) {
    const [tag, value] = [readVarint(), readVarint()];
    // CSI has no field of a fixed width, so what has no length is a number.
    if (tag % 8 === 2) fields.set(tag >> 3, bytes.subarray(at, (at += value)));
  }
  return fields;
}

/** By the method's name, without its service. */
export type Methods = Readonly<Record<string, (request: Request) => Message | Promise<Message>>>;

const status = { ok: 0, unimplemented: 12, internal: 13 };
/** Before each message: a byte that says that it is not compressed, and its length. */
const prefixBytes = 5;

async function answer(stream: ServerHttp2Stream, method: Methods[string] | undefined): Promise<void> {
  const headers = { ':status': 200, 'content-type': 'application/grpc' };
  const fail = (code: number, message: string): void =>
    stream.respond(
      { ...headers, 'grpc-status': code, 'grpc-message': encodeURIComponent(message) },
      { endStream: true },
    );
  if (!method) {
    fail(status.unimplemented, 'The sandbox does not have this method.');
    return;
  }
  let reply: Buffer;
  try {
    const request = await buffer(stream.iterator({ destroyOnReturn: false }));
    reply = encode(await method(decode(request.subarray(prefixBytes))));
  } catch (error) {
    fail(status.internal, messageWithCause(error));
    return;
  }
  const prefix = Buffer.alloc(prefixBytes);
  prefix.writeUInt32BE(reply.length, 1);
  stream.respond(headers, { waitForTrailers: true });
  stream
    .on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': status.ok }))
    .end(Buffer.concat([prefix, reply]));
}

/** Serves on a Unix socket. Gives a function that ends the server and its connections. */
export async function serveGrpc(socket: string, methods: Methods): Promise<() => void> {
  const sessions = new Set<Http2Session>();
  // The kubelet hangs up after each call, which shows as an error here.
  const ignore = (): void => undefined;
  const server = createServer()
    .on('sessionError', ignore)
    .on('session', (session) => sessions.add(session.on('close', () => sessions.delete(session))))
    .on('stream', (stream: ServerHttp2Stream, { ':path': route = '' }) => {
      answer(stream.on('error', ignore), methods[route.slice(route.lastIndexOf('/') + 1)]).catch(ignore);
    });
  await once(server.listen(socket), 'listening');
  return () => {
    server.close();
    for (const session of sessions) session.destroy();
  };
}
