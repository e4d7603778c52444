// An object's own labels and annotations, less what ties it to Karpenter or to the tool that applied it.
import { text, type Field, type Fields } from './field.js';
import { without } from './short.js';

const serverFields = [
  ...['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink', 'namespace'],
  ...['deletionTimestamp', 'deletionGracePeriodSeconds', 'finalizers', 'ownerReferences'],
];

const bookkeeping =
  /^kubectl\.kubernetes\.io\/last-applied-configuration$|^karpenter\.(sh|k8s\.aws)\/(\w+-hash(-version)?|stored-version-migrated)$/;

/** A tool that finds its mark on an object which it did not render may delete that object. */
const ownership =
  /^((meta\.)?helm\.sh\/|(kustomize|helm)\.toolkit\.fluxcd\.io\/(name|namespace)$|argocd\.argoproj\.io\/(tracking-id|instance)$|app\.kubernetes\.io\/(managed-by|instance)$)/;

function kept(marks: Field): Fields {
  const entries = marks.entries().filter(([key, field]) => {
    if (bookkeeping.test(key)) field.ignore();
    else if (ownership.test(key)) field.drop('it belongs to the tool that applied the old object');
    else if (key.endsWith('/v1beta1-kubelet-conversion')) {
      field.ignore();
      field.task(
        "dropped; it holds kubelet settings that override the class's, so copy them to the template",
      );
    } else if (/(^|\.)karpenter\.(sh|k8s\.aws)\//.test(key)) field.drop('only Karpenter reads it');
    else return true;
    return false;
  });
  return Object.fromEntries(entries.map(([key, field]) => [key, field.read(text)]));
}

export function readMetadata(metadata: Field): Fields {
  for (const name of serverFields) metadata.get(name).ignore();
  return without(
    { labels: {}, annotations: {} },
    { labels: kept(metadata.get('labels')), annotations: kept(metadata.get('annotations')) },
  );
}
