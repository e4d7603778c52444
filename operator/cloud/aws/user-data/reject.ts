import { tooDeepAt } from '../../../../crds/yaml-depth.js';
import { TemplateRejected } from '../../cloud.js';

/** `cause` must quote nothing of the user's, as boot data may hold secrets. */
export function reject(cause: string, fix: string): never {
  throw new TemplateRejected(`userData: ${cause}`, { path: ['userData'], fix });
}

export const rejectDepth = (): never => reject('it is nested too deeply to be read', 'correct it');

/** Returns the text, which is then safe to parse. */
export const withinDepth = (yaml: string): string => (tooDeepAt(yaml) === undefined ? yaml : rejectDepth());
