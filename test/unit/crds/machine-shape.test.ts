import assert from 'node:assert/strict';
import { labels, NodeTemplate } from '../../../crds/index.js';
import { machineShape, offeringLabels } from '../../../operator/cloud/planning/index.js';

const [Mi, Gi] = [2 ** 20, 2 ** 30];
const type = {
  name: 'medium',
  labels: {},
  capacity: { cpu: 4, memory: '16Gi', pods: 58 },
  overhead: { cpu: '80m', memory: '1124Mi' },
  volumeLimits: { ebs: 25 },
  offerings: [],
};
const shape = (template: object) => machineShape(type, NodeTemplate.spec.parse(template));

describe('the shape of a machine', () => {
  it("is its type's capacity less the overhead, with the default disk", () => {
    assert.deepEqual(shape({}), {
      capacity: { cpu: 4000, memory: 16 * Gi, pods: 58, 'ephemeral-storage': 20 * Gi },
      allocatable: { cpu: 3920, memory: 16 * Gi - 1124 * Mi, pods: 58, 'ephemeral-storage': 17 * Gi },
      volumeLimits: { ebs: 25 },
    });
  });

  it('takes ephemeral storage from the marked disk, else the first', () => {
    const storage = (ephemeral: boolean) =>
      shape({ disks: [{ size: '30Gi' }, { device: '/dev/xvdb', size: '100Gi', ephemeral }] }).capacity[
        'ephemeral-storage'
      ];
    assert.deepEqual([storage(false), storage(true)], [30 * Gi, 100 * Gi]);
  });

  it("puts kubeReserved and thresholds in place of the catalog's, and systemReserved on top", () => {
    const kubelet = {
      maxPods: 20,
      kubeReserved: { cpu: '200m', memory: '2Gi', 'ephemeral-storage': 0 },
      systemReserved: { cpu: '100m', memory: '1Gi' },
      evictionHard: { 'memory.available': '25%', 'nodefs.available': '5Gi' },
    };
    assert.deepEqual(shape({ kubelet }).allocatable, {
      cpu: 3700,
      memory: 9 * Gi,
      pods: 20,
      'ephemeral-storage': 15 * Gi,
    });
  });

  it('keeps the default eviction threshold when only kubeReserved is set', () => {
    assert.equal(
      shape({ kubelet: { kubeReserved: { memory: '2Gi' } } }).allocatable.memory,
      14 * Gi - 100 * Mi,
    );
  });

  it('takes huge pages out of memory, and never goes below zero', () => {
    const { allocatable } = shape({
      planning: { resources: { 'hugepages-2Mi': '1Gi' } },
      kubelet: { systemReserved: { cpu: 9 } },
    });
    assert.equal(allocatable['hugepages-2Mi'], Gi);
    assert.equal(allocatable.memory, 15 * Gi - 1124 * Mi);
    assert.equal(allocatable.cpu, 0);
  });

  it('has the lower of the declared attach limit and what its disks leave', () => {
    const disks = [{}, { device: '/dev/xvdb' }];
    assert.deepEqual(shape({ disks, planning: { volumeLimits: { ebs: 30, other: 7 } } }).volumeLimits, {
      ebs: 24,
      other: 7,
    });
    assert.deepEqual(shape({ planning: { volumeLimits: { ebs: 5 } } }).volumeLimits, { ebs: 5 });
  });

  it('derives the region from the zone', () => {
    const regions = {
      'us-east-1a': 'us-east-1',
      'us-east-1-bos-1a': 'us-east-1',
      'us-gov-west-1b': 'us-gov-west-1',
      'local-a': 'local',
    };
    for (const [zone, region] of Object.entries(regions))
      assert.equal(offeringLabels(type, { zone, capacityType: 'spot' })[labels.region], region);
  });
});
