import { defaultNamespace, resources } from '../../crds/index.js';
import { LocalMachine } from '../cloud/local/index.js';
import { type Client, Namespace } from '../sdk/index.js';
import { installDefinitions } from './definitions.js';

/** Adds our resources and our namespace to a cluster, and waits until each resource is served. */
export async function installResources(client: Client): Promise<void> {
  await client.apply(Namespace, { metadata: { name: defaultNamespace } });
  await installDefinitions(client, [...resources, LocalMachine]);
}
