import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { StateDir } from '../../../operator/sandbox/state-dir.js';
import { eventually } from '../../support/control-plane.js';
import { survivors } from '../../support/survivors.js';

describe('what a sandbox leaves behind', () => {
  let dir: string;
  beforeEach(() => (dir = fs.mkdtempSync(path.join(tmpdir(), 'poolwright-'))));
  afterEach(() => fs.rmSync(dir, { recursive: true }));

  for (const signal of ['SIGINT', 'SIGKILL'] as const) {
    it(`leaves no process, nor a child of one, when the parent gets ${signal}`, async () => {
      const source = `
        import { spawnTethered } from '${new URL('../../../operator/sandbox/process.ts', import.meta.url)}';
        console.log('' + spawnTethered('sh', ['-c', 'trap "" INT TERM; sleep 60 & wait'], { log: process.argv[1] }).pid);`;
      const args = ['--import=tsx', '--input-type=module', '-e', source, path.join(dir, 'log')];
      const parent = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
      const group = Number(String(await once(parent.stdout, 'data')));
      await eventually(() => assert.equal(survivors([group]).length, 3));
      parent.kill(signal);
      await eventually(() => assert.deepEqual(survivors([group]), []));
    });
  }

  it('refuses the folder of a running sandbox, and takes that of a stopped one', () => {
    const first = new StateDir(dir);
    assert.throws(() => new StateDir(dir), /already running/);
    first.release();
    assert.notEqual(new StateDir(dir).tokens.admin, first.tokens.admin);
  });

  it("never clears a folder of the user's", () => {
    const notes = path.join(dir, 'control-plane', 'notes.txt');
    fs.mkdirSync(path.dirname(notes));
    fs.writeFileSync(notes, 'mine');
    assert.throws(() => new StateDir(dir), /not a sandbox's/);
    assert.equal(fs.readFileSync(notes, 'utf8'), 'mine');
  });
});
