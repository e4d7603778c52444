import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { parseManifests, parseObjects, readManifests, readObjects } from '../../../gitops/load/index.js';
import { annotations } from '../../../operator/cli/commands/validate/action.js';
import { LoadedSnapshot } from '../../../operator/input/loaded-snapshot.js';
import { requirementProblems } from '../../../operator/input/requirements.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';

const pool = (...requirements: string[]) => `apiVersion: poolwright.dev/v1
kind: NodePool
metadata: {name: a}
spec:
  templateRef: {name: a}
  labels: {team: a}
  requirements:
${requirements.map((each) => each.replace(/(\S+) (\S+) ?(.*)/, '  - {key: $1, operator: $2, values: [$3]}\n')).join('')}`;
function problems(text: string, catalog?: typeof localCatalog) {
  try {
    parseManifests([{ path: 'p', bytes: Buffer.from(text) }], {
      hasTemplate: () => true,
      check: (all) => requirementProblems(all, catalog),
    });
    return '';
  } catch (error) {
    return (error as Error).message;
  }
}

describe('validate', () => {
  const folder = useFolders();

  it('finds misspelt labels and contradictions with no catalog', () => {
    const cpu = 'poolwright.dev/instance-cpu';
    assert.match(
      problems(pool('topology.kubernetes.io/zones In a')),
      /^p:8:6: .*did you mean "topology.kubernetes.io\/zone"/,
    );
    assert.match(
      problems(pool('karpenter.sh/capacity-type In spot')),
      /did you mean "poolwright.dev\/capacity-type"/,
    );
    assert.match(
      problems(pool('poolwright.dev/capacity-type In spot, ondemand')),
      /did you mean "on-demand"/,
    );
    assert.match(problems(pool(`${cpu} Gt "4"`, `${cpu} Lt "5"`)), /^p:9:5: no value meets both/);
    assert.equal(
      problems(pool(`${cpu} Gt "4"`, `${cpu} Lt "6"`, `${cpu} Exists`, 'example.com/zone In a')),
      '',
    );
  });

  it('names the requirement that no instance type meets', () => {
    const family = 'poolwright.dev/instance-family';
    const against = (...requirements: string[]) => problems(pool(...requirements), localCatalog);
    assert.match(against(`${family} In genral`), /^p:8:5: no instance type meets .*did you mean "general"/);
    assert.match(
      against(`${family} In gpu`, 'poolwright.dev/instance-cpu Lt "4"'),
      /^p:9:5: .*above it; the catalog offers 8$/,
    );
    assert.match(against(`${family} In arm`), /the default kubernetes.io\/arch=amd64; .* can be arm64$/);
    assert.equal(against(`${family} In general, absent`, 'team In a'), '');
  });

  it('reports every kind of mistake in one run, also as annotations', async () => {
    const text = `${pool('kubernetes.io/arc In arm64')}  limits: {memory: 4GB}
  disruption:
    windows: [{schedule: "61 * * * *", duration: 1h, timeZone: Europe/Berln}]
`;
    const cwd = folder({ 'pools/a,b.yaml': text });
    const { code, stdout, stderr } = await callCli(['validate', 'pools'], {
      cwd,
      env: { GITHUB_ACTIONS: 'true', GITHUB_WORKSPACE: undefined },
    });
    assert.equal(code, 1);
    assert.deepEqual(
      stderr.match(/^pools\/a,b.yaml:\d+/gm)!.map((place) => Number(place.split(':')[1])),
      [5, 8, 9, 11, 11],
    );
    assert.equal(stdout.match(/^::error file=pools\/a%2Cb.yaml,line=\d+,col=\d+::/gm)!.length, 5);
  });

  it('lets no name start a workflow command, and counts the annotations that it leaves out', () => {
    const lines = annotations(
      Array(12).fill({ file: 'a\n::x', cause: '\n::warning::%0A##[x]', fix: '' }),
      '.',
    )
      .trimEnd()
      .split('\n');
    assert.deepEqual([lines.length, lines[10]], [11, '::notice::The log has 2 more problems.']);
    assert.equal(lines[0], '::error file=a\\u000a%3A%3Ax::\\u000a\\u003a:warning::%250A\\u0023#[x]; ');
  });

  it('names a mistyped kind and pasted debris in a dump, and passes over real kinds of other names', () => {
    const read = (text: string) =>
      new LoadedSnapshot().add('d', parseObjects({ path: 'd', bytes: Buffer.from(text) }));
    const object = (kind: string) => `apiVersion: v1\nkind: ${kind}\nmetadata: {name: a}\n`;
    for (const kind of ['NODE', 'Node.', 'Ｎｏｄｅ'])
      assert.throws(() => read(object(kind)), /did you mean "Node"/);
    for (const kind of ['Secret', 'Service', 'Event', 'PodTemplate', 'ReplicationController'])
      read(object(kind));
    assert.throws(() => read(`\`\`\`yaml\n${object('Node')}`), /d:1:1: a Markdown fence/);
    assert.throws(() => read('// saved\n{\n"kind": "Node"}'), /d:1:1: JSON cannot hold a comment/);
  });

  it('refuses unrendered workloads with the command that renders them', async () => {
    const dir = folder({ 'kustomization.yaml': 'namePrefix: a\nresources: [a.yaml]', 'a.yaml': 'kind: Pod' });
    await assert.rejects(readObjects(dir), /kubectl kustomize/);
  });

  it('ships schemas that accept the example pools and refuse a misspelt field', async () => {
    const { pools, templates } = await readManifests('examples/pools-repo/pools');
    for (const { object } of [...pools, ...templates]) {
      const schema = z.fromJSONSchema(
        JSON.parse(readFileSync(join('deploy/schemas', `${object.kind.toLowerCase()}.json`), 'utf8')),
      );
      schema.parse(object);
      assert.equal(schema.safeParse({ ...object, spec: { ...object.spec, wieght: 1 } }).success, false);
    }
  });
});
