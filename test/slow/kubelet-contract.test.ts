import assert from 'node:assert/strict';
import { LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import { exitAnnotation, stopAnnotation } from '../../operator/sandbox/index.js';
import { Event, type Logger, Node, Pod } from '../../operator/sdk/index.js';
import { kubeletContract } from '../support/kubelet-contract.js';
import { busybox } from '../support/objects/stories.js';
import { conditionOf, until, useStories } from '../support/operator.js';
import { launchRequest, templateSpec } from '../support/launch.js';

describe('a simulated kubelet', () => {
  const complaints: string[] = [];
  const ignore = () => undefined;
  const complain = (_: unknown, message?: string) => void complaints.push(message ?? '');
  const log: Logger = { debug: ignore, info: ignore, warn: complain, error: complain, child: () => log };
  const sandbox = kubeletContract({ machines: 'simulated', log });

  // The rest is about ways of staging that real machines do not have.
  const story = useStories();
  async function launch(claim: string, userData = '', image = 'image-1') {
    const request = launchRequest(claim, {
      template: templateSpec({ userData: `bootSeconds: 0\n${userData}` }),
      images: { amd64: image },
    });
    const { machine } = await new LocalCloud(sandbox()).launch(request, new AbortController().signal);
    return machine!.providerID.split('/').at(-1)!;
  }
  const createPod = (name: string, nodeName: string, annotations = {}, more = {}) =>
    sandbox().client.create(Pod, {
      metadata: { name, namespace: 'default', annotations },
      spec: { nodeName, containers: [busybox()], ...more },
    });
  const getPod = (name: string) => sandbox().client.get(Pod, name, 'default');
  const reaches = (name: string, phase: string) =>
    until(async () => assert.equal((await getPod(name))?.status?.phase, phase));
  const warningAbout = (name: string) =>
    until(async () => {
      const fieldSelector = `involvedObject.name=${name},type=Warning`;
      return (await sandbox().client.list(Event, { fieldSelector }))[0]?.message ?? false;
    });

  story('says that it does not run a script', async () => {
    const name = await launch('script', 'script: touch /var/tmp/file');
    const message = await warningAbout(name);
    assert.match(message, /does not run userData\.script/);
    assert.ok(complaints.includes(message));
    await until(async () => {
      const ready = conditionOf(await sandbox().client.get(LocalMachine, name), 'Ready');
      assert.deepEqual([ready?.reason, ready?.message], ['ScriptNotRun', message]);
    });
  });

  story('lets a container exit only on the image that its annotation names', async () => {
    const annotations = { [exitAnnotation]: '1 after 0s on v2' };
    const spec = { restartPolicy: 'Never' };
    await createPod('on-v1', await launch('v1', '', 'al2023-v1-amd64'), annotations, spec);
    await reaches('on-v1', 'Running');
    await createPod('on-v2', await launch('v2', '', 'al2023-v2-amd64'), annotations, spec);
    await reaches('on-v2', 'Failed');
    assert.equal((await getPod('on-v1'))?.status?.phase, 'Running');
  });

  story('holds back a pod whose annotation it cannot read, and says why', async () => {
    const pod = await createPod('mistaken', await launch('mistaken'), { [exitAnnotation]: '256 after 1s' });
    assert.match(await warningAbout('mistaken'), /exit must be like "1 after 75s"/);
    assert.equal((await getPod('mistaken'))?.status?.phase, 'Pending');
    await sandbox().client.patch(Pod, pod, { metadata: { annotations: { [exitAnnotation]: null } } });
    await reaches('mistaken', 'Running');
  });

  story('opens with a disk that is full from the start, shows pressure later, and recovers', async () => {
    const { client } = sandbox();
    const name = await launch('full', 'fault: DiskFull');
    const pressure = async () => conditionOf(await client.get(Node, name), 'DiskPressure');
    await until(async () => (await pressure())?.status === 'True');
    const ready = conditionOf(await client.get(Node, name), 'Ready');
    assert.ok(
      Date.parse((await pressure()).lastTransitionTime) - Date.parse(ready.lastTransitionTime) >= 10_000,
    );
    await client.patch(LocalMachine, name, { spec: { fault: null } });
    await until(async () => (await pressure()).status === 'False');
  });

  story("leaves a slow pod of a removed Node to Kubernetes' collector", async () => {
    const name = await launch('removed');
    await createPod('lingers', name, { [stopAnnotation]: 'slow' });
    await createPod('goes', name);
    await Promise.all([reaches('lingers', 'Running'), reaches('goes', 'Running')]);
    await sandbox().client.delete(LocalMachine, name);
    await sandbox().client.delete(Node, name);
    await until(async () => !(await getPod('goes')));
    assert.equal((await getPod('lingers'))?.status?.phase, 'Running');
  });
});
