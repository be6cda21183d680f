name: matrixlens
description: Report this job's tags, cache statistics, tests and error to a matrixlens server, or ask it which jobs to run
inputs:
  command:
    description: report, finish or plan
    default: report
  url:
    description: The server's public address
    required: true
  token:
    description: A repository token. Without it the job signs in with its OIDC token, which takes `id-token` write permission
  matrix:
    description: Tags as JSON, usually `toJSON(matrix)`. For plan, the whole matrix as JSON
  tags:
    description: More tags, one NAME=VALUE on each line
  name:
    description: The job's name, if it sets its own and GitHub gives no job id
  job-id:
    description: GitHub's id of this job
    default: ${{ job.check_run_id }}
  status:
    description: How the job has gone so far
    default: ${{ job.status }}
  cache:
    description: A file with statistics of sccache or ccache
  tests:
    description: Globs of test reports, such as JUnit XML files, one on each line
  junit:
    description: Another name for `tests`
  log:
    description: The build's log
  ninja-log:
    description: A .ninja_log
  quarantine:
    description: Let this step decide the job. It passes if the only failures are quarantined tests, and fails for any other
    default: "false"
  budget:
    description: For plan, the share of the runner time to spend. Default, 0.2
  changed-files:
    description: For plan, a file with the changed paths, one on each line. Default, those that the server knows
  strict:
    description: Fail the job if the download, the report or the plan fails
    default: "false"
  version:
    description: The release to download. Default, the one that this action's commit belongs to
  sha256:
    description: The binary's checksum. Default, the one in the release's SHA256SUMS
  download-url:
    description: A folder with the release's files, for runners that cannot download them from where the action is published
  github-token:
    description: On Enterprise Server, used to ask that server whether the action may be its own copy
    default: ${{ github.token }}
outputs:
  run:
    description: For plan, the matrix to run, for `fromJSON`
  skip:
    description: For plan, the matrix of the rest. Empty if there is none
  run-count:
    description: For plan, the jobs in `run`. Empty if the client could not be downloaded
  skip-count:
    description: For plan, the jobs in `skip`
  reason:
    description: For plan, why
runs:
  # The runner brings Node and its CA certificates into every container.
  using: node24
  main: scripts/action/main.js
