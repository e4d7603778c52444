import { AwsError, isDenied } from '../api.js';
import { stack } from '../optional.js';

export type Finding = string | { readonly note: string };

/** Most of these checks need permissions that the operator does not, so a refusal is no fault of the installation. */
export async function ifAllowed(work: () => Promise<Finding>): Promise<Finding> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof AwsError && isDenied(error.code))) throw error;
    return {
      note: `not checked, as you may not call ${error.action}. DoctorPolicy in ${stack} allows that.`,
    };
  }
}
