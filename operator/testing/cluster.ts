import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { type ControlPlane, startControlPlane } from '../sandbox/control-plane.js';
import { installDefinitions } from '../sandbox/definitions.js';
import {
  type Client,
  connect,
  type CustomResourceDefinition,
  type Kind,
  type Operator,
} from '../sdk/index.js';
import { RunningOperator, type RunOptions } from './running-operator.js';

/** For `startCluster`. */
export interface ClusterOptions {
  /** Kinds from `defineResource` or `defineVersions`, whose CRDs are installed. */
  resources?: readonly (Kind<unknown> & { crd(): CustomResourceDefinition })[];
  /** Also runs kube-controller-manager, for garbage collection and workloads. Default: false. */
  controllerManager?: boolean;
  /** Also runs kube-scheduler. There are no nodes until a test creates some. Default: false. */
  scheduler?: boolean;
}

/** A real etcd and kube-apiserver on loopback. None of its processes outlives this one. */
export interface TestCluster {
  /** The administrator's. */
  readonly client: Client;
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string;
  /**
   * Starts an operator that `declare` sets up, and resolves once it is idle. It runs on a virtual clock, with no more
   * access than `operator.rbac()` derives, and with its webhooks installed.
   */
  run(declare: (operator: Operator) => void, options?: RunOptions): Promise<RunningOperator>;
  /** Kills kube-apiserver, and resolves once a new one serves the same data. */
  restartApiServer(): Promise<void>;
  /** Stops its operators, ends its processes and deletes its data. */
  stop(): Promise<void>;
}

/** Takes a few seconds, and on a machine's first use also fetches the programs. */
export async function startCluster(options: ClusterOptions = {}): Promise<TestCluster> {
  const { resources = [], controllerManager = false, scheduler = false } = options;
  const dir = await mkdtemp(path.join(tmpdir(), 'poolwright-test-'));
  const operators: RunningOperator[] = [];
  let started: ControlPlane | undefined;
  let connected: Client | undefined;
  const stop = async (): Promise<void> => {
    await Promise.allSettled(operators.map((operator) => operator.stop()));
    connected?.close();
    await started?.stop();
    await rm(dir, { recursive: true, force: true });
  };
  try {
    const plane = (started = await startControlPlane({ dir, scheduler, controllerManager: false }));
    const client = (connected = await connect({ kubeconfig: plane.kubeconfig, fieldManager: 'test' }));
    await installDefinitions(client, resources);
    // Only now, as its garbage collector looks for new resources just twice a minute.
    if (controllerManager) await plane.resume('kube-controller-manager');
    return {
      client,
      kubeconfig: plane.kubeconfig,
      async run(declare, runOptions = {}) {
        const operator = new RunningOperator({ plane, client }, declare, runOptions);
        operators.push(operator);
        await operator.start();
        return operator;
      },
      restartApiServer: () => plane.restart('kube-apiserver'),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
