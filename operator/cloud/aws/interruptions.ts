// EventBridge's notices, from the cluster's SQS queue.
import { z } from 'zod';
import { readRecord } from '../../../crds/index.js';
import type { Logger } from '../../sdk/index.js';
import type { Api } from './api.js';
import type { Instances } from './instances.js';

const event = z.object({
  source: z.string(),
  'detail-type': z.string(),
  detail: z.object({
    'instance-id': z.string().optional(),
    state: z.string().optional(),
    service: z.string().optional(),
    eventTypeCategory: z.string().optional(),
    affectedEntities: z.array(z.object({ entityValue: z.string() })).optional(),
  }),
});

/** Nothing for a message that asks for no drain, or is not an event at all. */
export function readNotice(body: string | undefined): { reason: string; ids: string[] } | undefined {
  const parsed = readRecord(event, body);
  if (!parsed) return undefined;
  const { detail } = parsed;
  const about = (reason: string, ids = [detail['instance-id'] ?? '']): { reason: string; ids: string[] } => ({
    reason,
    ids: ids.filter((id) => /^i-[0-9a-f]{8,17}$/.test(id)),
  });
  switch (`${parsed.source} ${parsed['detail-type']}`) {
    case 'aws.ec2 EC2 Spot Instance Interruption Warning':
      return about('SpotInterruption');
    case 'aws.ec2 EC2 Capacity Reservation Instance Interruption Warning':
      return about('ReservationInterruption');
    case 'aws.ec2 EC2 Instance State-change Notification':
      return /^(stopping|stopped|shutting-down|terminated)$/.test(detail.state ?? '')
        ? about('StateChange')
        : undefined;
    case 'aws.health AWS Health Event':
      return detail.service === 'EC2' && detail.eventTypeCategory === 'scheduledChange'
        ? about(
            'Maintenance',
            detail.affectedEntities?.map(({ entityValue }) => entityValue),
          )
        : undefined;
    default:
      return undefined;
  }
}

export const queueUrlOf = async (api: Api, QueueName: string, signal: AbortSignal): Promise<string> =>
  (await api.call('sqs:GetQueueUrl', { QueueName }, signal)).QueueUrl ?? '';

/** One long poll. A message is deleted only once its notice is on the instance, so a failure brings it back. */
export async function receiveNotices(
  { api, instances, log }: { api: Api; instances: Instances; log: Logger },
  QueueUrl: string,
  signal: AbortSignal,
): Promise<void> {
  const request = { QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 20, VisibilityTimeout: 20 };
  const { Messages = [] } = await api.call('sqs:ReceiveMessage', request, signal);
  const handled = await Promise.allSettled(
    Messages.map(async ({ Body, ReceiptHandle }) => {
      const { reason = '', ids = [] } = readNotice(Body) ?? {};
      const ours = await Promise.all(ids.map((id) => instances.interrupt(id, reason, signal)));
      if (ours.includes(true))
        log.info({ instances: ids.filter((_, index) => ours[index]), reason }, 'AWS gave notice');
      // Just after a restart, an instance that is not listed may still be ours.
      if (ours.includes(false) && instances.isInDoubt()) return;
      await api.call('sqs:DeleteMessage', { QueueUrl, ReceiptHandle }, signal);
    }),
  );
  for (const outcome of handled) if (outcome.status === 'rejected') throw outcome.reason;
}
