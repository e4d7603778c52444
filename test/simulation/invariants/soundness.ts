/** Nothing but the operator has harmed the machine, so whatever is done to it is voluntary. */
export const isSound = ({ mishaps, fault }) => mishaps.length === 0 && fault !== 'NotReady';

export const isDeletedByHand = ({ deletedByHand }, { node, claim }) =>
  deletedByHand.has(node) || deletedByHand.has(claim);
