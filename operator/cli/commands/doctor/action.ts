import { type Catalog, NodePool, NodeTemplate } from '../../../../crds/index.js';
import type { Cloud, Images } from '../../../cloud/cloud.js';
import type { Connection, Doctor, Examination } from '../../../cloud/provider.js';
import { bold, green, yellow } from '../../../report/lines.js';
import { count, some } from '../../../report/words.js';
import { isAllowed } from '../../../sdk/access.js';
import { type Client, connect, messageOf, systemClock } from '../../../sdk/index.js';
import { snapshotKinds } from '../../../snapshot/kinds/index.js';
import { readTemplate } from '../../../snapshot/pool.js';
import type { ChosenCloud } from '../../flags/providers.js';
import { checkInstalled } from '../../installed.js';
import { createLog } from '../../log.js';
import { createOperator } from '../../operator.js';
import { print } from '../../output.js';
import type { ClusterOptions } from '../../read/live-cluster.js';
import { examinedPools } from './first-launch.js';

export interface DoctorOptions extends ClusterOptions {
  readonly clusterName: string;
  readonly serviceAccount: string;
}

/** Runs every check that can still tell something after the failures before it. */
export async function doctor({ provider, flags }: ChosenCloud, options: DoctorOptions): Promise<void> {
  const { kubeconfig, context, namespace, clusterName } = options;
  const settings = { clusterName, flags, log: createLog('warn', process.stderr.fd) };
  const own = await provider.doctor?.();
  const account = accountOf(options);
  const { signal } = new AbortController();
  let failures = 0;
  const check: Examination<Connection>['check'] = async (subject, work) => {
    try {
      const found = await work();
      print([
        typeof found === 'string'
          ? [green('ok    '), `${subject}: ${found}`]
          : [yellow('note  '), `${subject}: ${found.note}`],
      ]);
      return true;
    } catch (error) {
      failures++;
      const remedy = own?.remedies.find(([pattern]) => pattern.test(messageOf(error)))?.[1];
      print([[bold('FAIL  '), `${subject}: ${messageOf(error)}`], ...(remedy ? [[`      ${remedy}`]] : [])]);
      return false;
    }
  };

  const client = await connect({ kubeconfig, context });
  let connection: Connection | undefined;
  try {
    const isInstalled = await check('CRDs', () =>
      checkInstalled(client, namespace, provider).then(() => 'installed'),
    );
    await check('RBAC', () => checkRbac(client, options));
    let isReached = true;
    if (own) {
      // Connecting is part of the check, as it fails without a region.
      isReached = await check('Credentials', async () => {
        connection = await provider.connect(settings);
        return own.credentials({ connection, client, settings, account, signal, check });
      });
    } else connection = await provider.connect(settings);
    if (connection && isReached) {
      const examination = { connection, client, settings, account, signal, check };
      const cloud = connection.cloud(client, namespace);
      let catalog: Catalog | undefined;
      await check('Catalog', async () => {
        catalog = await cloud.catalog(signal);
        return count(catalog.instanceTypes.length, 'instance type');
      });
      await check('Machines', async () => `${(await cloud.list(signal)).length} of this cluster`);
      await own?.account(examination);
      if (isInstalled) await checkTemplates(cloud, catalog, examination, own);
    }
  } finally {
    client.close();
    connection?.close();
  }
  if (failures > 0) throw new Error(`${count(failures, 'check')} failed.`);
}

async function checkTemplates(
  cloud: Cloud,
  catalog: Catalog | undefined,
  examination: Examination<Connection>,
  own: Doctor<Connection> | undefined,
): Promise<void> {
  const { client, check, signal } = examination;
  const [templates, allPools] = await Promise.all([client.list(NodeTemplate), client.list(NodePool)]);
  if (templates.length === 0)
    print([['note  There is no NodeTemplate, so images, subnets and launch permission were not checked.']]);
  for (const object of templates) {
    const { name, spec, invalid } = readTemplate(object);
    if (!spec) {
      await check(`NodeTemplate ${name}`, () => Promise.reject(new Error(`${invalid ?? ''}. Correct it.`)));
      continue;
    }
    let images: Images | undefined;
    await check(`Images of ${name}`, async () => {
      images = await cloud.resolve(spec, signal);
      return Object.values(images).join(', ');
    });
    if (!own) continue;
    // The provider's own check reports a network that cannot be resolved.
    const network = images && (await cloud.network?.(spec, signal).catch(() => undefined));
    const pools =
      images && network && catalog
        ? examinedPools({ object, images, network }, allPools, catalog, systemClock.now())
        : [];
    await own.template(examination, { name, spec, images, pools });
  }
}

const accountOf = ({ namespace, serviceAccount }: DoctorOptions): Examination<Connection>['account'] => ({
  user: `system:serviceaccount:${namespace}:${serviceAccount}`,
  groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`],
});

/** Asks the API server about each verb that the operator declares, without its optional features. */
async function checkRbac(client: Client, options: DoctorOptions): Promise<string> {
  const { namespace } = options;
  const log = createLog('error', process.stderr.fd);
  const settings = { client, log, namespace, gitCacheDir: 'unused', leaderElect: true, steer: false };
  const { cluster, namespaces } = createOperator(settings).rbac();
  const { user, groups } = accountOf(options);
  const optional = snapshotKinds.flatMap((it) => (it.optional ? it.kind.plural : []));
  const denied: string[] = [];
  const doneWithout = new Set<string>();
  for (const [scope, rules] of Object.entries({ '': cluster, ...namespaces })) {
    for (const {
      apiGroups: [group],
      resources: [path = ''],
      verbs,
    } of rules) {
      const [resource, subresource] = path.split('/');
      for (const verb of verbs) {
        const resourceAttributes = { namespace: scope, group, resource, subresource, verb };
        if (await isAllowed(client, { user, groups, resourceAttributes })) continue;
        if (optional.includes(path)) doneWithout.add(path);
        else denied.push(`${verb} ${path}`);
      }
    }
  }
  const lack =
    doneWithout.size > 0 ? `, and goes without ${[...doneWithout].join(', ')}, which it may not read` : '';
  if (denied.length === 0) return `${user} may do all that the operator needs${lack}`;
  throw new Error(
    `${user} may not ${some(denied, 5)}. Install or upgrade the Helm chart, or correct --service-account.`,
  );
}
