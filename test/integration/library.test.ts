import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { templateHash } from '../../operator/library/crds.js';
import { Snapshot } from '../../operator/library/planner.js';
import { runCli } from '../support/cli.js';
import { forbidding } from '../support/forbidding.js';

describe('the library', () => {
  const file = JSON.parse(readFileSync('examples/snapshot.json', 'utf8'));
  const { catalog, objects } = file;
  const authored = (kind: string) =>
    objects
      .filter((object) => object.kind === kind)
      .map(({ apiVersion, metadata, spec }) => ({
        apiVersion,
        kind,
        metadata: { name: metadata.name },
        spec,
      }));
  const [[template], pools] = [authored('NodeTemplate'), authored('NodePool')];
  const change = [{ ...template, spec: { ...template.spec, disks: [{ size: '50Gi' }] } }, ...pools];

  it('forecasts what the command plans, and the same each time', async () => {
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: change });
    const { stdout } = await runCli('plan - --snapshot examples/snapshot.json -o json'.split(' '), { input });
    const snapshot = new Snapshot([file]);
    const untouched = snapshot.forecast();
    const plan = snapshot.forecast(change);
    assert.deepEqual([untouched.remove.length, plan.remove.length], [0, 3]);
    const printed = JSON.parse(stdout);
    printed.warnings = printed.warnings.filter(({ reason }) => reason !== 'OldSnapshot');
    assert.deepEqual(JSON.parse(JSON.stringify(plan)), printed);
    assert.deepEqual([snapshot.forecast(), snapshot.forecast(change)], [untouched, plan]);
  });

  it('loads no AWS client for any entry, and no cluster client for the resources or the planner', async () => {
    const load = (entries: string[], pattern: RegExp) => {
      const program = entries.map((entry) => `import 'poolwright/${entry}';`).join('');
      return promisify(execFile)(process.execPath, [
        ...forbidding(pattern),
        '--input-type=module',
        '-e',
        program,
      ]);
    };
    await Promise.all([
      load(['sdk', 'testing', 'provider'], /@aws-sdk|@smithy|aws\/index/),
      load(['crds', 'planner'], /@aws-sdk|@smithy|aws\/(index|provider)|client-node|sdk\/index/),
      assert.rejects(load(['sdk'], /^zod$/), /loaded zod/),
    ]);
  });

  it('reads a List as its items', () => {
    const snapshot = new Snapshot([{ kind: 'List', items: objects }], {
      catalog,
      now: Date.parse(file.time),
    });
    assert.equal(snapshot.forecast(change).remove.length, 3);
  });

  it('gives the hash that nodes carry', () => {
    const { labels } = objects.find(({ kind }) => kind === 'Node').metadata;
    const pool = pools.find(({ metadata }) => metadata.name === labels['poolwright.dev/pool']);
    assert.equal(templateHash(pool.spec, template.spec), labels['poolwright.dev/template-hash']);
  });

  it('refuses what it would otherwise have to guess at or pass over', () => {
    const pod = { kind: 'Pod', metadata: { name: 'web' } };
    const propose = (pool: object) => () => new Snapshot([file]).forecast([template, pool]);
    assert.throws(() => new Snapshot([]), /none is a Catalog/);
    assert.throws(() => new Snapshot([file], { now: NaN }), /not a time/);
    assert.throws(() => new Snapshot([file, { metadata: pod.metadata }]), /object 2 has no kind/);
    assert.throws(() => new Snapshot([file, pod]), /Pod web: spec is missing/);
    assert.throws(propose({ ...pools[0], spec: { ...pools[0].spec, limit: {} } }), /proposal\[1\].*limit/);
    assert.throws(propose({ ...pools[0], apiVersion: 'karpenter.sh/v1' }), /proposal\[1\]/);
  });
});
