import { ApiError, type Client, CustomResourceDefinition, type Kind, systemClock } from '../sdk/index.js';

const patienceMs = 60_000;

/** Applies each resource's CRD, and waits until it is served. */
export async function installDefinitions(
  client: Client,
  resources: readonly (Kind<unknown> & { crd(): CustomResourceDefinition })[],
): Promise<void> {
  await Promise.all(
    resources.map(async (resource) => {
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
