// The objects that tell the API server where an operator's webhooks are. Pure.
import type { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../kinds.js';
import type { Webhook } from './review.js';

/** How the API server reaches the operator: through a Service, or at an https URL. */
export type WebhookAddress = (
  { service: { name: string; namespace: string; port?: number } } | { url: string }
) & {
  /** The certificates to trust, as PEM. Leave it out if cert-manager injects them. */
  ca?: string;
};

/** Apply each to the cluster. */
export interface WebhookConfigurations {
  validating?: ValidatingWebhookConfiguration;
  mutating?: MutatingWebhookConfiguration;
}

export const timeoutSeconds = 10;

export const pathOf = ({ type, name }: Webhook): string => `/${type}/${name}`;

type Entry = NonNullable<ValidatingWebhookConfiguration['webhooks']>[number];

export const clientConfigOf = (address: WebhookAddress, path: string): Entry['clientConfig'] => ({
  ...('url' in address
    ? { url: address.url.replace(/\/$/, '') + path }
    : { service: { ...address.service, path } }),
  ...(address.ca && { caBundle: Buffer.from(address.ca).toString('base64') }),
});

export function configurationsOf(
  operator: { name: string; namespace?: string },
  webhooks: readonly Webhook[],
  address: WebhookAddress,
): WebhookConfigurations {
  const inNamespace = operator.namespace && { 'kubernetes.io/metadata.name': operator.namespace };
  const entryOf = (webhook: Webhook): Entry => {
    const { name, for: kind, operations = ['CREATE', 'UPDATE'], failurePolicy = 'Fail' } = webhook;
    return {
      name: `${name}.${operator.name}.webhook`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      failurePolicy,
      timeoutSeconds,
      clientConfig: clientConfigOf(address, pathOf(webhook)),
      rules: [
        {
          apiGroups: [kind.group],
          apiVersions: [kind.version],
          resources: [kind.plural],
          operations: [...operations],
        },
      ],
      objectSelector: { matchLabels: { ...webhook.objectLabels } },
      namespaceSelector: { matchLabels: { ...inNamespace, ...webhook.namespaceLabels } },
    };
  };
  const of = (type: Webhook['type'], kind: string): ValidatingWebhookConfiguration | undefined => {
    const entries = webhooks.filter((webhook) => webhook.type === type).map(entryOf);
    return entries.length === 0
      ? undefined
      : {
          apiVersion: 'admissionregistration.k8s.io/v1',
          kind,
          metadata: { name: operator.name },
          webhooks: entries,
        };
  };
  return {
    validating: of('validate', 'ValidatingWebhookConfiguration'),
    mutating: of('mutate', 'MutatingWebhookConfiguration'),
  };
}
