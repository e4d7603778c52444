import assert from 'node:assert/strict';
import { connect } from 'node:http2';
import { createConnection } from 'node:net';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { serveGrpc } from '../../../operator/sandbox/real/grpc.js';
import { useFolders } from '../../support/cli.js';

describe("the CSI node plugin's gRPC", () => {
  const folder = useFolders();
  let socket: string;
  let close: () => void;
  before(async () => {
    socket = path.join(folder(), 'csi.sock');
    close = await serveGrpc(socket, {
      Describe: () => ({ 1: 'é', 2: 300, 3: { 1: [{ 1: 'k' }, { 1: 'l' }] } }),
      Measure: (request) => ({ 1: request.get(4)!.length, 2: request.size }),
      Fail: () => Promise.reject(new Error('no such volume: é')),
    });
  });
  after(() => close());

  /** Messages are in hex, as protobuf puts them on the wire. */
  async function call(method: string, message = '') {
    const session = connect('http://localhost', { createConnection: () => createConnection(socket) });
    const stream = session.request({ ':method': 'POST', ':path': `/csi.v1.Node/${method}` });
    const headers = {};
    for (const event of ['response', 'trailers']) stream.on(event, (more) => Object.assign(headers, more));
    stream.end(Buffer.from((message.length / 2).toString(16).padStart(10, '0') + message, 'hex'));
    const body = (await buffer(stream).finally(() => session.close())).toString('hex');
    return { status: headers['grpc-status'], error: decodeURIComponent(headers['grpc-message'] ?? ''), body };
  }

  it('writes text, numbers of several bytes, and nested and repeated messages', async () => {
    const body = ['0000000013', '0a02c3a9', '10ac02', '1a0a', '0a030a016b', '0a030a016c'].join('');
    assert.deepEqual(await call('Describe'), { status: '0', error: '', body });
  });

  it('reads a long field, and passes over numbers', async () => {
    const { body } = await call('Measure', `30ac02 22c801${'61'.repeat(200)} 3801`.replaceAll(' ', ''));
    assert.equal(body, '000000000508c8011001');
  });

  it('reports a failure, and a method that it lacks, as gRPC does', async () => {
    assert.deepEqual(await call('Fail'), { status: '13', error: 'no such volume: é', body: '' });
    assert.equal((await call('NodeExpandVolume')).status, '12');
  });
});
