import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { readApi } from '../../scripts/api/exports.js';
import { apiFiles } from '../../scripts/api/files.js';

describe('the public API', () => {
  it('is as its report and its reference say', async () => {
    for (const [path, text] of Object.entries(await apiFiles(readApi())))
      assert.ok(readFileSync(path, 'utf8') === text, `${path} is stale; run npm run generate`);
  }).timeout(180_000);

  it('is reported with members, commands, flags and fields', () => {
    const lines = readFileSync('docs/api-report.txt', 'utf8').split('\n');
    for (const line of [
      '    forecast(proposal?: readonly (NodeTemplate | NodePool | ClusterPolicy)[]): Plan;',
      'poolwright plan -o, --output <format> one of text|markdown|json default "text"',
      'poolwright sandbox --dir <folder> required',
      'NodeClaim.status.providerID?: string',
      'Plan.remove[].blockedBy[].kind: string',
    ])
      assert.ok(lines.includes(line), line);
    assert.ok(lines.some((line) => line.startsWith('NodePool.spec.rollout.soak?: string {"default":"5m"')));
  });

  it('includes the types that an export names and that are not exported', () => {
    const texts = new Map([
      ['/index.d.ts', `export { open, type Door as Gate } from './door.js';`],
      [
        '/door.d.ts',
        `type Metal = 'iron';
        interface Key { metal: Metal }
        export interface Door { width: number }
        /** Opens it. */
        export declare function open<T>(door: Door, key: Key, extra: T): Promise<T>;
        export {};`,
      ],
    ]);
    const { unexported } = readApi({ doors: '/index.d.ts' }, texts);
    assert.deepEqual(
      unexported.map(({ name }) => name),
      ['Key', 'Metal'],
    );
  });
});
