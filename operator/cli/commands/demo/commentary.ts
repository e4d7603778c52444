import { bold, cyan, dim, green, red, table, yellow, type Line, type Span } from '../../../report/lines.js';
import { count, hourly, monthly } from '../../../report/words.js';
import { say, shortCommit, type Stage } from './stage.js';
import type { Machine, View } from './view.js';

/** Tells of each change to a machine or to a pool's phase while `work` runs. */
export async function withCommentary({ view }: Stage, work: () => Promise<void>): Promise<void> {
  const start = performance.now();
  const tell = (line: Line): void =>
    say([dim(`${((performance.now() - start) / 1000).toFixed(1).padStart(5)}s  `), ...line]);
  let known = view.machines();
  const phases = new Map(view.pools.list().map(({ metadata, status }) => [metadata.name, status?.phase]));

  const stop = view.onChange(() => {
    for (const { metadata, status } of view.pools.list()) {
      if (!status?.phase || status.phase === phases.get(metadata.name)) continue;
      phases.set(metadata.name, status.phase);
      const why = status.conditions?.find(({ type }) => type === 'RolledOut')?.message ?? '';
      tell([cyan(`• ${status.phase}`), dim(why && `: ${why}`)]);
    }
    const machines = view.machines();
    for (const machine of machines)
      if (known.find(({ claim }) => claim === machine.claim)?.state !== machine.state)
        tell(eventOf(view, machine));
    for (const { claim, name } of known)
      if (!machines.some((machine) => machine.claim === claim)) tell([red('- '), `${name} is gone`]);
    known = machines;
  });
  try {
    await work();
  } finally {
    stop();
  }
}

function eventOf(view: View, { name, state, instanceType, zone, price, replaces, disk }: Machine): Line {
  switch (state) {
    case 'launched': {
      const purpose = replaces.length > 0 ? `to replace ${replaces.join(', ')}` : `at ${hourly(price)}`;
      return [green('+ '), `${instanceType} launched in ${zone}`, dim(`, ${purpose}`)];
    }
    case 'joined':
      return [
        '  ',
        `${name} joined in ${zone}`,
        dim(`${disk ? ` with a ${disk} disk` : ''}, closed to pods for now`),
      ];
    case 'open':
      return [green('✓ '), `${name} is open`];
    case 'draining':
      return [yellow('↓ '), `${name} is draining`, dim(`: ${podsOn(view, name)}`)];
  }
}

/** Such as `2 web, 1 cache`. */
function podsOn(view: View, node: string): string {
  const apps = view.pods
    .list()
    .flatMap(({ metadata, spec }) =>
      spec?.nodeName === node ? (metadata.labels?.app ?? metadata.name) : [],
    );
  return (
    [...new Set(apps)]
      .sort()
      .map((app) => `${apps.filter((other) => other === app).length} ${app}`)
      .join(', ') || 'no pods'
  );
}

export function fleetLines(view: View): Line[] {
  const machines = view.machines();
  const head: Span[] = ['NODE', 'TYPE', 'ZONE', 'DISK', 'COMMIT', 'PRICE', 'PODS'].map(dim);
  const rows = machines.map((m) => [
    m.name,
    m.instanceType,
    m.zone,
    bold(m.disk ?? ''),
    yellow(shortCommit(m.commit)),
    hourly(m.price),
    podsOn(view, m.name),
  ]);
  const cost = machines.reduce((sum, { price }) => sum + price, 0);
  const ready = view.workloads().reduce((sum, { ready }) => sum + ready, 0);
  const bound = view.volumeClaims.list().filter(({ status }) => status?.phase === 'Bound').length;
  return [
    ...table([head, ...rows]),
    [],
    [
      `${count(ready, 'pod')} Ready and ${count(bound, 'volume')} bound on ${count(machines.length, 'node')}, for `,
      bold(monthly(cost)),
      ' a month.',
    ],
  ];
}
