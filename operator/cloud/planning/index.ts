// What a machine will be like before it exists: its allocatable resources, its labels and the zones that it can be in.
// It is the only part of `cloud/` that pure code may import, and it hides which provider a rule comes from.
export { machineShape, offeringLabels, type MachineShape } from './machine-shape.js';
export { builtInCatalogFor } from './built-in-catalog.js';
export {
  asLaunched,
  capacityTypeLabels,
  capacityTypeOf,
  diskCostOf,
  isExotic,
  objectionTo,
  optInLabelsOf,
  reservationSelectorOf,
  resourcesOnRequest,
  surchargeOf,
  zoneLabels,
  zoneSelectorOf,
} from './providers.js';
export { listedDevices, sliceSpecsOf } from './devices.js';
