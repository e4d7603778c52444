// How other tools read a status. It shares no code with the operator.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { runProgram } from './programs.js';

/** The verdict of kstatus on a custom resource, as Flux, Helm and kpt use it: the first rule that matches. */
export function kstatus({ metadata, status }) {
  if (metadata.deletionTimestamp) return 'Terminating';
  const observed = status?.observedGeneration;
  if (observed !== undefined && !Number.isInteger(observed)) return 'Error';
  if (observed !== undefined && observed !== metadata.generation) return 'InProgress';
  const conditions = status?.conditions ?? [];
  for (const condition of conditions) {
    if (condition.type === 'Reconciling' && condition.status === 'True') return 'InProgress';
    if (condition.type === 'Stalled' && condition.status === 'True') return 'Failed';
  }
  const ready = conditions.find(({ type }) => type === 'Ready');
  return ready && ready.status !== 'True' ? 'InProgress' : 'Current';
}

/** What Flux's stricter checker objects to, once a controller has written a status. */
export function fluxObjections({ status }) {
  if (!(status?.observedGeneration > 0)) return [];
  const all = status.conditions ?? [];
  const abnormal = all.filter(({ type }) => type === 'Reconciling' || type === 'Stalled');
  const ready = all.find(({ type }) => type === 'Ready');
  const isReady = ready?.status === 'True';
  return Object.entries({
    'Ready is missing': !ready,
    'Reconciling and Stalled stand together': abnormal.length > 1,
    'Reconciling or Stalled is present and not True': abnormal.some((it) => it.status !== 'True'),
    'Ready is True beside Reconciling or Stalled': isReady && abnormal.length > 0,
    'a condition is of another generation':
      isReady && all.some((it) => it.observedGeneration !== status.observedGeneration),
  }).flatMap(([objection, holds]) => (holds ? objection : []));
}

function luaOf(value): string {
  if (value === null || value === undefined) return 'nil';
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  if (Array.isArray(value)) return `{${value.map(luaOf).join()}}`;
  if (typeof value !== 'object') return String(value);
  return `{${Object.entries(value)
    .map(([key, member]) => `[${luaOf(key)}]=${luaOf(member)}`)
    .join()}}`;
}

/**
 * Argo CD's health of each object: the script that argocd-cm holds for its kind, run by a real Lua with no
 * library. As in Argo CD, an object that is being deleted is Progressing before any script runs.
 */
export async function argoHealth(objects): Promise<{ status: string; message: string }[]> {
  const { data } = parse(
    readFileSync(new URL('../../deploy/argocd/argocd-cm.yaml', import.meta.url), 'utf8'),
  );
  const calls = objects.map((object) => {
    const key = `resource.customizations.health.${object.apiVersion.split('/')[0]}_${object.kind}`;
    return `judge(${luaOf(key)}, ${luaOf(object)})`;
  });
  const input = `
    local scripts = ${luaOf(data)}
    local function judge(key, obj)
      local globals = { obj = obj, ipairs = ipairs, pairs = pairs }
      local script = setfenv and setfenv(assert(loadstring(scripts[key])), globals) or assert(load(scripts[key], key, "t", globals))
      local health = obj.metadata.deletionTimestamp and { status = "Progressing" } or script()
      io.write(health.status, "\\1", health.message or "", "\\2")
    end
    ${calls.join('\n')}`;
  const answers = (await runProgram('lua', ['-'], { input })).split('\x02').slice(0, -1);
  return answers.map((answer) => answer.split('\x01')).map(([status, message]) => ({ status, message }));
}
