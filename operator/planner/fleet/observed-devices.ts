// What the DRA drivers of real nodes publish, in a form that holds for the next node of their type.
import { byKey, overruled, type DeviceAttribute, type DeviceGroup } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { uniqueValue, type Device } from '../../snapshot/devices/device.js';
import { currentDevices } from '../../snapshot/devices/slices.js';
import { compareText } from '../../snapshot/metadata.js';

const identifyingName = /uuid|serial|guid|mac$|macaddr|^ipv?[46]?$/i;
const identifyingValue = /[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}|([0-9a-f]{2}:){5}|^\(/i;
/** For each driver. Beyond it, the attributes that vary most count as identifying too. */
const mostGroups = 16;

const valuesOf = (devices: readonly Device[], name: string): string[] =>
  devices.flatMap(({ attributes }) => (attributes?.[name] ? JSON.stringify(attributes[name]) : []));

/** Identifying values give way to ones that no selector names, and that are equal where the real ones were. */
function grouped(devices: readonly Device[], identifying: ReadonlySet<string>): DeviceGroup[] {
  const standIns = new Map<string, DeviceAttribute>();
  const counts = groupBy(
    [...identifying].flatMap((name) => valuesOf(devices, name)),
    (it) => it,
  );
  const standIn = (value: string): DeviceAttribute =>
    counts.get(value)!.length === 1
      ? { string: uniqueValue }
      : memo(standIns, value, () => ({ string: `(shared) ${standIns.size}` }));
  const shapes = devices.map(({ driver, attributes = {}, capacity }) => ({
    driver,
    attributes: Object.fromEntries(
      Object.entries(attributes)
        .sort(byKey)
        .map(([name, value]) => [name, identifying.has(name) ? standIn(JSON.stringify(value)) : value]),
    ),
    ...(capacity && {
      capacity: Object.fromEntries(
        Object.entries(capacity)
          .sort(byKey)
          .map(([name, { value }]) => [name, { value }]),
      ),
    }),
  }));
  return [...groupBy(shapes, (it) => JSON.stringify(it)).values()].map((alike) => {
    const { driver, ...rest } = alike[0]!;
    return { driver, count: alike.length, ...rest };
  });
}

interface Sample {
  readonly node: string;
  readonly devices: readonly Device[];
}

/** A node with a device less has a fault that the next will not have, so the fullest one is taken. */
function ofDriver(samples: readonly Sample[]): DeviceGroup[] {
  const { node, devices } = samples.reduce((a, b) => (b.devices.length > a.devices.length ? b : a));
  const names = [...new Set(devices.flatMap(({ attributes = {} }) => Object.keys(attributes)))].sort();
  const texts = (some: readonly Device[], name: string): string[] =>
    some.flatMap(({ attributes }) => attributes?.[name]?.string ?? []);
  const identifying = new Set(
    names.filter((name) => {
      const own = texts(devices, name);
      const others = samples.filter((it) => it.node !== node).map((it) => texts(it.devices, name));
      // What no two of three nodes share is no version that is being rolled out.
      const isEachOwn =
        others.length > 1 && own.length > 0 && new Set([own, ...others].map(String)).size > others.length;
      return (
        identifyingName.test(name) ||
        isEachOwn ||
        own.some((it) => identifyingValue.test(it) || it.includes(node))
      );
    }),
  );
  const variety = (name: string): number => new Set(valuesOf(devices, name)).size;
  for (const name of names.toSorted((a, b) => variety(b) - variety(a))) {
    if (grouped(devices, identifying).length <= mostGroups) break;
    identifying.add(name);
  }
  return grouped(devices, identifying).slice(0, mostGroups * 4);
}

const known = new WeakMap<
  readonly Device[],
  { readonly basis: readonly (readonly Device[])[]; readonly groups: DeviceGroup[] }
>();

/** `nodes` are newest first. A driver that publishes nothing at the moment stays as it is remembered, since drivers restart. */
export function observeDevices(
  cluster: Cluster,
  nodes: readonly string[],
  remembered?: readonly DeviceGroup[],
): DeviceGroup[] | undefined {
  const basis = nodes.map((node) => currentDevices(cluster.deviceSlices.get(node)));
  const first = basis.find(({ length }) => length > 0);
  if (!first) return remembered && [...remembered];
  let last = known.get(first);
  if (last?.basis.length !== basis.length || last.basis.some((it, index) => it !== basis[index])) {
    const samples = basis.flatMap((all, index) =>
      [
        ...groupBy(
          all.filter(({ unmodelled }) => !unmodelled),
          ({ driver }) => driver,
        ).values(),
      ].map((devices) => ({ node: nodes[index]!, devices })),
    );
    known.set(
      first,
      (last = {
        basis,
        groups: [...groupBy(samples, ({ devices }) => devices[0]!.driver).values()].flatMap(ofDriver),
      }),
    );
  }
  return overruled(remembered, last.groups).toSorted((a, b) => compareText(a.driver, b.driver));
}
