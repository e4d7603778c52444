// All that a cluster needs to run an operator, from what it declares. Pure.
import type { WebhookConfigurations } from '../admission/configuration.js';
import {
  ClusterRole,
  ClusterRoleBinding,
  Deployment,
  FlowSchema,
  Namespace,
  PodDisruptionBudget,
  Role,
  RoleBinding,
  Service,
  ServiceAccount,
} from '../kinds.js';
import type { Draft } from '../client-types.js';
import type { Kind, KubeObject } from '../object.js';
import type { Operator } from '../operator.js';
import type { PolicyRule } from '../rbac.js';

/** For `manifests`. */
export interface DeployOptions {
  /** Its entry point must be the program that calls `main`. */
  image: string;
  /** Default: 2. One leads, and all serve the webhooks. */
  replicas?: number;
  /** Has cert-manager issue the webhooks' certificate, in place of the operator. Default: false. */
  certManager?: boolean;
}

export const ports = { http: 8080, webhooks: 9443 };
export const certDir = '/var/run/webhooks';

const nameLabel = 'app.kubernetes.io/name';
const namespaceLabel = 'kubernetes.io/metadata.name';

const objectOf = <T extends KubeObject>(
  { apiVersion, kind }: Kind<T>,
  fields: NoInfer<Draft<T>>,
): KubeObject => ({ apiVersion, kind, ...(fields as object) }) as KubeObject;

function accessOf(operator: Operator): KubeObject[] {
  const { name, home } = operator;
  const { cluster, namespaces } = operator.rbac();
  const subjects = [{ kind: ServiceAccount.kind, name, namespace: home }];
  const grant = (rules: PolicyRule[], namespace?: string): KubeObject[] => {
    const [role, binding] = namespace ? [Role, RoleBinding] : [ClusterRole, ClusterRoleBinding];
    const metadata = { name, namespace };
    return [
      objectOf(role, { metadata, rules }),
      objectOf(binding, { metadata, roleRef: { apiGroup: role.group, kind: role.kind, name }, subjects }),
    ];
  };
  return [
    objectOf(ServiceAccount, { metadata: { name, namespace: home } }),
    ...grant(cluster),
    ...Object.entries(namespaces).flatMap(([namespace, rules]) => grant(rules, namespace)),
    // Otherwise the renewal of its Lease queues behind its own bulk writes.
    objectOf(FlowSchema, {
      metadata: { name: `${name}-leader-election` },
      spec: {
        priorityLevelConfiguration: { name: 'leader-election' },
        matchingPrecedence: 200,
        distinguisherMethod: { type: 'ByUser' },
        rules: [
          {
            subjects: [{ kind: ServiceAccount.kind, serviceAccount: { name, namespace: home } }],
            resourceRules: [
              { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['*'], namespaces: [home] },
            ],
          },
        ],
      },
    }),
  ];
}

function workloadOf(
  { name, home }: Operator,
  { image, replicas = 2 }: DeployOptions,
  { hasWebhooks, mountsCertificate }: { hasWebhooks: boolean; mountsCertificate: boolean },
): KubeObject[] {
  const labels = { [nameLabel]: name };
  const metadata = { name, namespace: home, labels };
  const selector = { matchLabels: labels };
  const served = Object.entries(hasWebhooks ? ports : { http: ports.http });
  const volumes = [
    { name: 'tmp', emptyDir: {} },
    ...(mountsCertificate ? [{ name: 'webhooks', secret: { secretName: `${name}-cert-manager` } }] : []),
  ];
  const container = {
    name: 'operator',
    image,
    args: [
      'run',
      '--deployed',
      '--bind-address=0.0.0.0',
      ...served.map(([key, port]) => `--${key}-port=${port}`),
      ...(mountsCertificate ? [`--cert-dir=${certDir}`] : []),
    ],
    ports: served.map(([key, containerPort]) => ({ name: key, containerPort })),
    livenessProbe: { httpGet: { path: '/healthz', port: 'http' }, timeoutSeconds: 10, failureThreshold: 6 },
    readinessProbe: { httpGet: { path: '/readyz', port: 'http' }, timeoutSeconds: 10, periodSeconds: 5 },
    resources: { requests: { cpu: '100m', memory: '256Mi' } },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
    volumeMounts: volumes.map((it) => ({ name: it.name, mountPath: it.name === 'tmp' ? '/tmp' : certDir })),
  };
  const pod = {
    serviceAccountName: name,
    terminationGracePeriodSeconds: 45,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1000,
      runAsGroup: 1000,
      fsGroup: 1000,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: selector,
      },
    ],
    containers: [container],
    volumes,
  };
  return [
    objectOf(Deployment, {
      metadata,
      spec: { replicas, selector, template: { metadata: { labels }, spec: pod } },
    }),
    objectOf(Service, {
      metadata,
      spec: { selector: labels, ports: served.map(([key, port]) => ({ name: key, port, targetPort: key })) },
    }),
    objectOf(PodDisruptionBudget, { metadata, spec: { maxUnavailable: 1, selector } }),
  ];
}

function certManagerObjects({ name, home }: Operator): (KubeObject & { spec: object })[] {
  const head = { apiVersion: 'cert-manager.io/v1', metadata: { name, namespace: home } };
  const certificate = {
    secretName: `${name}-cert-manager`,
    dnsNames: [`${name}.${home}.svc`],
    issuerRef: { kind: 'Issuer', name },
  };
  return [
    { ...head, kind: 'Issuer', spec: { selfSigned: {} } },
    // With one key for all renewals, an old and a new certificate vouch for each other.
    {
      ...head,
      kind: 'Certificate',
      spec: { ...certificate, commonName: name, isCA: true, privateKey: { rotationPolicy: 'Never' } },
    },
  ];
}

/** In an order in which kubectl can apply them. */
export function manifestsOf(operator: Operator, options: DeployOptions): KubeObject[] {
  const { name, home } = operator;
  const address = { service: { name, namespace: home, port: ports.webhooks } };
  const crds = operator.crds(address);
  const configurations = Object.values(operator.webhookConfigurations(address)).flatMap(
    (it: WebhookConfigurations['validating']) => it ?? [],
  );
  // Its own pods must start while it cannot answer. Anyone can copy a label, so that is used only where a namespace cannot be.
  for (const webhook of configurations.flatMap(({ webhooks = [] }) => webhooks)) {
    if (crds.some(({ spec }) => webhook.rules?.[0]?.apiGroups?.includes(spec.group))) continue;
    const [selector, key, value] =
      webhook.namespaceSelector?.matchLabels?.[namespaceLabel] === home
        ? (['objectSelector', nameLabel, name] as const)
        : (['namespaceSelector', namespaceLabel, home] as const);
    webhook[selector] = {
      ...webhook[selector],
      matchExpressions: [{ key, operator: 'NotIn', values: [value] }],
    };
  }

  const trusting = [...crds.filter(({ spec }) => spec.conversion), ...configurations];
  const hasWebhooks = trusting.length > 0;
  const mountsCertificate = hasWebhooks && options.certManager === true;
  if (mountsCertificate)
    for (const { metadata } of trusting)
      metadata.annotations = { 'cert-manager.io/inject-ca-from': `${home}/${name}` };
  return [
    objectOf(Namespace, { metadata: { name: home } }),
    ...crds,
    ...accessOf(operator),
    ...(mountsCertificate ? certManagerObjects(operator) : []),
    ...workloadOf(operator, options, { hasWebhooks, mountsCertificate }),
    ...configurations,
  ];
}
