// What an EC2NodeClass says of the account, as a template's `aws` block.
import { z } from 'zod';
import { awsSchema } from '../../crds/template-aws.js';
import { text, type Field, type Fields } from './field.js';
import type { Era } from './kinds.js';
import { readAlphaSelector, readTerms } from './selectors.js';
import { without } from './short.js';

const { shape } = awsSchema;
const { metadataOptions } = shape;

function readMetadataOptions(options: Field, era: Era): Fields {
  const { httpTokens, httpPutResponseHopLimit: hops, httpProtocolIPv6 } = metadataOptions.unwrap().shape;
  if (options.get('httpEndpoint').read(z.enum(['enabled', 'disabled'])) === 'disabled')
    options.get('httpEndpoint').drop('the metadata service is always on');
  if (era === 'alpha' && options.isSet && !options.get('httpTokens').isSet)
    options.note('httpTokens will be required, which Karpenter left to EC2');
  return {
    httpTokens: options.get('httpTokens').read(httpTokens),
    httpPutResponseHopLimit: options.get('httpPutResponseHopLimit').read(hops) ?? (era === 'v1' ? 1 : 2),
    httpProtocolIPv6: options.get('httpProtocolIPv6').read(httpProtocolIPv6),
  };
}

function readIdentity(spec: Field): Fields {
  const instanceProfile = spec.get('instanceProfile').read(text);
  if (instanceProfile) {
    spec.get('role').drop('instanceProfile is given too');
    return { instanceProfile };
  }
  const role = spec.get('role').read(text)?.replace(/.*\//, '');
  if (role) return { role };
  spec.get('role').task("missing; fill in spec.aws.role with the nodes' IAM role");
  return {};
}

/** The members of a map that has the same names here. Nothing, if it has none. */
function readMembers(map: Field, members: Readonly<Record<string, z.ZodType>>): Fields | undefined {
  const values = Object.entries(members).map(([key, schema]) => [key, map.get(key).read(schema)] as const);
  const given = without({}, Object.fromEntries(values));
  return Object.keys(given).length > 0 ? given : undefined;
}

const unlessEmpty = <T>(list: T[]): T[] | undefined => (list.length > 0 ? list : undefined);

export function readAws(spec: Field, era: Era): Fields {
  const select = (theirs: string, ours: string, keys?: string[]): Fields[] | undefined => {
    const field = spec.get(era === 'alpha' ? `${theirs}Selector` : `${theirs}SelectorTerms`);
    const selectors = unlessEmpty(era === 'alpha' ? readAlphaSelector(field) : readTerms(field, keys));
    if (!selectors)
      field.task(
        `${field.isEmpty ? 'missing' : 'nothing is left'}; fill in spec.aws.${ours} with ids or tags`,
      );
    return selectors;
  };
  const nesting = spec.get('cpuOptions', 'nestedVirtualization').read(z.enum(['enabled', 'disabled']));
  const { name, id } = shape.placementGroup.unwrap().shape;
  const interfaces = spec.get('networkInterfaces').items();
  const prefixes = spec.get('ipPrefixCount');
  if (prefixes.peek(z.int().min(1)))
    prefixes.note('if the CNI has prefix delegation, set aws.cni.prefixDelegation, and nodes take more pods');
  spec.get('context').drop('fleets are created without a context');
  return without(
    {
      metadataOptions: metadataOptions.parse({}),
      ipPrefixCount: 0,
      detailedMonitoring: false,
      nestedVirtualization: false,
    },
    {
      ...readIdentity(spec),
      subnets: select('subnet', 'subnets'),
      securityGroups: select('securityGroup', 'securityGroups', ['name']),
      metadataOptions: readMetadataOptions(spec.get('metadataOptions'), era),
      instanceStore: spec.get('instanceStorePolicy').read(z.enum(['RAID0'])),
      networkInterfaces: unlessEmpty(
        interfaces.map((item) => readMembers(item, shape.networkInterfaces.unwrap().element.shape) ?? {}),
      ),
      ipPrefixCount: prefixes.read(shape.ipPrefixCount),
      associatePublicIPAddress: spec.get('associatePublicIPAddress').read(z.boolean()),
      connectionTracking: readMembers(
        spec.get('connectionTracking'),
        shape.connectionTracking.unwrap().shape,
      ),
      detailedMonitoring: spec.get('detailedMonitoring').read(z.boolean()),
      nestedVirtualization: nesting === 'enabled',
      placementGroup: readMembers(spec.get('placementGroupSelector'), { name, id }),
      capacityReservations: unlessEmpty(
        readTerms(spec.get('capacityReservationSelectorTerms'), ['ownerID', 'instanceMatchCriteria']),
      ),
    },
  );
}
