// User data for al2023. `npm run test:nodeadm` holds both lists against nodeadm itself.
import { stringify } from 'yaml';

const head = 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n';

export const nodeConfig = (spec: object) => head + stringify({ spec });

export const mime = (...parts: string[]) =>
  `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"\n\n${parts.map((it) => `--//\n${it}\n`).join('')}--//--\n`;

const asPart = (body: string) => `Content-Type: application/node.eks.aws\n\n${body}`;
const script = 'Content-Type: text/x-shellscript; charset="us-ascii"\n\necho hunter2';

export const readable = [
  '',
  '#!/bin/sh\necho "a: b"',
  '#cloud-config\npackages: [jq]',
  nodeConfig({
    kubelet: { config: { maxPods: 5, cpuManagerPolicy: 'static' }, flags: ['--max-pods=110', '--v=2'] },
  }),
  nodeConfig({
    featureGates: { FastImagePull: true },
    unknown: [1],
    containerd: { config: '[a]\nb = 1' },
    instance: null,
  }),
  `${head}spec:\n  cluster: {name: 2026-01-01}\n  featureGates: {FastImagePull: yes}\n---\n${head}`,
  mime(script, asPart(head)),
  mime(script, asPart(head)).replace('--//--', '--//'),
  mime(asPart(Buffer.from(head).toString('base64'))),
  mime('Content-Type: text/x-shellscript;\n charset=us-ascii\nX-Note: a\n\necho', '\nno headers'),
];

/** Each with what `validate` says of it. */
export const unreadable: [string, RegExp][] = [
  ['kind: NodeConfig\nspec: {hunter2: 1}', /apiVersion/],
  [head.replace('v1alpha1', 'v1'), /apiVersion/],
  [nodeConfig({ kubelet: { flags: '--token=hunter2' } }), /spec.kubelet.flags.*a list/],
  [nodeConfig({ kubelet: { flags: [2] } }), /spec.kubelet.flags.*text/],
  [nodeConfig({ kubelet: { config: 'hunter2' } }), /spec.kubelet.config.*a map/],
  [nodeConfig({ containerd: { config: { hunter2: 1 } } }), /spec.containerd.config.*text/],
  [nodeConfig({ featureGates: { hunter2: 'true' } }), /spec.featureGates.*true or false/],
  [nodeConfig({ instance: { environment: { default: { hunter2: 1 } } } }), /spec.instance.environment/],
  [nodeConfig({ cluster: { certificateAuthority: '-----BEGIN hunter2' } }), /certificateAuthority.*base64/],
  [mime(script.replace('\n\n', '\n')), /part 1 has no blank line/],
  [mime(script, script.replace('\n\n', '\n \n')), /part 2 has no blank line/],
  [mime(script.replace('charset=', '')), /Content-Type of part 1/],
  [mime(asPart('#!/bin/sh\necho hunter2')), /is no NodeConfig/],
  [mime(asPart(`${head}spec: [hunter2`)), /not valid YAML/],
];
