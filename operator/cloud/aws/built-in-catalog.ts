// The types and prices that ship with poolwright, for where AWS cannot be asked. Pure.
import { apiVersion, type Catalog } from '../../../crds/index.js';
import { gpuResource, type Shape, shapeOf } from './instance-type.js';
import { priceTable, priceTableDate } from './price-table.js';

export const builtInPricesNote = `on-demand prices of us-east-1 from ${priceTableDate}, which only rank types elsewhere`;

export function builtInTypes(): { shape: Shape; price: number }[] {
  return priceTable
    .trim()
    .split(/\n(?! )/)
    .flatMap((block) => {
      const [[family = '', arch = '', hypervisor, gpu] = [], ...sizes] = block
        .split('\n')
        .map((line) => line.trim().split(' '));
      return sizes.map(([size = '', ...figures]) => {
        const [cpu = 0, mib = 0, pods = 0, attachments = 0, price = 0, gpus] = figures.map(Number);
        const isMetal = size.startsWith('metal');
        const shape = shapeOf({
          ...{ name: `${family}.${size}`, arch, cpu, mib, pods, attachments },
          devices: gpus ? { [gpuResource]: gpus } : {},
          facts: {
            hypervisor: isMetal ? undefined : hypervisor,
            ...(gpus && { 'gpu-name': gpu, 'gpu-count': gpus, 'gpu-manufacturer': 'nvidia' }),
          },
        });
        // The table does not say which limits are shared. Those that are not are higher than these.
        const sharesAttachments = attachments <= (isMetal ? 31 : 27);
        return { shape: { ...shape, ...(sharesAttachments && { aws: { sharesAttachments } }) }, price };
      });
    });
}

/** Every type in every one of the zones. Nothing is known of spot, so it costs what it does at most. */
export function builtInCatalog(zones: readonly string[]): Catalog {
  const instanceTypes = builtInTypes().map(({ shape, price }) => ({
    ...shape,
    offerings: zones.flatMap((zone) =>
      ['on-demand', 'spot'].map((capacityType) => ({ zone, capacityType, price })),
    ),
  }));
  return { apiVersion, kind: 'Catalog', metadata: { name: 'aws-built-in' }, instanceTypes };
}
