// An operator that serves one web page for each Site.
import {
  ConfigMap,
  defineResource,
  Deployment,
  type Operator,
  progressing,
  ready,
  stalled,
} from 'poolwright/sdk';
import { z } from 'zod';

export const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  plural: 'sites',
  scope: 'Namespaced',
  description: 'A web page, in a shared layout.',
  spec: z.strictObject({
    body: z.string().describe('The HTML of the page.'),
    layout: z.string().default('layout').describe('A ConfigMap whose key `html` has {body} in it.'),
    replicas: z.int().min(1).default(2).describe('How many servers to run.'),
  }),
  status: z.object({ serving: z.int().describe('How many servers are Ready.') }),
});

export function addSites(operator: Operator): void {
  const configMaps = operator.cache(ConfigMap);
  operator.controller({
    name: 'site',
    for: Site,
    owns: [ConfigMap, Deployment],
    async reconcile({ metadata: { name, namespace }, spec }, ctx) {
      // This read subscribes: the Site runs again when the layout appears or changes.
      const layout = ctx.get(configMaps, spec.layout, namespace)?.data?.html;
      if (!layout) return stalled('NoLayout', `Create the ConfigMap ${spec.layout}, with the key html.`);

      await ctx.apply(ConfigMap, { data: { 'index.html': layout.replace('{body}', () => spec.body) } });
      const labels = { site: name };
      const volumeMounts = [{ name: 'page', mountPath: '/usr/share/nginx/html' }];
      const { status } = await ctx.apply(Deployment, {
        spec: {
          replicas: spec.replicas,
          selector: { matchLabels: labels },
          template: {
            metadata: { labels },
            spec: {
              containers: [{ name: 'server', image: 'nginx', volumeMounts }],
              volumes: [{ name: 'page', configMap: { name } }],
            },
          },
        },
      });

      const serving = status?.readyReplicas ?? 0;
      return serving >= spec.replicas
        ? ready({ status: { serving } })
        : progressing('Starting', `${serving} of ${spec.replicas} servers are Ready.`, {
            status: { serving },
          });
    },
  });
}
