// What one real machine boots with: the variables of its scripts, and the settings of its programs. Pure.
import path from 'node:path';
import { stringify as toToml } from 'smol-toml';
import { labels } from '../../../crds/index.js';
import { providerIDOf } from '../../cloud/local/index.js';
import { diskOf } from '../simulator/node-model.js';
import type { Machine } from '../simulator/world.js';
import { addressesOf, clusterDomain, clusterRange, dnsAddress, gatewayAddress } from './addresses.js';
import { type Credentials, nodeGraceSeconds } from './cluster.js';
import type { Host } from './host.js';
import { pauseImage } from './images.js';

/** What all the machines of a sandbox share. */
export interface Site {
  readonly host: Host;
  readonly credentials: Credentials;
  /** The paths of image archives. */
  readonly archives: readonly string[];
  /** The folder with the data of volumes. */
  readonly volumes: string;
}

export interface Settings {
  readonly env: Readonly<Record<string, string>>;
  /** By path in the machine's folder. The machine sees those under `node/`, in /run/sandbox. */
  readonly files: Readonly<Record<string, string>>;
}

/** On EKS the cloud controller sets these. A kubelet may set them too. */
const cloudLabels: readonly string[] = [
  ...[labels.instanceType, labels.zone, labels.region, labels.legacyZone, labels.legacyRegion],
  'beta.kubernetes.io/instance-type',
];

const cpusOf = ({ spec }: Machine): number => Math.max(1, Math.ceil((spec.capacity.cpu ?? 0) / 1000));

function kubeletConfig(machine: Machine, host: Host): object {
  // The kubelet gives its cgroup for pods every CPU that it sees, which fails if the host has fewer.
  const fitsHost = cpusOf(machine) <= host.cpus;
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    providerID: providerIDOf(machine),
    authentication: { x509: { clientCAFile: '/run/sandbox/client-ca.crt' } },
    clusterDomain,
    clusterDNS: [dnsAddress],
    resolvConf: '',
    staticPodPath: '/var/manifests',
    volumePluginDir: '/var/lib/kubelet/volume-plugins',
    nodeLeaseDurationSeconds: Math.floor((nodeGraceSeconds * 2) / 3),
    // A pod waits for its node to report that a volume is in use, which by default takes up to 10 s.
    nodeStatusUpdateFrequency: '2s',
    nodeStatusReportFrequency: '5m',
    // An image that is collected cannot be pulled again.
    imageGCHighThresholdPercent: 100,
    // The rest keeps it from changing the host, or from minding how that is set up.
    cgroupDriver: 'cgroupfs',
    ...(!fitsHost && { cgroupsPerQOS: false, enforceNodeAllocatable: [] }),
    failCgroupV1: false,
    failSwapOn: false,
    protectKernelDefaults: true,
    makeIPTablesUtilChains: false,
    oomScoreAdj: host.oomScoreAdj,
    maxOpenFiles: host.openFiles,
    ...(JSON.parse(machine.spec.kubelet?.config ?? '{}') as object),
  };
}

const containerdConfig = {
  version: 2,
  plugins: {
    'io.containerd.grpc.v1.cri': {
      sandbox_image: pauseImage,
      restrict_oom_score_adj: true,
      disable_apparmor: true,
      disable_hugetlb_controller: true,
      cni: { bin_dir: '/opt/cni/bin', conf_dir: '/etc/cni/net.d' },
      containerd: {
        runtimes: {
          runc: { runtime_type: 'io.containerd.runc.v2', options: { BinaryName: '/opt/scripts/runc.sh' } },
        },
      },
    },
  },
};

/** Each pod gets a link to its node, so all of its traffic passes kube-proxy's rules. */
const cniConfig = (podRange: string): object => ({
  cniVersion: '0.4.0',
  name: 'sandbox',
  plugins: [
    {
      type: 'ptp',
      ipam: { type: 'host-local', subnet: podRange, dataDir: '/run/cni', routes: [{ dst: '0.0.0.0/0' }] },
    },
    { type: 'portmap', capabilities: { portMappings: true } },
  ],
});

const lines = (rows: readonly string[]): string => rows.map((row) => `${row}\n`).join('');

/** `cgroup` is a name that no other machine on the host has. */
export function settingsOf(machine: Machine, slot: number, cgroup: string, site: Site): Settings {
  const { host, credentials } = site;
  const { spec } = machine;
  const { address, mac, podRange } = addressesOf(slot);
  const nodeLabels = [
    ...Object.entries(spec.labels).filter(([key]) => cloudLabels.includes(key)),
    ...Object.entries(spec.kubelet?.labels ?? {}),
  ];
  const archives = site.archives.map((archive, index) => [
    archive,
    `/opt/images/${String(index).padStart(3, '0')}`,
  ]);
  return {
    env: {
      NAME: machine.metadata.name,
      CPUS: String(cpusOf(machine)),
      MEMORY: String(spec.capacity.memory ?? 0),
      DISK: String(diskOf(machine)),
      CGROUP_VERSION: String(host.cgroupVersion),
      ADDRESS: address,
      MAC: mac,
      POD_RANGE: podRange,
      CLUSTER_RANGE: clusterRange,
      GATEWAY: gatewayAddress,
      VOLUMES: site.volumes,
      NODE_LABELS: nodeLabels.map((pair) => pair.join('=')).join(),
      BOOT_SECONDS: String(spec.bootSeconds),
      FAULT: spec.fault ?? 'none',
    },
    files: {
      cgroups: lines(
        host.hierarchies.map((it) => `${it.folder} ${it.controllers} ${path.join(it.parent, cgroup)}`),
      ),
      mounts: lines([...host.mounts, ...archives].flat()),
      'node/kubelet.json': JSON.stringify(kubeletConfig(machine, host), null, 2),
      'node/containerd.toml': toToml(containerdConfig),
      'node/cni.json': JSON.stringify(cniConfig(podRange)),
      'node/client-ca.crt': credentials.clientCa,
      'node/secrets/bootstrap.kubeconfig': credentials.bootstrapKubeconfig,
      'node/secrets/kube-proxy.kubeconfig': credentials.proxyKubeconfig,
      ...(spec.script !== undefined && { 'node/secrets/script': spec.script }),
    },
  };
}
