// Fetches the client of the release that this action belongs to, and checks it.

const crypto = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const { request } = require("./request.js");

const { env } = process;
const GITHUB = "https://github.com";

/** A commit or a branch has no release of its own, so it takes the one that its Cargo.toml names. */
function ownVersion() {
  if (/^v\d+\.\d+\.\d+/.test(env.GITHUB_ACTION_REF ?? "")) return env.GITHUB_ACTION_REF;
  const manifest = fs.readFileSync(path.join(__dirname, "..", "..", "Cargo.toml"), "utf8");
  return `v${manifest.match(/^version = "(.+)"/m)[1]}`;
}

/**
 * Whether the action may have come from another place than github.com. Gitea takes actions from any site. An enterprise may
 * have its own copy, which the job's token need not see, so we ask for the copy's owner.
 */
async function mayBeFromElsewhere(site, token) {
  if (env.GITEA_ACTIONS) return true;
  const api = env.GITHUB_API_URL || `${site}/api/v3`;
  const [owner] = env.GITHUB_ACTION_REPOSITORY.split("/");
  const options = { headers: token ? { authorization: `Bearer ${token}` } : {} };
  return request("find the action's owner", `${api}/users/${owner}`, options)
    .then(() => true, (error) => (error.status === 404 ? false : Promise.reject(error)));
}

/** Gives the path of the program. */
async function downloadClient(folder, { version, sha256, mirror, token }) {
  if (mirror) return downloadFrom(mirror.replace(/\/$/, ""), folder, sha256);
  const site = env.GITHUB_SERVER_URL.replace(/\/$/, "");
  const release = `${env.GITHUB_ACTION_REPOSITORY}/releases/download/${version || ownVersion()}`;
  try {
    return await downloadFrom(`${site}/${release}`, folder, sha256);
  } catch (error) {
    if (error.status !== 404 || site === GITHUB) throw error;
    // A stranger may own a copy's name at github.com.
    if (await mayBeFromElsewhere(site, token)) throw new Error(`${error.message}. Copy the release to ${site}, or set download-url`);
    return downloadFrom(`${GITHUB}/${release}`, folder, sha256);
  }
}

async function downloadFrom(release, folder, sha256) {
  const fetchFile = async (name) => ({ name, bytes: await request(`download ${name}`, `${release}/${name}`) });
  const system = `${env.RUNNER_OS}-${env.RUNNER_ARCH}${env.RUNNER_OS === "Windows" ? ".exe" : ""}`;
  // Release 0.1.0 has only the whole program.
  const { name, bytes } = await fetchFile(`matrixlens-client-${system}`)
    .catch((error) => (error.status === 404 ? fetchFile(`matrixlens-${system}`) : Promise.reject(error)));

  const listed = async () => {
    const lines = (await fetchFile("SHA256SUMS")).bytes.toString().split("\n");
    return lines.map((line) => line.trim().split(/\s+\*?/)).find(([, file]) => file === name)?.[0];
  };
  const expected = sha256.toLowerCase() || (await listed());
  if (crypto.createHash("sha256").update(bytes).digest("hex") !== expected) throw new Error(`the checksum of ${name} is wrong`);
  const file = path.join(folder, name);
  fs.writeFileSync(file, bytes, { mode: 0o755 });
  return file;
}

module.exports = { downloadClient };
