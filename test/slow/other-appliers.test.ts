// What `validate` passes, held against real kubectl, kustomize and an API server.
import assert from 'node:assert/strict';
import { callCli } from '../support/call-cli.js';
import { useFolders } from '../support/cli.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { runProgram } from '../support/programs.js';

const start = (kind: string, metadata = '') =>
  `apiVersion: poolwright.dev/v1\nkind: ${kind}\nmetadata: { name: a${metadata} }\n`;
const withTemplate = (spec: string) => `${start('NodeTemplate')}${spec}\n`;
const withPool = (spec: string, metadata = '') =>
  `${withTemplate('spec: {}')}---\n${start('NodePool', metadata)}spec:\n  templateRef: { name: a }\n  ${spec}\n`;

describe('validate, beside the tools that apply files as they are', () => {
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  const folder = useFolders();
  const kubectl = (...args: string[]) => runProgram('kubectl', args, plane());
  before(async () => {
    await kubectl('apply', '--server-side', '-f', 'deploy/crds');
    await eventually(() => kubectl('get', 'nodepools,nodetemplates'));
  });

  for (const [name, text, problem] of [
    ['a fraction', withPool('limits: { cpu: 7.5 }'), /a\.yaml:11:13: spec\.limits\.cpu .*put it in quotes/],
    ['a number too large for an integer', withPool('limits: { memory: 1e20 }'), /spec\.limits\.memory/],
    ['an empty map', withPool('labels:'), /a\.yaml:11:3: spec\.labels has no value/],
    [
      'an empty field in a list',
      withPool('taints: [{ key: a, effect: NoSchedule, value: null }]'),
      /taints\[0\]\.value has no value/,
    ],
    ['an empty spec', withTemplate('spec:'), /spec: \{\}/],
    ['no spec', withTemplate(''), /spec: \{\}/],
    ['a repeated field', withPool('weight: 1\n  weight: 1'), /a\.yaml:12:3: spec\.weight is given twice/],
    ['a quoted fraction', withPool('limits: { cpu: "7.5" }')],
    ['a whole number with a point', withPool('weight: 1.0')],
    ['a fraction where numbers are due', withTemplate('spec: { planning: { hourlyOverhead: 0.03 } }')],
    [
      'empty metadata and status',
      `${withPool('weight: 1', ', labels: null, creationTimestamp: null')}status:\n`,
    ],
  ])
    it(`${problem ? 'refuses' : 'passes'} ${name}, as they do`, async () => {
      const cwd = folder({ 'a.yaml': text, 'kustomization.yaml': 'resources: [a.yaml]' });
      const apply = ['apply', '--dry-run=server', '-f', `${cwd}/a.yaml`];
      const results = await Promise.allSettled([
        kubectl(...apply),
        kubectl(...apply, '--server-side'),
        runProgram('kustomize', ['build', cwd]),
      ]);
      const { code, stderr } = await callCli(['validate', 'a.yaml'], { cwd });
      assert.deepEqual(
        [results.some(({ status }) => status === 'rejected'), code],
        problem ? [true, 1] : [false, 0],
        stderr,
      );
      if (problem) assert.match(stderr, problem);
    });
});
