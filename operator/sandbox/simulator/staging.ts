// The annotations that say what a pod's containers do on a simulated machine. Pure.
import type { DeepReadonly, Pod } from '../../sdk/index.js';

export const failAnnotation = 'sandbox.poolwright.dev/fail';
export const exitAnnotation = 'sandbox.poolwright.dev/exit';
export const stopAnnotation = 'sandbox.poolwright.dev/stop';

const forms: Readonly<Record<string, { pattern: RegExp; expected: string }>> = {
  [failAnnotation]: { pattern: /^(init|ready)$/, expected: 'init or ready' },
  [exitAnnotation]: {
    pattern: /^(1?\d?\d|2[0-4]\d|25[0-5]) after (\d{1,6})s(?: on (\S+))?$/,
    expected: 'like "1 after 75s" or "1 after 75s on IMAGE", with an exit code up to 255',
  },
  [stopAnnotation]: { pattern: /^(slow|clean)$/, expected: 'slow or clean' },
};

export const stagingAnnotations: readonly string[] = Object.keys(forms);

export interface Exit {
  readonly code: number;
  /** From each start. */
  readonly afterMs: number;
}

export interface Staging {
  readonly fail?: 'init' | 'ready';
  readonly exit?: Exit;
  /** What it does on SIGTERM: `slow` ignores it, and `clean` exits with 0. By default it dies of the signal. */
  readonly stop?: 'slow' | 'clean';
  /** Set if an annotation cannot be read. */
  readonly mistake?: string;
}

/** `image` is that of the pod's machine. */
export function stagingOf({ metadata: { annotations = {} } }: DeepReadonly<Pod>, image = ''): Staging {
  for (const [key, { pattern, expected }] of Object.entries(forms)) {
    const value = annotations[key];
    if (value !== undefined && !pattern.test(value))
      return { mistake: `The annotation ${key} must be ${expected}. Correct it, and the pod starts.` };
  }
  const [, code, seconds, onImage = ''] =
    forms[exitAnnotation]?.pattern.exec(annotations[exitAnnotation] ?? '') ?? [];
  const exits = code !== undefined && image.includes(onImage);
  return {
    fail: annotations[failAnnotation] as Staging['fail'],
    exit: exits ? { code: Number(code), afterMs: Number(seconds) * 1000 } : undefined,
    stop: annotations[stopAnnotation] as Staging['stop'],
  };
}
