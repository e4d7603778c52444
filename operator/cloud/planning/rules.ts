import type { InstanceType, TemplateSpec } from '../../../crds/index.js';

/**
 * What a provider knows of its machines before any exists. The rules are pure and need no account, as a plan is also
 * made from files alone. Nothing then names the cloud, so each rule answers only for templates, zones and labels that
 * are its provider's, and gives nothing for others.
 */
export interface PlanningRules {
  /** Labels that its CSI drivers add to every node, and whose value is the zone. */
  readonly zoneLabels?: readonly string[];
  /** Labels in which its own node groups give a node's capacity type, such as `ON_DEMAND`. */
  readonly capacityTypeLabels?: readonly string[];
  /** The part of a template that decides which zones it reaches, in a form that does not depend on order. */
  zoneSelector?(template: TemplateSpec): unknown;
  /** The part of a template that decides which reservations it may use. */
  reservationSelector?(template: TemplateSpec): unknown;
  /** Resources that a node can be relied on to report only if it was launched for a pod that asks for them. */
  readonly resourcesOnRequest?: readonly string[];
  /** The type as a machine of the template will be, where the template changes its resources or limits. */
  asLaunched?(type: InstanceType, template: TemplateSpec): InstanceType | undefined;
  /** Why no machine of the type can be built from the template. */
  objection?(type: InstanceType, template: TemplateSpec): string | undefined;
  /** The labels that follow from the template. */
  labels?(template: TemplateSpec): Readonly<Record<string, string>> | undefined;
  /** Whether the type is scarce or slow to boot, so that it should not stand in for an ordinary one. */
  isExotic?(typeLabels: Readonly<Record<string, string>>): boolean;
  /** A machine's ephemeral storage in bytes, where that is not the template's disk. */
  ephemeralStorage?(type: InstanceType, template: TemplateSpec): number | undefined;
  /** What the template's disks cost for an hour. */
  diskCost?(template: TemplateSpec): number | undefined;
  /** What a type is charged for an hour beyond its price, once its CPUs are busy. */
  surcharge?(type: InstanceType): number | undefined;
  /** For a type that makes a poor node: the labels by which a requirement asks for it, besides its name and family. */
  optInLabels?(type: InstanceType): readonly string[] | undefined;
  /** Whether the names of the type's zones tell nothing of a region. */
  hidesRegion?(type: InstanceType): boolean;
  regionOf?(zone: string): string | undefined;
}
