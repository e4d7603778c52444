// Machines from EC2. This loads the AWS SDK, so import it only when it is used; check.ts does not.
export { AwsCloud, type AwsCloudOptions } from './aws-cloud.js';
