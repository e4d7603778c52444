// The NodeTemplate controller. It asks the cloud which images and networks a template resolves to (images.ts), and
// shows the answer in its status. It keeps a deleted template until no pool uses it. A change to a template becomes a
// revision in nodepool/, once for each pool that uses it.
import { finalizer, NodeTemplate } from '../../../crds/index.js';
import {
  type ConditionUpdate,
  type ControllerHandle,
  type Operator,
  progressing,
  ready,
  stalled,
} from '../../sdk/index.js';
import { withImages } from '../../snapshot/images.js';
import { readTemplate } from '../../snapshot/pool.js';
import type { Dependencies } from '../shared/index.js';
import { awaitedRolls } from './awaited-rolls.js';
import type { ImageResolver } from './images.js';

/** A template is Ready only once its pools reflect it, so that a tool which waits for both sees the roll. */
export function addNodeTemplateController(
  operator: Operator,
  deps: Dependencies,
  resolver: ImageResolver,
): ControllerHandle {
  const namesOf = (pools: readonly { readonly metadata: { readonly name: string } }[]): string[] =>
    pools.map(({ metadata }) => metadata.name).sort();

  return operator.controller({
    name: 'template',
    for: deps.caches.templates,
    finalizer: {
      name: finalizer,
      async cleanup({ metadata, status }, ctx) {
        const deletion = await deps.definitions.deletion(ctx.client, [NodeTemplate]);
        // With the CRD gone the operator could not start again, so it stays until the machines are released.
        if (deletion !== undefined)
          return ctx.list(deps.caches.nodeClaims).length > 0
            ? progressing('Releasing', `${deletion}. Waiting for every machine to be released.`)
            : undefined;
        const pools = namesOf(ctx.byIndex(deps.caches.pools, 'template', metadata.name));
        if (pools.length === 0) return undefined;
        const message = `It is deleted once no pool uses it. Still in use by ${pools.join(', ')}.`;
        const { images, imageHistory, subnets, securityGroups, zones, exclusions } = status ?? {};
        return progressing('InUse', message, {
          status: { pools, images, imageHistory, subnets, securityGroups, zones, exclusions },
        });
      },
    },
    async reconcile(object, ctx) {
      const { name, generation, spec, invalid = '' } = readTemplate(object);
      const users = ctx.byIndex(deps.caches.pools, 'template', name);
      const pools = namesOf(users);
      // A slip in the spec must not make every image young again.
      const kept = { pools, imageHistory: object.status?.imageHistory?.slice() };
      if (!spec) return stalled('InvalidSpec', `${invalid}. Correct NodeTemplate ${name}.`, { status: kept });
      const resolution = await resolver.resolve(spec, ctx);
      if ('rejected' in resolution) return stalled('TemplateRejected', resolution.rejected, { status: kept });

      const imageHistory = withImages(kept.imageHistory, spec, resolution.images, ctx.clock.now()).slice();
      const { faults, ...network } = resolution.network ?? {};
      const status = { pools, images: resolution.images, imageHistory, ...network };
      const behind = users.filter(
        (pool) => !pool.metadata.deletionTimestamp && pool.status?.observedTemplateGeneration !== generation,
      );
      if (behind.length === 0)
        return ready({ status, conditions: [awaitedRolls(object, users), ...degraded(faults)] });
      return progressing('WaitingForPools', `Not yet seen by ${namesOf(behind).join(', ')}.`, { status });
    },
  });
}

function degraded(faults: readonly string[] | undefined): ConditionUpdate[] {
  if (!faults) return [];
  return faults.length === 0
    ? [{ type: 'Degraded', status: false, reason: 'AllUsable' }]
    : [
        {
          type: 'Degraded',
          status: true,
          reason: 'PartlyUnusable',
          message: `${faults.slice(0, 5).join('. ')}.`,
        },
      ];
}
