import { defaultNamespace, resources } from '../../crds/index.js';
import { LocalMachine } from '../cloud/local/index.js';
import { ApiError, type Client, CustomResourceDefinition, Namespace, systemClock } from '../sdk/index.js';

const patienceMs = 60_000;

/** Adds our resources and our namespace to a cluster, and waits until each resource is served. */
export async function installResources(client: Client): Promise<void> {
  await client.apply(Namespace, { metadata: { name: defaultNamespace } });
  await Promise.all(
    [...resources, LocalMachine].map(async (resource) => {
      await client.apply(CustomResourceDefinition, resource.crd());
      const deadline = systemClock.now() + patienceMs;
      for (;;) {
        try {
          await client.request({ path: `/apis/${resource.apiVersion}/${resource.plural}` });
          return;
        } catch (error) {
          if (!(error instanceof ApiError) || error.code !== 404 || systemClock.now() > deadline) throw error;
        }
        await systemClock.sleep(50);
      }
    }),
  );
}
