import { runProcess } from '../cli/execute.js';
import type { Provider } from '../cloud/provider.js';
import { providers } from '../cloud/providers.js';
import type { OwnProvider } from './define.js';

/** Makes this process the `poolwright` command, with your provider as one more choice of `--cloud`. */
export async function runWithProvider(own: OwnProvider): Promise<void> {
  const { name } = own;
  if (providers.some((it) => it.name === name))
    throw new Error(`poolwright has a provider ${name} of its own. Choose another name.`);
  const provider: Provider = {
    name,
    // Under a default name, two clusters would end each other's machines.
    flags: { clusterName: 'a name that no other cluster has', own: own.flags },
    async connect(settings) {
      const cloud = await own.connect(settings);
      return { cloud: () => cloud, catalog: (signal) => cloud.catalog(signal), close: () => undefined };
    },
    checksPlans: true,
    checkTemplate: () =>
      Promise.resolve((template) => {
        if (template.provider ?? !(template.aws ?? template.clusterApi)) own.check(template);
        return [];
      }),
  };
  await runProcess([...providers, provider]);
}
