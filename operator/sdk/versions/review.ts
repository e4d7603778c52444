// From a ConversionReview to its answer. Pure.
import { keyOf } from '../cache.js';
import { messageOf } from '../log.js';
import type { Kind, KubeObject } from '../object.js';
import type { Versions } from './define.js';

export interface ConversionRequest {
  desiredAPIVersion?: string;
  objects?: KubeObject[];
}

export function convertAll(
  versions: Versions,
  { desiredAPIVersion = '', objects = [] }: ConversionRequest,
): { result: { status: string; message?: string }; convertedObjects?: KubeObject[] } {
  const convertedObjects: KubeObject[] = [];
  for (const object of objects) {
    try {
      convertedObjects.push(versions.convert(object, { apiVersion: desiredAPIVersion } as Kind));
    } catch (error) {
      const { name, namespace } = object.metadata;
      const message = `${versions.kind} ${keyOf(name, namespace)} cannot be converted to ${desiredAPIVersion}: ${messageOf(error)}`;
      return { result: { status: 'Failure', message } };
    }
  }
  return { result: { status: 'Success' }, convertedObjects };
}
