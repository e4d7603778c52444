// Wherever a command takes a path, `-` stands for standard input.

export const sourceName = (path: string): string => (path === '-' ? '<stdin>' : path);

export function checkStandardInput(...paths: (string | undefined)[]): void {
  if (paths.filter((path) => path === '-').length > 1)
    throw new Error('Standard input can be read only once; give - for one path, and files for the others');
}
