// What both suites stand on: a real control plane with nothing of ours in it, and Git servers for the chart and the pools.
import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { labels } from '../../crds/index.js';
import { spawnTethered } from '../../operator/sandbox/process.js';
import { connect, Node } from '../../operator/sdk/index.js';
import { chart, objectsIn } from '../support/chart.js';
import { runCli, useFolders } from '../support/cli.js';
import { useControlPlane } from '../support/control-plane.js';
import { serveHttp } from '../support/git-servers.js';
import { createRepo } from '../support/git.js';
import { nameOf, until } from '../support/operator.js';
import { runProgram } from '../support/programs.js';
import { startOperatorNode } from './operator-node.js';

const yamlOf = (objects: object[]) => objects.map((it) => stringify(it)).join('---\n');

export function useStage() {
  const programs = new Map<string, ReturnType<typeof spawnTethered>>();
  const [repos, servers] = [{}, {}];
  after(async () => {
    await Promise.all([stage.node?.stop(), ...[...programs.values()].map((it) => it.kill())]);
    for (const server of Object.values(servers)) server.stop();
    for (const repo of Object.values(repos)) repo.remove();
    stage.client?.close();
  });
  afterEach(async function () {
    if (this.currentTest?.state !== 'failed') return;
    for (const [name, program] of programs) console.error(`${name}:\n${program.tail()}`);
    for (const { output } of stage.node.processes.values()) console.error(output.stderr.slice(-3000));
  });
  const plane = useControlPlane();
  const folder = useFolders();

  const stage = {
    client: undefined,
    node: undefined,
    dir: '',
    get kubeconfig() {
      return plane().kubeconfig;
    },

    async prepareFor(namespace: string, crds: string) {
      await stage.kubectl(['create', 'namespace', namespace]);
      await stage.kubectl(['apply', '--server-side', '-f', crds]);
      // It fails on a CRD that has no conditions yet.
      await until(() => stage.kubectl(['wait', '--for=condition=Established', 'crd', '--all']));
    },
    /** Starts one of the tool's programs, with none of the user's environment. */
    start(name: string, program: string, args: string[], env = {}) {
      const own = {
        PATH: process.env.PATH,
        HOME: stage.dir,
        TMPDIR: stage.dir,
        KUBECONFIG: stage.kubeconfig,
        ...env,
      };
      programs.set(name, spawnTethered(program, args, { log: join(stage.dir, `${name}.log`), env: own }));
    },
    kubectl: (args: string[], objects?: object[]) =>
      runProgram('kubectl', objects ? [...args, '-f', '-'] : args, {
        kubeconfig: stage.kubeconfig,
        input: objects && yamlOf(objects),
      }),
    async poolwright(...args: string[]) {
      const { code, stdout, stderr } = await runCli([...args, '--kubeconfig', stage.kubeconfig]);
      assert.equal(code, 0, stderr);
      return stdout;
    },

    /** An example's objects, with nothing changed but the addresses of its repositories. */
    example: (path: string) =>
      objectsIn(
        readFileSync(`examples/${path}`, 'utf8').replace(
          /https:\/\/git\.example\.com\/platform\/(\w+)\.git/g,
          (_, name) => servers[name].url,
        ),
      ),

    /** Commits these folders of the pools' repository, each as one file and a kustomization. */
    commit(folders: Record<string, object[]>): string {
      const files = Object.entries(folders).flatMap(([name, objects]) => [
        [`${name}/kustomization.yaml`, `resources: [${objects.length > 0 ? 'all.yaml' : ''}]\n`],
        [`${name}/all.yaml`, objects.length > 0 ? yamlOf(objects) : null],
      ]);
      return repos.pools.commit(Object.fromEntries(files));
    },

    nodes: async (pool?: string) =>
      (await stage.client.list(Node, { labelSelector: pool ? `${labels.pool}=${pool}` : labels.pool }))
        .map(nameOf)
        .sort(),

    /** Holds the operator still for a while, as a busy or restarting one would be. */
    delayOperator(ms: number) {
      const { child } = stage.node.processes.get('poolwright');
      child.kill('SIGSTOP');
      setTimeout(() => child.kill('SIGCONT'), ms);
    },
  };

  before(async () => {
    stage.dir = folder();
    stage.client = await connect({ kubeconfig: plane().kubeconfig });
    for (const name of ['poolwright', 'pools']) servers[name] = await serveHttp((repos[name] = createRepo()));
    cpSync(chart, join(repos.poolwright.dir, 'deploy/chart'), { recursive: true });
    repos.poolwright.commit({});
    stage.node = await startOperatorNode({ client: stage.client, controlPlane: plane() });
  });
  return stage;
}
