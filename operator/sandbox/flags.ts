import type { StateDir } from './state-dir.js';

export type Component = 'etcd' | 'kube-apiserver' | 'kube-scheduler' | 'kube-controller-manager';

export type Flags = Partial<Record<Component, Record<string, string | number | boolean>>>;

export interface Ports {
  etcd: number;
  peer: number;
  api: number;
}

export interface Settings {
  readonly state: StateDir;
  readonly ports: Ports;
  /** Tells our etcd from another that won the race for its port. */
  readonly etcdName: string;
  readonly audit: boolean;
  /** Flags to add, or to put in place of those below. */
  flags: Flags;
}

/** A node stays Ready this long without a heartbeat, so that hundreds of them cost next to nothing. */
export const nodeGraceSeconds = 300;

/** Those that bear on workloads, nodes and volumes. */
const controllers = [
  'clusterrole-aggregation',
  'cronjob',
  'daemonset',
  'deployment',
  'disruption',
  'ephemeral-volume',
  'garbage-collector',
  'job',
  'namespace',
  'node-lifecycle',
  'persistentvolume-attach-detach',
  'persistentvolume-binder',
  'persistentvolume-protection',
  'persistentvolumeclaim-protection',
  'pod-garbage-collector',
  'replicaset',
  'replicationcontroller',
  'resourceclaim',
  'resourcequota',
  'serviceaccount',
  'statefulset',
  'taint-eviction',
];

export function schedulerConfig(state: StateDir): object {
  return {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: state.file('kube-scheduler.kubeconfig'), qps: 500, burst: 1000 },
    leaderElection: { leaderElect: false },
    podInitialBackoffSeconds: 1,
    podMaxBackoffSeconds: 1,
  };
}

export function flagsFor(component: Component, settings: Settings): string[] {
  const values = { ...valuesFor(component, settings), ...settings.flags[component] };
  return Object.entries(values).map(([flag, value]) => `--${flag}=${String(value)}`);
}

function valuesFor(
  component: Component,
  { state, ports, etcdName, audit }: Settings,
): Record<string, string | number | boolean> {
  const etcd = `http://127.0.0.1:${ports.etcd}`;
  const peer = `http://127.0.0.1:${ports.peer}`;
  switch (component) {
    case 'etcd':
      return {
        name: etcdName,
        'data-dir': state.file('etcd'),
        'listen-client-urls': etcd,
        'advertise-client-urls': etcd,
        'listen-peer-urls': peer,
        'initial-advertise-peer-urls': peer,
        'initial-cluster': `${etcdName}=${peer}`,
        // The data need not survive the machine, and a lone member need not wait to elect itself.
        'unsafe-no-fsync': true,
        'heartbeat-interval': 20,
        'election-timeout': 100,
      };
    case 'kube-apiserver':
      return {
        'etcd-servers': etcd,
        'cert-dir': state.file('certs'),
        'secure-port': ports.api,
        'bind-address': '127.0.0.1',
        'advertise-address': '127.0.0.1',
        'endpoint-reconciler-type': 'none',
        'token-auth-file': state.file('tokens.csv'),
        'authorization-mode': 'RBAC',
        'service-account-issuer': 'https://kubernetes.default.svc',
        'service-account-key-file': state.file('service-accounts.key'),
        'service-account-signing-key-file': state.file('service-accounts.key'),
        'service-cluster-ip-range': '127.96.0.0/16',
        'allow-privileged': true,
        // No container runs, so none needs a token, and pods need not wait for their namespace's account.
        'disable-admission-plugins': 'ServiceAccount',
        'enable-priority-and-fairness': false,
        profiling: false,
        ...(audit && {
          'audit-policy-file': state.file('audit-policy.yaml'),
          'audit-log-path': state.file('audit.log'),
          'audit-log-maxsize': 4096,
        }),
      };
    case 'kube-scheduler':
      return { config: state.file('kube-scheduler.yaml'), 'secure-port': 0 };
    case 'kube-controller-manager':
      return {
        kubeconfig: state.file('kube-controller-manager.kubeconfig'),
        controllers: controllers.map((name) => `${name}-controller`).join(','),
        'leader-elect': false,
        'secure-port': 0,
        'kube-api-qps': 500,
        'kube-api-burst': 1000,
        'node-monitor-period': '1s',
        'node-monitor-grace-period': `${nodeGraceSeconds}s`,
        // Else it creates a folder under /usr/libexec.
        'flex-volume-plugin-dir': state.file('flex-volumes'),
      };
  }
}
