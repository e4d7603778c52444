import assert from 'node:assert/strict';
import { apiVersion, labels } from '../../../crds/index.js';

function ours(kind: string, name: string, spec: object) {
  // Tests are not type-checked.
  assert.equal(typeof name, 'string', `Give a ${kind}'s name first, and then its spec.`);
  return { apiVersion, kind, metadata: { name }, spec };
}

export const template = (name = 'default', spec = {}) => ours('NodeTemplate', name, spec);

export const pool = (name = 'general', spec = {}) =>
  ours('NodePool', name, { templateRef: { name: 'default' }, ...spec });

export const policy = (spec = {}) => ours('ClusterPolicy', 'default', spec);

/** A requirement that allows only these values. */
export const only = (key: string, ...values: string[]) => ({ key, operator: 'In', values });

export const spotToo = only(labels.capacityType, 'spot', 'on-demand');
