// Shared by the sandbox and the Git cache, which both mark a folder with a process id. It is not part of the public API.

/** Whether a process has this id. One that we may not signal, as it is another user's, counts only with `ofAnyUser`. */
export function isAlive(pid: number, { ofAnyUser = false } = {}): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return ofAnyUser && (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
