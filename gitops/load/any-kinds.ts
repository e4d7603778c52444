// Another operator's kinds, as the loader knows them. They share their groups and their files with kinds that are not synced.
import { digest } from '../../crds/index.js';
import { ManifestKinds, textOf, type KindOptions, type ManifestKind } from './kinds.js';
import type { Finding } from './skipped.js';
import { isFields, type Fields, type Path } from './values.js';

/** A further version of one of the kinds. Its objects are applied in that kind's own. */
export interface OtherVersion {
  kind: ManifestKind;
  convert: (object: Fields) => Fields;
}

/** A server-side apply does not own what `stringData` became, so a key that leaves Git would stay. */
function withoutStringData({ stringData, ...secret }: Fields): Fields {
  const entries = Object.entries(isFields(stringData) ? stringData : {});
  if (!isFields(stringData) || entries.some(([, value]) => typeof value !== 'string'))
    return { ...secret, ...(stringData !== undefined && { stringData }) };
  const encoded = entries.map(
    ([key, value]) => [key, Buffer.from(textOf(value)).toString('base64')] as const,
  );
  return { ...secret, data: { ...(isFields(secret.data) && secret.data), ...Object.fromEntries(encoded) } };
}

export class AnyKinds extends ManifestKinds {
  readonly #others: (OtherVersion & { kinds: ManifestKinds })[];

  constructor(kinds: readonly ManifestKind[], others: readonly OtherVersion[], options: KindOptions) {
    super(kinds, options);
    this.#others = others.map((it) => ({ ...it, kinds: new ManifestKinds([it.kind], options) }));
  }

  override check(
    value: Fields,
    spellingOf: (path: Path) => string | undefined,
  ): ReturnType<ManifestKinds['check']> {
    const other = this.#others.find(
      ({ kind }) => kind.apiVersion === value.apiVersion && kind.kind === value.kind,
    );
    const { object, findings } = other
      ? other.kinds.check(value, spellingOf)
      : super.check(value, spellingOf);
    if (findings.length > 0) return { object, findings };
    return {
      object: other?.convert(object) ?? (object.kind === 'Secret' ? withoutStringData(object) : object),
      findings,
    };
  }

  /** One that takes the place and the name of an object of ours is most likely that object, with its kind or group mistyped. */
  override judgeOther({ apiVersion, kind, metadata }: Fields): Finding | undefined {
    const objectName = isFields(metadata) ? textOf(metadata.name) : '';
    return {
      category: 'foreign',
      objectName,
      version: digest([apiVersion, kind, objectName], 16),
      cause: `this is a ${textOf(kind)} of ${textOf(apiVersion)}, which is not synced`,
      fix: 'correct its kind and apiVersion, or make the removal in a commit of its own',
    };
  }
}
