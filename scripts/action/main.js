// The body of action.yml: downloads the client and runs it. Inputs arrive as variables, never as script text.

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const tls = require("node:tls");
const { uploadArtifact } = require("./artifact.js");
const { downloadClient } = require("./download.js");

const { env } = process;
const input = (name) => (env[`INPUT_${name.toUpperCase()}`] ?? "").trim();
const command = input("command") || "report";
const isStrict = input("strict").toLowerCase() === "true";
const decidesTheJob = command === "report" && input("quarantine").toLowerCase() === "true";

const FLAGS = {
  report: { tags: "tag", name: "name", status: "status", cache: "cache", tests: "tests", junit: "junit", log: "log", "ninja-log": "ninja-log" },
  plan: { budget: "budget", "changed-files": "changed-files" },
};
const CA_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"];

/** A flag for each line of each input. */
function flags() {
  const args = Object.entries(FLAGS[command] ?? {}).flatMap(([name, flag]) =>
    input(name).split(/\r?\n/).filter(Boolean).map((line) => `--${flag}=${line}`));
  if (decidesTheJob) args.push("--quarantine");
  return isStrict && command in FLAGS ? [...args, "--strict"] : args;
}

/** A container without CA certificates gets Node's. */
function certificates(folder) {
  if (process.platform !== "linux" || env.SSL_CERT_FILE || env.SSL_CERT_DIR || CA_BUNDLES.some(fs.existsSync)) return {};
  const file = path.join(folder, "certificates.pem");
  fs.writeFileSync(file, tls.rootCertificates.join("\n"));
  return { SSL_CERT_FILE: file };
}

async function main() {
  const folder = fs.mkdtempSync(path.join(env.RUNNER_TEMP, "matrixlens."));
  const client = await downloadClient(folder, { version: input("version"), sha256: input("sha256"), mirror: input("download-url"), token: input("github-token") });
  const args = [command, ...flags()];
  const report = path.join(folder, "report.json");
  if (command === "plan") args.push("-");
  if (command === "report") {
    if (input("matrix")) args.push(`--matrix=${input("matrix")}`);
    // A fork's job has no credentials, so the server collects its report as an artifact.
    if (!input("token") && !env.ACTIONS_ID_TOKEN_REQUEST_URL) args.push(`--output=${report}`);
  }
  const { status } = spawnSync(client, args, {
    input: command === "plan" ? input("matrix") : "",
    stdio: ["pipe", "inherit", "inherit"],
    env: { ...env, ...certificates(folder), MATRIXLENS_URL: input("url"), MATRIXLENS_TOKEN: input("token"), MATRIXLENS_JOB_ID: input("job-id") },
  });
  if (fs.existsSync(report)) {
    await uploadArtifact(`matrixlens-${input("job-id") || 0}-${path.extname(folder).slice(1)}`, report);
  }
  if (status !== 0) throw new Error(decidesTheJob ? "the job has failed" : `${command} failed`);
}

/** With no plan, everything runs. What is no matrix fails here, since no job could follow it. */
function outputWholeMatrix(why) {
  const text = input("matrix").replace(/\s*[\r\n]\s*/g, "");
  const matrix = Array.isArray(JSON.parse(text)) ? `{"include":${text}}` : text;
  fs.appendFileSync(env.GITHUB_OUTPUT, `run=${matrix}\nskip=\nskip-count=0\nreason=The whole matrix runs: ${why}.\n`);
}

function giveUp(error) {
  const why = error.message.replace(/\s+/g, " ");
  // Without the client, nothing shows whether the tests before this step have passed.
  const isFatal = isStrict || decidesTheJob;
  console.log(`::${isFatal ? "error" : "warning"}::matrixlens: ${why}`);
  if (isFatal) process.exitCode = 1;
  else if (command === "plan") outputWholeMatrix(why);
}

// Node heeds a proxy and the system's certificates only if it is told so at its start.
if (env.NODE_USE_ENV_PROXY === undefined) {
  const again = spawnSync(process.execPath, ["--no-warnings", __filename], { stdio: "inherit", env: { ...env, NODE_USE_ENV_PROXY: "1", NODE_USE_SYSTEM_CA: "1" } });
  process.exitCode = again.status ?? 1;
} else {
  main().catch(giveUp);
}
