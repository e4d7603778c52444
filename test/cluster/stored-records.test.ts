// The operator starts on records that a later release wrote, and on damaged ones, and loses none of them.
import assert from 'node:assert/strict';
import { annotations, labels, NodeClaim, NodePool, recordNames } from '../../crds/index.js';
import { ConfigMap, ControllerRevision, Deployment, Event } from '../../operator/sdk/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { nameOf, namespace, patience, until, useOperator } from '../support/operator.js';

describe('the operator, on stored records', function () {
  this.timeout(2 * patience);
  const rig = useOperator();
  const web = { metadata: { name: 'web', namespace: 'default' } };
  const revisions = () => rig.client.list(ControllerRevision, { namespace });
  const dataOf = async (name) => (await rig.client.get(ConfigMap, name, namespace)).data;
  const putRecord = (name, json) =>
    rig.client.apply(
      ConfigMap,
      { metadata: { name, namespace, labels: { [labels.record]: 'true' } }, data: { json } },
      { force: true },
    );
  const warned = (pattern) =>
    until(async () => {
      const events = (await rig.client.list(Event)).filter(({ reason }) => reason === 'RecordUnreadable');
      assert.match(JSON.stringify(events), pattern);
    });

  /** The data of a revision is immutable. */
  async function replaceRevision(change, notes = {}) {
    const [{ metadata, revision, data }] = await revisions();
    await rig.client.delete(ControllerRevision, { metadata });
    change(data.blueprint.template);
    const all = { ...metadata.annotations, ...notes };
    return rig.client.apply(ControllerRevision, {
      metadata: { name: metadata.name, namespace, labels: metadata.labels, annotations: all },
      revision,
      data,
    });
  }

  before(async () => {
    await rig.commit({
      'web.yaml': [storyTemplate('web'), storyPool('web', { requirements: onlyType('general.small') })],
    });
    await rig.client.create(Deployment, workload('web', { cpu: '1500m' }));
    await rig.running('web', 1);
  });

  it('obeys a freeze that was made by hand, with no label and no content', async () => {
    const freeze = await rig.client.create(ConfigMap, { metadata: { name: recordNames.freeze, namespace } });
    const overrides = async () => (await rig.client.get(NodePool, 'web')).status.overrides;
    await until(async () => assert.deepEqual(await overrides(), ['all voluntary disruption is frozen']));
    await rig.client.delete(ConfigMap, freeze);
    await until(async () => assert.equal(await overrides(), undefined));
  });

  it('scales up from a revision with an unknown field, and keeps what it cannot read when it writes', async () => {
    await rig.stop();
    const verdict = '{"result":"Fine"}';
    const stored = await replaceRevision((it) => (it.kubelet.swap = true), {
      [annotations.verdict]: verdict,
    });
    const backoff = { failures: 1, at: 0, until: 0, message: '', future: 1 };
    const memory = JSON.stringify({ future: 1, soldOut: { bad: 'soon' }, backoff: { 'future/x': backoff } });
    await putRecord(recordNames.memory, memory);
    const moment = { at: 0, reason: 'Empty', message: '', future: 1 };
    const old = { node: 'n', claim: 'c', pool: 'gone', offering: '', came: moment, went: moment, future: 1 };
    const history = JSON.stringify({ future: 1, departures: [{ node: 7 }, old] });
    await putRecord(recordNames.history, history);
    await rig.start();

    await until(async () => {
      const { json, unreadable } = await dataOf(recordNames.memory);
      const { future, backoff: kept } = JSON.parse(json);
      assert.deepEqual([future, kept['future/x'], unreadable], [1, backoff, memory]);
    });
    await rig.client.patch(Deployment, web, { spec: { replicas: 2 } });
    await rig.running('web', 2);
    const claims = await rig.claims('web');
    assert.deepEqual(
      claims.map(({ spec }) => spec.revision),
      [nameOf(stored), nameOf(stored)],
    );
    const [{ data, metadata }, ...others] = await revisions();
    assert.deepEqual([data, others], [stored.data, []]);
    assert.equal(metadata.annotations[annotations.unreadableVerdict], verdict);

    await rig.client.delete(NodeClaim, claims[0]);
    await until(async () => {
      const { json, unreadable } = await dataOf(recordNames.history);
      const { future, departures } = JSON.parse(json);
      assert.deepEqual([future, departures[0], departures.length, unreadable], [1, old, 2, history]);
    });
    for (const pattern of [/poolwright-memory.*soldOut\.bad/, /poolwright-history/, /verdict of web-/])
      await warned(pattern);
  });

  it('stalls a pool whose own revision cannot be read, until that is deleted', async () => {
    await rig.stop();
    const stored = await replaceRevision((it) => (it.image.family = 'future'));
    await rig.start();
    const { reason, message } = await rig.poolHas('web', 'Stalled');
    assert.equal(reason, 'RecordUnreadable');
    assert.match(message, /image\.family.*kubectl delete controllerrevision/);
    assert.deepEqual(await revisions(), [stored]);
    await rig.client.delete(ControllerRevision, stored);
    await rig.poolHas('web', 'Ready');
  });
});
