// One HTTP request, with retries.

const { setTimeout: sleep } = require("node:timers/promises");

const TRIES = 3;
const PATIENCE_MS = 60_000;

/** Gives the body. `purpose` stands in an error for the address, which may hold a secret. */
async function request(purpose, url, options = {}) {
  for (let tries = 1; ; tries++) {
    let status;
    try {
      const response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
      // A site that shows nothing to strangers leads them to its page for signing in.
      const isSignInPage = response.redirected && /\/login$/.test(new URL(response.url).pathname);
      if (response.ok && !isSignInPage) return Buffer.from(await response.arrayBuffer());
      status = isSignInPage ? 404 : response.status;
    } catch {
      // No answer came, or it broke off.
    }
    if (tries === TRIES || (status < 500 && status !== 429)) {
      throw Object.assign(new Error(`cannot ${purpose}: ${status ?? "no answer"}`), { status });
    }
    await sleep(500 * 2 ** tries);
  }
}

module.exports = { request };
