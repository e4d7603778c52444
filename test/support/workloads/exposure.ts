/**
 * The share of a plan's replicated workloads that have over half of their pods, rounded up, on one node, or all in one
 * zone. It reads only the launches, and tells a workload by its pods' names.
 */
export function exposedShareOf(launches, hasZones = true) {
  const homes = new Map();
  for (const launch of launches)
    for (const pod of launch.pods) {
      const workload = pod.replace(/-\d+$/, '');
      homes.set(workload, [...(homes.get(workload) ?? []), launch]);
    }
  const replicated = [...homes.values()].filter(({ length }) => length > 1);
  const isExposed = (own) =>
    own.some((home) => own.filter((it) => it === home).length > Math.ceil(own.length / 2)) ||
    (hasZones && own.every(({ zone }) => zone === own[0].zone));
  return replicated.filter(isExposed).length / replicated.length;
}
