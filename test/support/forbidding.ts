const asUrl = (code: string) => `data:text/javascript,${encodeURIComponent(code)}`;

/** Arguments for node, under which an import whose specifier matches `pattern` throws `loaded SPECIFIER`. */
export function forbidding(pattern: RegExp): string[] {
  const resolve = `(name, context, next) => {
    if (${pattern}.test(name)) throw new Error('loaded ' + name);
    return next(name, context);
  }`;
  // Node 20 has only register, and Node 26 warns of it.
  const register = `import module from 'node:module';
    if (module.registerHooks) module.registerHooks({ resolve: ${resolve} });
    else module.register(${JSON.stringify(asUrl(`export const resolve = ${resolve};`))});`;
  return ['--import', asUrl(register)];
}
