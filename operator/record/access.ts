import { hasCode, type Client, type Kind } from '../sdk/index.js';
import { optionalKinds, recordedKinds } from './kinds.js';

const requiredKinds = recordedKinds.filter((kind) => !optionalKinds.includes(kind));

async function isForbidden(
  client: Client,
  { group, apiVersion, plural }: Kind,
  verb: string,
): Promise<boolean> {
  try {
    await client.request({
      path: `${group ? '/apis' : '/api'}/${apiVersion}/${plural}`,
      query: {
        fieldSelector: 'metadata.name=poolwright-access-check',
        ...(verb === 'watch' && { watch: true, timeoutSeconds: 1 }),
      },
    });
    return false;
  } catch (error) {
    if (hasCode(error, 403)) return true;
    throw error;
  }
}

/** Tries each request, as a cache that may list but not watch would start, and then never change. */
export async function checkAccess(client: Client): Promise<void> {
  const refusals = await Promise.all(
    ['list', 'watch'].map(async (verb) => {
      const answers = await Promise.all(requiredKinds.map((kind) => isForbidden(client, kind, verb)));
      const plurals = requiredKinds.filter((_, index) => answers[index]).map(({ plural }) => plural);
      if (plurals.length === 0) return [];
      return [
        `${verb} ${plurals.length === requiredKinds.length ? 'anything that is recorded' : plurals.join(', ')}`,
      ];
    }),
  );
  if (refusals.flat().length > 0)
    throw new Error(
      `You may not ${refusals.flat().join(', or ')} across the cluster at ${client.server}. Ask for the ClusterRole in examples/record.yaml.`,
    );
}
