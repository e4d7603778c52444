// Points the API server at the webhooks of an operator under test.
import {
  ApiError,
  type Client,
  ConfigMap,
  type CustomResourceDefinition,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
  type WebhookConfigurations,
} from '../sdk/index.js';
import { until } from './until.js';

/**
 * Returns a function that removes them. The API server takes a configuration up a moment after it is stored, so each
 * gets one more webhook, which refuses a marked ConfigMap and so shows when it is in force.
 */
export async function installWebhooks(
  client: Client,
  name: string,
  { validating, mutating }: WebhookConfigurations,
): Promise<() => Promise<void>> {
  const removals: (() => Promise<void>)[] = [];
  for (const [kind, configuration] of [
    [ValidatingWebhookConfiguration, validating],
    [MutatingWebhookConfiguration, mutating],
  ] as const) {
    const [model] = configuration?.webhooks ?? [];
    if (!configuration || !model) continue;
    const matchLabels = { [name]: kind.kind };
    const probe = {
      ...model,
      name: 'probe.poolwright.dev',
      failurePolicy: 'Fail',
      clientConfig: { ...model.clientConfig, url: new URL('/probe', model.clientConfig.url).href },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
      objectSelector: { matchLabels },
      namespaceSelector: {},
    };
    const isInForce = (): Promise<boolean> =>
      client
        .create(
          ConfigMap,
          { metadata: { name, namespace: 'default', labels: matchLabels } },
          { dryRun: true },
        )
        .then(
          () => false,
          (error: unknown) => error instanceof ApiError && error.message.includes(probe.name),
        );
    await client.apply(kind, { metadata: { name }, webhooks: [probe, ...(configuration.webhooks ?? [])] });
    await until('the webhooks are in force', isInForce);
    removals.push(async () => {
      await client.delete(kind, name);
      await until('the webhooks are out of force', async () => !(await isInForce()));
    });
  }
  return async () => {
    for (const remove of removals) await remove();
  };
}

/** Resolves once every version of the kind can be listed. */
export async function untilConverted(client: Client, { spec }: CustomResourceDefinition): Promise<void> {
  for (const { name } of spec.versions) {
    const path = `/apis/${spec.group}/${name}/${spec.names.plural}`;
    await until(`${path} can be listed; a conversion may fail`, () =>
      client.request({ path, query: { limit: 1 } }).then(
        () => true,
        () => false,
      ),
    );
  }
}
