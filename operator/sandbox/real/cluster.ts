// What a control plane needs before real kubelets can join it: certificates, flags, a bootstrap token and its roles.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { promisify } from 'node:util';
import { defaultNamespace } from '../../../crds/index.js';
import { hostConfigMap, LocalMachine } from '../../cloud/local/index.js';
import { type Client, ConfigMap, defineKind, type Kind, type KubeObject, Secret } from '../../sdk/index.js';
import type { ControlPlane } from '../control-plane.js';
import type { Flags } from '../flags.js';
import { stagingAnnotations } from '../simulator/staging.js';
import { kubeconfigText, type StateDir } from '../state-dir.js';
import { gatewayAddress, serviceRange } from './addresses.js';
import type { Host } from './host.js';

/** A node stays Ready this long after its last heartbeat. Kubernetes' default is 50. */
export const nodeGraceSeconds = 30;

/** What a machine is given to join with. */
export interface Credentials {
  /** The authority of the API server's client certificate. */
  readonly clientCa: string;
  readonly bootstrapKubeconfig: string;
  readonly proxyKubeconfig: string;
}

/** One authority signs the client certificates of kubelets, of kube-proxy, and of the API server when it calls a kubelet. */
export async function issueCertificates(state: StateDir, { openssl, env }: Host): Promise<void> {
  const issue = (name: string, subject: string, more: string): Promise<unknown> => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -config ${devNull} -x509 -days 365 -subj ${subject} ${key} -out ${name}.crt ${more}`;
    return promisify(execFile)(openssl, args.split(' '), { cwd: state.path, env });
  };
  await issue('client-ca', '/CN=poolwright-sandbox', '-addext basicConstraints=critical,CA:TRUE');
  const signed = '-CA client-ca.crt -CAkey client-ca.key -addext extendedKeyUsage=clientAuth';
  await issue('kubelet-client', '/O=system:masters/CN=kube-apiserver', signed);
  await issue('kube-proxy', '/CN=system:kube-proxy', signed);
}

/** `tunnels` is the socket through which the API server reaches the machines' network. */
export function controlPlaneFlags(state: StateDir, tunnels: string): Flags {
  const connection = { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: tunnels } } };
  const egress = { apiVersion: 'apiserver.k8s.io/v1beta1', kind: 'EgressSelectorConfiguration' };
  state.write(
    'egress.json',
    JSON.stringify({ ...egress, egressSelections: [{ name: 'cluster', connection }] }),
  );
  return {
    'kube-apiserver': {
      // It still listens on loopback alone. The gateway passes connections on.
      'advertise-address': gatewayAddress,
      'endpoint-reconciler-type': 'lease',
      'service-cluster-ip-range': serviceRange,
      'egress-selector-config-file': state.file('egress.json'),
      'client-ca-file': state.file('client-ca.crt'),
      'enable-bootstrap-token-auth': true,
      'authorization-mode': 'Node,RBAC',
      'enable-admission-plugins': 'NodeRestriction',
      'disable-admission-plugins': '',
      'kubelet-client-certificate': state.file('kubelet-client.crt'),
      'kubelet-client-key': state.file('kubelet-client.key'),
      'kubelet-preferred-address-types': 'InternalIP',
    },
    'kube-controller-manager': {
      controllers: '*',
      'node-monitor-grace-period': `${nodeGraceSeconds}s`,
      'cluster-signing-cert-file': state.file('client-ca.crt'),
      'cluster-signing-key-file': state.file('client-ca.key'),
      'root-ca-file': state.file('certs/apiserver.crt'),
      'service-account-private-key-file': state.file('service-accounts.key'),
    },
  };
}

type AnyObject = KubeObject & Record<string, unknown>;
const clusterWide = (group: string, kind: string, plural: string): Kind<AnyObject> =>
  defineKind<AnyObject>({ group, version: 'v1', kind, plural, namespaced: false });
const admission = 'admissionregistration.k8s.io';
const ClusterRoleBinding = clusterWide(
  'rbac.authorization.k8s.io',
  'ClusterRoleBinding',
  'clusterrolebindings',
);
const Policy = clusterWide(admission, 'ValidatingAdmissionPolicy', 'validatingadmissionpolicies');
const PolicyBinding = clusterWide(
  admission,
  'ValidatingAdmissionPolicyBinding',
  'validatingadmissionpolicybindings',
);

/** The ways of staging trouble that only a simulator can follow are refused, so that none passes in silence. */
async function refuseSimulatorOnly(client: Client): Promise<void> {
  const isSmall = (object: string): string => `(${object}.spec.?fault.orValue('') == 'SmallDisk')`;
  const policies = {
    pods: {
      rule: { apiGroups: [''], operations: ['CREATE', 'UPDATE'] },
      validations: stagingAnnotations.map((key) => ({
        expression: `!has(object.metadata.annotations) || !('${key}' in object.metadata.annotations)`,
        message: `The annotation ${key} is for simulated machines. Give the pod a command or a probe that does the same.`,
      })),
    },
    [LocalMachine.plural]: {
      rule: { apiGroups: [LocalMachine.group], operations: ['CREATE', 'UPDATE'] },
      validations: [
        {
          expression: `oldObject == null || ${isSmall('object')} == ${isSmall('oldObject')}`,
          message:
            "A real machine's disk is fixed at launch. Set the fault SmallDisk in the template's userData.",
        },
        {
          expression: "object.spec.?fault.orValue('') != 'DiskFull'",
          message:
            'The fault DiskFull is for simulated machines. Fill /var with fallocate, in userData.script or in a pod.',
        },
        {
          expression: '!has(object.spec.staticPod)',
          message:
            'The userData key staticPod is for simulated machines. Let userData.script write the pod to /var/manifests.',
        },
      ],
    },
  };
  for (const [resource, { rule, validations }] of Object.entries(policies)) {
    const name = `sandbox-${resource}`;
    const resourceRules = [{ ...rule, apiVersions: ['v1'], resources: [resource] }];
    await client.create(Policy, {
      metadata: { name },
      spec: { matchConstraints: { resourceRules }, validations },
    });
    await client.create(PolicyBinding, {
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'] },
    });
  }
}

export async function admitMachines(
  client: Client,
  plane: ControlPlane,
  state: StateDir,
  host: Host,
): Promise<Credentials> {
  const [id, secret] = [randomBytes(3).toString('hex'), randomBytes(8).toString('hex')];
  await client.create(Secret, {
    metadata: { name: `bootstrap-token-${id}`, namespace: 'kube-system' },
    type: 'bootstrap.kubernetes.io/token',
    stringData: { 'token-id': id, 'token-secret': secret, 'usage-bootstrap-authentication': 'true' },
  });
  for (const name of [
    'system:node-bootstrapper',
    'system:certificates.k8s.io:certificatesigningrequests:nodeclient',
  ]) {
    const apiGroup = ClusterRoleBinding.group;
    await client.create(ClusterRoleBinding, {
      metadata: { name: `sandbox:${name}` },
      roleRef: { apiGroup, kind: 'ClusterRole', name },
      subjects: [{ apiGroup, kind: 'Group', name: 'system:bootstrappers' }],
    });
  }
  await refuseSimulatorOnly(client);
  const metadata = { name: hostConfigMap, namespace: defaultNamespace };
  await client.create(ConfigMap, { metadata, data: { architecture: host.architecture } });

  const server = `https://${gatewayAddress}:${new URL(plane.server).port}`;
  const encoded = (file: string): string => readFileSync(state.file(file), 'base64');
  return {
    clientCa: readFileSync(state.file('client-ca.crt'), 'utf8'),
    bootstrapKubeconfig: kubeconfigText(server, plane.ca, `${id}.${secret}`),
    proxyKubeconfig: kubeconfigText(server, plane.ca, {
      'client-certificate-data': encoded('kube-proxy.crt'),
      'client-key-data': encoded('kube-proxy.key'),
    }),
  };
}
