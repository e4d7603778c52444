// The network interfaces that a machine starts with. Pure.
import type { LaunchTemplateInstanceNetworkInterfaceSpecificationRequest as Interface } from '@aws-sdk/client-ec2';
import type { AwsSettings } from './settings.js';

export interface Networking {
  readonly securityGroups: readonly string[];
  readonly isIpv6: boolean;
  /** How many EFAs its pods' requests call for. They count only if the template lists no interfaces. */
  readonly efas: number;
}

/** Nothing where EC2's own one will do. */
export function networkInterfacesOf(
  settings: AwsSettings,
  { securityGroups, isIpv6, efas }: Networking,
): Interface[] | undefined {
  const { networkInterfaces, ipPrefixCount, associatePublicIPAddress, connectionTracking = {} } = settings;
  const isTracked = Object.keys(connectionTracking).length > 0;
  const isPlain =
    !networkInterfaces && !ipPrefixCount && associatePublicIPAddress === undefined && !isTracked;
  if (isPlain && !isIpv6 && efas === 0) return undefined;
  const all =
    networkInterfaces?.toSorted(
      (a, b) => a.networkCardIndex - b.networkCardIndex || a.deviceIndex - b.deviceIndex,
    ) ??
    // Only the first card's may be device 0, which is what makes it the primary interface.
    Array.from({ length: Math.max(1, efas) }, (_, card) => ({
      networkCardIndex: card,
      deviceIndex: Math.min(card, 1),
      interfaceType: efas > 0 ? 'efa' : 'interface',
    }));
  const hasOneAddress = all.filter(({ interfaceType }) => interfaceType !== 'efa-only').length === 1;
  const prefixes = ipPrefixCount === 0 ? undefined : ipPrefixCount;
  const primary: Interface = {
    AssociatePublicIpAddress: hasOneAddress ? associatePublicIPAddress : undefined,
    ...(isIpv6
      ? { Ipv6AddressCount: 1, PrimaryIpv6: true, Ipv6PrefixCount: prefixes }
      : { Ipv4PrefixCount: prefixes }),
  };
  const tracking = {
    TcpEstablishedTimeout: connectionTracking.tcpEstablishedTimeout,
    UdpStreamTimeout: connectionTracking.udpStreamTimeout,
    UdpTimeout: connectionTracking.udpTimeout,
  };
  return all.map(({ networkCardIndex, deviceIndex, interfaceType }, index) => ({
    NetworkCardIndex: networkCardIndex,
    DeviceIndex: deviceIndex,
    InterfaceType: interfaceType,
    Groups: [...securityGroups],
    DeleteOnTermination: true,
    ...(index === 0 && primary),
    ConnectionTrackingSpecification: isTracked && interfaceType !== 'efa-only' ? tracking : undefined,
  }));
}
