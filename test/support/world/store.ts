import { Store as ModelStore } from '../../../operator/replay/model/store.js';

export { timestamp } from '../../../operator/replay/model/objects.js';
export { merged } from '../../../operator/replay/model/store.js';

/** Tests give no two objects of a kind the same name, so they need not name namespaces. */
export class Store extends ModelStore {
  keyOf(name) {
    return name;
  }
}
