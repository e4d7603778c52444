import assert from 'node:assert/strict';
import { NodePool, NodeTemplate } from '../../../crds/index.js';
import { convert } from '../../../operator/karpenter/index.js';

type Fields = Record<string, unknown>;

const object = (apiVersion: string, kind: string, name: string, spec: Fields): Fields => ({
  apiVersion,
  kind,
  metadata: { name },
  spec,
});

/** `node` is the pool's `spec.template.spec`. */
export function pool(spec: Fields = {}, node: Fields = {}, { name = 'web', version = 'v1' } = {}) {
  const template = { ...(spec.template as Fields), spec: { nodeClassRef: { name: 'base' }, ...node } };
  return object(`karpenter.sh/${version}`, 'NodePool', name, { ...spec, template });
}

export const nodeClass = (spec: Fields = {}, version = 'v1') =>
  object(`karpenter.k8s.aws/${version}`, 'EC2NodeClass', 'base', {
    instanceProfile: 'nodes',
    amiSelectorTerms: [{ alias: 'al2023@v20260801' }],
    subnetSelectorTerms: [{ id: 'subnet-1' }],
    securityGroupSelectorTerms: [{ id: 'sg-1' }],
    ...spec,
  });

export const provider = {
  instanceProfile: 'nodes',
  amiFamily: 'Bottlerocket',
  subnetSelector: { tier: 'private' },
  securityGroupSelector: { 'aws-ids': 'sg-1' },
};

export const provisioner = (spec: Fields = {}, name = 'web') =>
  object('karpenter.sh/v1alpha5', 'Provisioner', name, { provider, ...spec });

export const alphaTemplate = (spec: Fields = {}) =>
  object('karpenter.k8s.aws/v1alpha1', 'AWSNodeTemplate', 'base', { ...provider, ...spec });

export const attempt = (objects: Fields[], options = {}) =>
  convert(
    objects.map((object) => ({ object, file: 'in.yaml' })),
    options,
  );

/** The conversion of sound objects. `notes` has one line for each, which starts with its field. */
export function converted(...objects: Fields[]) {
  const { manifests, notes, faults } = attempt(objects);
  assert.deepEqual(faults, []);
  const ofKind = (kind: string) =>
    manifests.map((each) => each.manifest).filter((each) => each.kind === kind);
  const [pools, templates] = [ofKind(NodePool.kind), ofKind(NodeTemplate.kind)];
  return {
    pools,
    templates,
    pool: pools[0]?.spec,
    template: templates[0]?.spec,
    notes: notes.map(({ path, text }) => `${path.join('.')}: ${text}`).join('\n'),
  };
}
