import { defineOperator } from 'poolwright/sdk';
import { addCronJobs } from './operator.js';

await defineOperator({ name: 'cronjobs', declare: addCronJobs }).main();
