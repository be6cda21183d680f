name: matrixlens
description: Report this job's tags, cache statistics, tests and error to a matrixlens server
inputs:
  command:
    description: report, or finish
    default: report
  url:
    description: The server's public address
    required: true
  token:
    description: A repository token. Without it the job signs in with its OIDC token, which takes `id-token` write permission
  matrix:
    description: Tags as JSON, usually `toJSON(matrix)`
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
  junit:
    description: Globs of JUnit XML files, one on each line
  log:
    description: The build's log
  ninja-log:
    description: A .ninja_log
  strict:
    description: Fail the job if reporting fails
    default: "false"
  version:
    description: The release to download. Default, the tag that this action is used at
  sha256:
    description: The binary's checksum. Default, the one in the release's SHA256SUMS
runs:
  using: composite
  steps:
    - id: run
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_MATRIX: ${{ inputs.matrix }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_STATUS: ${{ inputs.status }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_LOG: ${{ inputs.log }}
        INPUT_NINJA_LOG: ${{ inputs.ninja-log }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ inputs.version || github.action_ref }}
        MATRIXLENS_URL: ${{ inputs.url }}
        MATRIXLENS_TOKEN: ${{ inputs.token }}
        MATRIXLENS_JOB_ID: ${{ inputs.job-id }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action"
    - if: ${{ !cancelled() && steps.run.outputs.artifact }}
      uses: actions/upload-artifact@v4
      continue-on-error: ${{ inputs.strict != 'true' }}
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.file }}
        retention-days: 3
