import { patience } from '../support/operator.js';
import { reportedFaults } from '../support/reports.js';

describe('the operator, on reported faults', function () {
  this.timeout(patience);
  reportedFaults('simulated');
});
