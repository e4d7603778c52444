// A NodePool or a Provisioner, as the spec of one of our pools.
import { z } from 'zod';
import { quantity, taint } from '../../crds/fields.js';
import { annotations, labels, NodePool } from '../../crds/index.js';
import { readBudgets } from './budgets.js';
import { text, type Field, type Fields } from './field.js';
import type { Era } from './kinds.js';
import { readKubelet } from './kubelet.js';
import { allows, type Choice, readRequirements } from './requirements.js';
import { duration, durationOrNever, seconds, without } from './short.js';

export interface Pool {
  /** All but what depends on the template. */
  readonly spec: Fields;
  readonly choices: readonly Choice[];
  /** In Karpenter a requirement asks for that, and here the template does. */
  readonly isDedicated: boolean;
  /** Before v1 these settings stood in the pool. */
  readonly kubelet: Fields;
  readonly kubeletField: Field;
  /** The reference to a class or, with no `kind`, a Provisioner's inline provider. */
  readonly machine: { readonly field: Field; readonly kind?: string; readonly name?: string };
}

export const poolDefaults = NodePool.spec.parse({ templateRef: { name: '0' } });

function readTaints(list: Field): Fields[] {
  return list.items().flatMap((item) => {
    const key = item.get('key').require(taint.shape.key);
    const value = item.get('value').read(taint.shape.value);
    const effect = item.get('effect').require(taint.shape.effect);
    if (key !== 'karpenter.sh/unregistered') return [without({ value: '' }, { key, value, effect })];
    item.drop('only Karpenter lifts that taint');
    return [];
  });
}

function readAnnotations(map: Field): Fields {
  const entries = map.entries().map(([key, field]): [string, unknown] => {
    if (key === 'karpenter.sh/do-not-consolidate')
      field.note(`becomes ${annotations.doNotDisrupt}, which also holds back a roll`);
    const isGuard = /^karpenter\.sh\/do-not-(disrupt|consolidate)$/.test(key);
    return [isGuard ? annotations.doNotDisrupt : key, field.read(text)];
  });
  return Object.fromEntries(entries);
}

function consolidationOf(policy: string, after: string): Fields {
  if (after === 'Never') return { policy: 'Never' };
  // Ours waits three times `after` before it moves a new node's pods. Karpenter has no such wait.
  return { policy, after, minNodeAge: policy === 'WhenEmpty' || after === '0s' ? undefined : '0s' };
}

const policies = z.enum(['WhenEmpty', 'WhenEmptyOrUnderutilized', 'WhenUnderutilized', 'Balanced']);

function readLifecycle(spec: Field, era: Exclude<Era, 'alpha'>): Fields {
  const disruption = spec.get('disruption');
  const node = spec.get('template', 'spec');
  const policy = disruption.get('consolidationPolicy').read(policies);
  if (policy === 'Balanced')
    disruption
      .get('consolidationPolicy')
      .note('Balanced becomes WhenEmptyOrUnderutilized, so pods may move for smaller savings');
  const after = disruption.get('consolidateAfter').read(durationOrNever) ?? '0s';

  const expiry = (era === 'beta' ? disruption : node).get('expireAfter');
  const expireAfter = expiry.read(durationOrNever) ?? '30d';
  if (era === 'v1' && expireAfter !== 'Never')
    expiry.note(`after ${expireAfter} a node gets its replacement first, where Karpenter drains it at once`);
  const grace = node.get('terminationGracePeriod');
  if (grace.isSet)
    grace.note('becomes drainTimeout; pods are deleted when it ends, where Karpenter has them gone by then');
  return {
    expireAfter,
    consolidation: consolidationOf(policy === 'WhenEmpty' ? policy : 'WhenEmptyOrUnderutilized', after),
    disruption: {
      budgets: readBudgets(disruption.get('budgets'), era),
      drainTimeout: grace.read(duration),
      unhealthyAfter: 'Never',
    },
  };
}

function readAlphaLifecycle(spec: Field): Fields {
  const consolidates = spec.get('consolidation', 'enabled').read(z.boolean());
  const whenEmpty = spec.get('ttlSecondsAfterEmpty').read(seconds);
  if (consolidates) spec.get('ttlSecondsAfterEmpty').drop('consolidation removes empty nodes at once');
  spec.note('a Provisioner has no budgets; the pool gets the default, 10% of its nodes at once');
  return {
    expireAfter: spec.get('ttlSecondsUntilExpired').read(seconds),
    consolidation: consolidates
      ? consolidationOf('WhenEmptyOrUnderutilized', '0s')
      : consolidationOf('WhenEmpty', whenEmpty ?? 'Never'),
    disruption: { unhealthyAfter: 'Never' },
  };
}

function readMachine(node: Field, era: Era): Pool['machine'] {
  const field = node.get(era === 'alpha' ? 'providerRef' : 'nodeClassRef');
  if (era === 'alpha' && !field.isSet && node.get('provider').isSet) return { field: node.get('provider') };
  for (const key of ['group', 'apiVersion']) field.get(key).read(text);
  const kind = field.get('kind').read(text) || (era === 'alpha' ? 'AWSNodeTemplate' : 'EC2NodeClass');
  return { field, kind, name: field.isSet ? field.get('name').require(text) : undefined };
}

export function readPool(spec: Field, era: Era): Pool {
  const isAlpha = era === 'alpha';
  const node = isAlpha ? spec : spec.get('template', 'spec');
  const marks = isAlpha ? spec : spec.get('template', 'metadata');
  const {
    requirements,
    labels: given,
    choices,
  } = readRequirements(node.get('requirements'), marks.get('labels'), era);
  const limits = (isAlpha ? spec.get('limits', 'resources') : spec.get('limits')).readMap(quantity);
  const replicas = spec.get('replicas').read(z.int().min(0));
  if (replicas !== undefined)
    spec.get('replicas').note('becomes both minNodes and limits.nodes; change the two together');
  const kubeletField = node.get(isAlpha ? 'kubeletConfiguration' : 'kubelet');
  return {
    machine: readMachine(node, era),
    kubelet: readKubelet(kubeletField),
    kubeletField,
    choices,
    isDedicated: !allows(requirements, labels.tenancy, 'default'),
    spec: {
      labels: given,
      annotations: readAnnotations(marks.get('annotations')),
      taints: readTaints(node.get('taints')),
      startupTaints: readTaints(node.get('startupTaints')),
      requirements: requirements.map((requirement) => without({ values: [] }, requirement)),
      weight: spec.get('weight').read(NodePool.spec.shape.weight),
      limits: replicas === undefined ? limits : { ...limits, nodes: replicas },
      minNodes: replicas,
      ...(isAlpha ? readAlphaLifecycle(spec) : readLifecycle(spec, era)),
      ...(replicas !== undefined && { consolidation: { policy: 'Never' } }),
    },
  };
}
