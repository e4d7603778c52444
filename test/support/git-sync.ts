// The Git sync alone on a real API server, with real git. Both can be made to fail.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { addGitSync, createGitCache, syncRequestAnnotation } from '../../gitops/index.js';
import { HttpTransport } from '../../operator/sdk/connect.js';
import { findCluster } from '../../operator/sdk/kubeconfig.js';
import { Client, connect, CustomResourceDefinition, Operator } from '../../operator/sdk/index.js';
import { eventually, useControlPlane } from './control-plane.js';
import { createRepo, writeFiles } from './git.js';

const kinds = [GitSource, NodePool, NodeTemplate];
const quiet = { debug() {}, info() {}, warn() {}, error() {}, child: () => quiet };
export const until = (check) => eventually(check, { interval: 15, timeout: 20_000 });

/** Stands before git on PATH. The file `fault` says what befalls one call: `SKIP kill`, or `SKIP PERCENT` of its output. */
const gitScript = (git: string, dir: string) => `#!/bin/sh
[ -f '${dir}/fault' ] && [ -n "$GIT_DIR" ] && read skip fault < '${dir}/fault' || exec '${git}' "$@"
[ "$skip" -gt 0 ] && { echo "$((skip - 1)) $fault" > '${dir}/fault'; exec '${git}' "$@"; }
rm -f '${dir}/fault'
'${git}' "$@" > '${dir}'/out.$$ || exit
[ "$fault" = kill ] && { head -c 60 '${dir}'/out.$$; kill -9 $$; }
head -c $(($(wc -c < '${dir}'/out.$$) * fault / 100)) '${dir}'/out.$$
`;

/** Each test of the enclosing `describe` gets an empty cluster, a new repository and a running sync. */
export function useGitSync() {
  afterEach(() => world.reset());
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  let dir, path, stop;
  let requests = 0;
  const repos = [];

  const world = {
    client: undefined,
    repo: undefined,
    /** The names that the sync asked to delete, and `KIND NAME` for each object that it wrote. */
    deleted: [],
    written: [],
    /** Awaited before each of the sync's requests but a watch. It may give a Status to answer with. */
    beforeRequest: undefined,
    /** Awaited before each read of a commit. */
    beforeRead: undefined,

    get kubeconfig() {
      return plane().kubeconfig;
    },

    newRepo() {
      repos.push(createRepo());
      return repos.at(-1);
    },

    /** After `skip` more calls, git is killed, or exits well with only a percentage of its output. */
    failGit: (skip: number, fault: 'kill' | number) =>
      writeFileSync(join(dir, 'fault'), `${skip} ${fault}\n`),
    mendGit: () => rmSync(join(dir, 'fault'), { force: true }),

    async start() {
      const transport = new HttpTransport(await findCluster({ kubeconfig: plane().kubeconfig }, {}));
      const client = new Client({
        server: transport.server,
        close: () => transport.close(),
        async send(request) {
          const status = request.watch ? undefined : await world.beforeRequest?.(request);
          if (status) return { status: status.code, body: [JSON.stringify({ kind: 'Status', ...status })] };
          const [, plural, name] = /\/(nodepools|nodetemplates)\/([^/?]+)/.exec(request.path) ?? [];
          if (name && request.method === 'DELETE') world.deleted.push(name);
          if (name && request.method === 'PATCH' && !request.path.includes('dryRun'))
            world.written.push(`${plural} ${name}`);
          return transport.send(request);
        },
      });
      const operator = new Operator({ name: 'poolwright', client, log: quiet });
      const cacheDir = mkdtempSync(join(dir, 'cache-'));
      const git = createGitCache({ cacheDir, allowLocalGit: true });
      const read = async (...args) => (await world.beforeRead?.(...args), git.read(...args));
      addGitSync(operator, { cacheDir, git: { ...git, read } });
      const abort = new AbortController();
      const running = operator.run(abort.signal);
      stop = async () => {
        abort.abort();
        await running;
        client.close();
      };
      await operator.ready;
    },

    async stop() {
      await stop?.();
      stop = undefined;
    },

    addSource: (name: string, spec = {}) =>
      world.client.create(GitSource, {
        metadata: { name },
        spec: { url: world.repo.url, path: name, interval: '1h', ...spec },
      }),

    /** Asks for a sync, and gives a function that reads the status once that has ended. */
    async request(name: string, spec = {}) {
      const request = String(++requests);
      const metadata = { annotations: { [syncRequestAnnotation]: request } };
      await world.client.patch(GitSource, name, { metadata, spec });
      return async () => {
        const { status } = await world.client.get(GitSource, name);
        assert.equal(status?.lastHandledSyncRequest, request, JSON.stringify(status?.conditions));
        const { reason, message } = status.conditions.find(({ type }) => type === 'Ready');
        return { ...status, reason, message };
      };
    },

    /** Asks for a sync, and gives the status once the source reports that reason. */
    async sync(name: string, reason = 'Synced', spec = {}) {
      const read = await world.request(name, spec);
      return until(async () => {
        const status = await read();
        assert.equal(status.reason, reason, status.message);
        return status;
      });
    },

    pools: async () => (await world.client.list(NodePool)).map(({ metadata }) => metadata.name),
    ownerOf: async (name: string) =>
      (await world.client.get(NodePool, name)).metadata.annotations['poolwright.dev/git-source'],

    async reset() {
      await world.stop();
      world.mendGit();
      Object.assign(world, { deleted: [], written: [], beforeRequest: undefined, beforeRead: undefined });
      for (const kind of kinds)
        await world.client.request({ method: 'DELETE', path: `/apis/${kind.apiVersion}/${kind.plural}` });
      for (const repo of repos.splice(0)) repo.remove();
    },
  };

  before(async () => {
    world.client = await connect({ kubeconfig: plane().kubeconfig });
    for (const kind of kinds) await world.client.create(CustomResourceDefinition, kind.crd());
    for (const kind of kinds) await until(() => world.client.list(kind));
    dir = mkdtempSync(join(tmpdir(), 'poolwright-sync-'));
    const git = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
    writeFiles(dir, { 'bin/git': gitScript(git, dir) });
    chmodSync(join(dir, 'bin/git'), 0o755);
    path = process.env.PATH;
    process.env.PATH = [join(dir, 'bin'), path].join(delimiter);
  });
  beforeEach(async () => {
    world.repo = world.newRepo();
    await world.start();
  });
  after(() => {
    process.env.PATH = path;
    world.client?.close();
    rmSync(dir, { recursive: true, force: true });
  });
  return world;
}
