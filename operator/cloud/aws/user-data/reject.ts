import { TemplateRejected } from '../../cloud.js';

/** `cause` must quote nothing of the user's, as boot data may hold secrets. */
export function reject(cause: string, fix: string): never {
  throw new TemplateRejected(`userData: ${cause}`, { path: ['userData'], fix });
}
