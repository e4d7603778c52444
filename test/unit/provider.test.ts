import assert from 'node:assert/strict';
import { z } from 'zod';
import { templateHash } from '../../crds/index.js';
import { localCatalog } from '../../operator/cloud/local/index.js';
import { contractChecks, defineProvider } from '../../operator/provider/index.js';
import { imageSourceOf } from '../../operator/snapshot/images.js';
import { offering, templateSpec } from '../support/launch.js';

/** A cloud in memory. `breaks` gives methods that take the place of the sound ones. */
function providerWith(breaks: (sound, all) => object = () => ({})) {
  const all = new Map();
  const provider = defineProvider({
    name: 'memory',
    schema: z.strictObject({ image: z.string() }),
    connect({ clusterName: owner }, settingsOf) {
      const list = async () =>
        [...all.values()].filter((it) => it.owner === owner).map(({ machine }) => machine);
      const find = async (claim) => (await list()).find((it) => it.claim === claim);
      const sound = {
        ...{ list, find, catalog: async () => localCatalog },
        resolve: async (template) => ({ amd64: settingsOf(template).image }),
        async launch({ claim, offerings }) {
          const at = offerings.findIndex(({ zone }) => zone === 'local-a');
          if (at < 0) return { machine: undefined, soldOut: offerings };
          const machine = {
            claim,
            providerID: `id-${claim}`,
            offering: offerings[at],
            launchedAt: Date.now(),
            state: 'running',
          };
          all.set(claim, { owner, machine });
          return { machine, soldOut: offerings.slice(0, at) };
        },
        terminate: async ({ claim }) => void ((await find(claim)) && all.delete(claim)),
        release: async ({ claim }) => void ((await find(claim)) && delete all.get(claim).owner),
      };
      return { ...sound, ...breaks(sound, all) };
    },
  });
  return { provider, exists: ({ claim }) => all.has(claim) };
}

async function failuresOf(breaks?) {
  const { provider, exists } = providerWith(breaks);
  const checks = contractChecks({
    open: (clusterName) => provider.connect({ clusterName, flags: {} }),
    ...{
      exists,
      offering: offering(),
      timeout: 50,
      template: { provider: { image: 'a' } },
      badTemplates: [{}],
    },
  });
  const results = await Promise.allSettled(checks.map((check) => check.run()));
  return results.filter(({ status }) => status === 'rejected').length;
}

describe('the contract suite', () => {
  it('passes a sound cloud', async () => assert.equal(await failuresOf(), 0));

  const launchedAs = (change) => (sound) => ({
    async launch(request) {
      const result = await sound.launch(request);
      if (result.machine) Object.assign(result.machine, change);
      return result;
    },
  });
  const broken = {
    'finds any machine for a claim': ({ list }) => ({ find: async () => (await list())[0] }),
    'ends all machines with one': ({ list, terminate }) => ({
      terminate: async () => Promise.all((await list()).map(terminate)),
    }),
    'gives all machines one id': launchedAs({ providerID: 'id' }),
    'counts time in seconds': launchedAs({ launchedAt: Date.now() / 1000 }),
    'lists only one machine': ({ list }) => ({ list: async () => (await list()).slice(0, 1) }),
    'lists nothing in a poll': ({ list }) => ({ list: async (_, purpose) => (purpose ? [] : list()) }),
    'needs a whole machine to end one': ({ terminate }) => ({
      terminate: async (it) => it.offering && terminate(it),
    }),
    'says that an ended machine runs': () => ({ fateOf: async () => ({ type: 'running' }) }),
    'ends what it should release': ({ terminate }) => ({ release: terminate }),
    'releases what it should end': ({ release }) => ({ terminate: release }),
    "ends another cluster's machine": (_, all) => ({ terminate: async ({ claim }) => all.delete(claim) }),
    'cannot tell a network': () => ({ network: () => Promise.reject(new Error('no')) }),
  };
  for (const [fault, breaks] of Object.entries(broken))
    it(`fails a cloud that ${fault}`, async () => assert.ok((await failuresOf(breaks)) > 0));
});

describe("a provider of one's own", () => {
  it('has its catalog checked', async () => {
    const { provider } = providerWith(() => ({
      catalog: async () => ({ ...localCatalog, instanceTypes: [{ name: 'a', capacity: { cpu: 'four' } }] }),
    }));
    await assert.rejects(
      (await provider.connect({})).catalog(),
      /memory gave a bad catalog: instanceTypes.0.capacity.cpu/,
    );
  });

  it('has a block that is hashed, whatever the order of its keys', () => {
    const blocks = [undefined, {}, { a: 1, b: { c: 1, d: 2 } }, { b: { d: 2, c: 1 }, a: 1 }, { a: 2 }];
    for (const of of [
      imageSourceOf,
      (template) => templateHash({ template, labels: {}, taints: [], startupTaints: [] }),
    ]) {
      const all = blocks.map((provider) => of(templateSpec({ provider })));
      assert.deepEqual(
        all.map((it) => all.indexOf(it)),
        [0, 0, 2, 2, 4],
      );
    }
  });
});
