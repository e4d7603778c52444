/** The SDK's default. */
export const concurrency = 4;
