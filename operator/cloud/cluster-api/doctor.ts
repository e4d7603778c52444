// What `poolwright doctor` asks of a management cluster. It launches nothing.
import { imageKeyOf } from '../../../crds/index.js';
import { isAllowed } from '../../sdk/access.js';
import type { Doctor, Examination } from '../provider.js';
import { failureDomainOf } from './instance-type.js';
import { isUsable } from './inventory.js';
import { CapiMachine } from './kinds.js';
import { machineOf } from './manifests.js';
import { permissions } from './permissions.js';
import { type ClusterApiConnection, kubeconfigFlag } from './provider.js';

export const doctor: Doctor<ClusterApiConnection> = {
  remedies: [
    [
      /forbidden/i,
      `Upgrade the chart. With ${kubeconfigFlag}, apply deploy/cluster-api/management.yaml in that cluster.`,
    ],
  ],

  async credentials({ connection, client, signal }) {
    const { management } = connection.cloud(client);
    await management.cluster(signal);
    return `they reach the Cluster ${management.namespace}/${management.clusterName} at ${management.client.server}`;
  },

  async account(examination) {
    const { connection, client, signal, check } = examination;
    await check('Management RBAC', () => checkAccess(examination));
    await check('Control plane', async () => {
      const { version, hold } = await connection.cloud(client).inventory(signal);
      if (hold) return { note: `nothing is launched, as ${hold}.` };
      return version
        ? `it runs ${version}`
        : { note: 'it reports no version, so launches are not held during its upgrades.' };
    });
  },

  async template({ connection, client, signal, check }, { name, spec, images, pools }) {
    if (!images) return;
    const cloud = connection.cloud(client);
    const { faults = [], warnings = [] } = await cloud.network(spec, signal);
    for (const note of warnings)
      await check(`NodeTemplate ${name}`, () =>
        faults.includes(note) ? Promise.reject(new Error(`${note}.`)) : Promise.resolve({ note: `${note}.` }),
      );
    const { cluster, entries } = await cloud.inventory(signal);
    for (const { deployment, type } of entries
      .filter(isUsable)
      .filter((it) => imageKeyOf(it.type.name) in images))
      await check(`MachineDeployment ${type.name}`, async () => {
        const recipe = deployment.spec.template.spec;
        const zones = type.offerings.map(({ zone }) => zone);
        const offering = {
          instanceType: type.name,
          zone: zones[0] ?? '',
          capacityType: 'on-demand',
          price: 1,
        };
        const failureDomain = failureDomainOf(deployment, cluster, offering.zone);
        const machine = machineOf('poolwright-dry-run', deployment, recipe, { offering, failureDomain });
        await cloud.management.client.create(CapiMachine, machine, { dryRun: true });
        return `a Machine is allowed, with ${String(type.capacity.cpu)} CPUs and ${String(type.capacity.memory)} in ${zones.join(', ')}`;
      });
    for (const { name: pool, request } of pools)
      await check(`Launch of ${pool}`, () =>
        request
          ? Promise.resolve(`its first node would be ${request.offerings[0]?.instanceType ?? ''}`)
          : Promise.reject(
              new Error('It can launch nothing. Run poolwright validate with --catalog to see why.'),
            ),
      );
  },
};

/** In the same cluster it asks for the operator's account. In another it asks for the kubeconfig, which is the operator's too. */
async function checkAccess({
  connection,
  client,
  settings,
  account,
}: Examination<ClusterApiConnection>): Promise<string> {
  const { client: there, namespace } = connection.cloud(client).management;
  const isRemote = settings.flags[kubeconfigFlag] !== undefined;
  const denied: string[] = [];
  for (const { apiGroups, resources, verbs } of permissions.machines)
    for (const group of apiGroups)
      for (const verb of verbs) {
        const resourceAttributes = { namespace, group, resource: resources[0], verb };
        const allowed = await isAllowed(there, { ...(!isRemote && account), resourceAttributes });
        if (!allowed) denied.push(`${verb} ${[resources[0], group || []].flat().join('.')}`);
      }
  const who = isRemote ? kubeconfigFlag : account.user;
  if (denied.length > 0)
    throw new Error(`In ${namespace} it is forbidden for ${who} to ${denied.slice(0, 5).join(', ')}.`);
  return `${who} may do all that is needed in ${namespace}`;
}
