import { connect, CustomResourceDefinition, Operator } from 'poolwright/sdk';
import { addSites, Site } from './site.js';

const client = await connect();
await client.apply(CustomResourceDefinition, Site.crd());

const operator = new Operator({ name: 'sites', client });
addSites(operator);
await operator.run();
