// The scripts and styles that the page holds inline. None is fetched, so it works from a file and with no network.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

// The page's own files are not compiled, and the built code lies one folder deeper than its source.
const folder = new URL(
  import.meta.url.endsWith('.ts') ? 'page/' : '../../../../operator/report/replay/page/',
  import.meta.url,
);

/** A browser drops carriage returns before it compares a script with its hash. */
const read = (file: string | URL): string => readFileSync(file, 'utf8').replaceAll('\r', '');

export function pageFiles(): { style: string; library: string; script: string } {
  const packages = createRequire(import.meta.url);
  const uplot = (path: string): string => read(packages.resolve(`uplot/${path}`));
  return {
    style: `${uplot('dist/uPlot.min.css')}\n${read(new URL('style.css', folder))}`,
    library: `/*! uPlot\n${uplot('LICENSE')}*/\n${uplot('dist/uPlot.iife.min.js')}`,
    script: read(new URL('draw.js', folder)),
  };
}
