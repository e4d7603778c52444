// Instant queries over Prometheus' HTTP API.
import { z } from 'zod';
import { messageOf } from '../../sdk/index.js';
import type { Measurement } from '../../snapshot/measurement.js';

/** Rejects only when the signal fires. Any other failure is an answer with an `error`. */
export type Prometheus = (
  query: string,
  signal: AbortSignal,
) => Promise<Pick<Measurement, 'values' | 'error'>>;

const timeoutMs = 10_000;
const mostBytes = 4 * 1024 * 1024;
/** An error is shown in a pool's status. */
const longestError = 200;

const sample = z
  .tuple([z.number(), z.string()])
  .transform(([, text]) => Number(text.replace('Inf', 'Infinity')));
const answerSchema = z.object({
  status: z.literal('success'),
  data: z.union([
    z.object({ resultType: z.literal('scalar'), result: sample.transform((value) => [value]) }),
    z.object({
      resultType: z.literal('vector'),
      result: z.array(z.object({ value: sample }).transform(({ value }) => value)),
    }),
  ]),
  warnings: z.array(z.string()).optional(),
});

async function jsonOf({ body, status }: Response): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > mostBytes)
      throw new Error('the result is too large; aggregate it, as with max()');
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new Error(`the server sent HTTP ${status} and no JSON; check --prometheus-url`);
  }
}

/** `url` is where Prometheus is served, with any prefix, and without `/api/v1`. */
export const prometheusAt =
  (url: URL): Prometheus =>
  async (query, signal) => {
    const endpoint = new URL(url);
    endpoint.pathname = `${url.pathname.replace(/\/+$/, '')}/api/v1/query`;
    try {
      const response = await fetch(endpoint, {
        method: 'POST',
        body: new URLSearchParams({ query }),
        signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]),
      });
      const json = await jsonOf(response);
      const { data: answer } = answerSchema.safeParse(json);
      // A warning means that some of the data could not be read.
      if (answer) return { values: answer.data.result, error: answer.warnings?.[0]?.slice(0, longestError) };
      const said = z.object({ error: z.string() }).safeParse(json).data?.error;
      throw new Error(
        said ??
          (response.ok ? 'the result is no instant vector or scalar of numbers' : `HTTP ${response.status}`),
      );
    } catch (error) {
      signal.throwIfAborted();
      return { values: [], error: messageOf((error as Error).cause ?? error).slice(0, longestError) };
    }
  };
