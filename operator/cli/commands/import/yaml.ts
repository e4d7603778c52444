import { Document, isScalar, visit } from 'yaml';
import { plainScalar } from '../../../../gitops/load/values.js';
import { spelledOut } from '../../../report/lines.js';

/** What a terminal would act on, or a YAML parser would refuse or take for a line break. */
const unsafe = /[^\P{Cc}\n\t]|[\p{Zl}\p{Zp}\p{Bidi_Control}\uFEFF\uFFFE\uFFFF]/gu;

/** Text reads back as the same text, by kubectl's rules too. */
export function toYaml(manifest: object): string {
  const document = new Document(manifest, { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  visit(document, {
    Seq(_, list) {
      list.flow =
        list.items.length <= 8 &&
        list.items.every((item) => isScalar(item) && !String(item.value).includes('\n'));
    },
    Scalar(_, scalar) {
      const { value } = scalar;
      if (typeof value !== 'string') return;
      if (plainScalar(value) !== value || value.search(unsafe) >= 0 || /^\s|^<<$|[ \t]\n*$/.test(value))
        scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document
    .toString({ lineWidth: 0, blockQuote: 'literal', doubleQuotedAsJSON: true, flowCollectionPadding: false })
    .replace(unsafe, spelledOut);
}
