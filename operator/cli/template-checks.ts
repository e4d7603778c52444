import type { Provider, TemplateCheck } from '../cloud/provider.js';

export function loadTemplateChecks(providers: readonly Provider[]): Promise<TemplateCheck[]> {
  return Promise.all(providers.flatMap(({ checkTemplate }) => checkTemplate?.() ?? []));
}
