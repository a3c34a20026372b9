# Call this from your own workflow to gate an upgrade: see docs/gating.md.
name: slobench gate

on:
  workflow_call:
    inputs:
      plan:
        description: A plan file in your repository. The surest gate is a plan that launches both versions, with the old one marked as the baseline.
        type: string
      install:
        description: >-
          A bash script that installs $VERSION into the empty folder $DIR. It runs in your repository's root, once for each version.
          The plan finds the two folders in {env:OLD_DIR} and {env:NEW_DIR}.
        type: string
      old-version:
        description: The baseline's version, which the plan can read as {env:OLD_VERSION}.
        type: string
      new-version:
        description: The candidate's version, which the plan can read as {env:NEW_VERSION}.
        type: string
      side-by-side:
        description: Run the plan's two versions at once instead of in turn.
        type: boolean
      url:
        description: The endpoint to measure, unless the plan has configs.
        type: string
      baseline-url:
        description: A second running endpoint to compare with.
        type: string
      baseline:
        description: Stored runs in your repository, for example results/baseline. It should hold three or more starts.
        type: string
      model:
        description: The model to ask for, if several are served.
        type: string
      ttft-slo:
        description: For example 500ms, or 1s+125us/token.
        type: string
      tpot-slo:
        description: For example 40ms.
        type: string
      e2e-slo:
        description: For example 10s.
        type: string
      stall-slo:
        description: The longest gap within a reply, for example 500ms.
        type: string
      pass-rate:
        description: The share of requests that must meet the SLO, for example 95%.
        type: string
      min-rate:
        description: The requests a second that the endpoint must hold.
        type: string
      rates:
        description: The request rates to try, for example 1,2,4.
        type: string
      slobench-ref:
        description: The version of slobench to run. By default it is the commit of this workflow, and so the one that you pinned.
        type: string
      runs-on:
        description: A runner that can start the plan's servers, or reach the endpoint.
        type: string
        default: ubuntu-latest
      artifact:
        description: The name under which the results are uploaded.
        type: string
        default: slobench-results
      comment:
        description: >-
          Keep the result in one comment on the pull request, for each workflow and artifact name.
          Your job must grant pull-requests: write.
        type: boolean
      comment-runs-on:
        description: A runner with gh, which posts the comment.
        type: string
        default: ubuntu-latest
    secrets:
      api-key:
        description: The bearer token for url.
        required: false
      baseline-api-key:
        description: The bearer token for baseline-url.
        required: false

jobs:
  gate:
    runs-on: ${{ inputs.runs-on }}
    permissions:
      contents: read
    outputs:
      summary: ${{ steps.summary.outputs.markdown }}
    env:
      OLD_VERSION: ${{ inputs.old-version }}
      NEW_VERSION: ${{ inputs.new-version }}
    steps:
      # With no ref, the checkout would take the default branch and hand it the key.
      - name: Refuse an unknown version
        if: ${{ !inputs.slobench-ref && !job.workflow_sha }}
        run: |
          echo "This GitHub does not tell a called workflow its own commit: set slobench-ref."
          exit 1
      - uses: actions/checkout@v7
        with:
          path: caller
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ job.workflow_repository || 'slobench/slobench' }}
          ref: ${{ inputs.slobench-ref || job.workflow_sha }}
          path: slobench
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: slobench/go.mod
          cache-dependency-path: slobench/go.sum
      - name: Install both versions
        if: inputs.install
        working-directory: caller
        shell: bash
        run: |
          : "${OLD_VERSION:?install needs the input old-version}" "${NEW_VERSION:?install needs the input new-version}"
          builds=$(mktemp -d "$RUNNER_TEMP/builds.XXXXXX")
          mkdir "$builds/old" "$builds/new"
          VERSION="$OLD_VERSION" DIR="$builds/old" bash -eo pipefail -c "$INSTALL_SCRIPT"
          VERSION="$NEW_VERSION" DIR="$builds/new" bash -eo pipefail -c "$INSTALL_SCRIPT"
          printf '%s\n' "OLD_DIR=$builds/old" "NEW_DIR=$builds/new" >>"$GITHUB_ENV"
        env:
          INSTALL_SCRIPT: ${{ inputs.install }}
      - name: Gate
        working-directory: slobench
        run: |
          [ -n "$SLOBENCH_URL" ] || unset SLOBENCH_URL
          make gate
        env:
          SLOBENCH_REQUIRE_LIVE: "1"
          SLOBENCH_OUT: ${{ runner.temp }}/slobench-results
          SLOBENCH_URL: ${{ inputs.url }}
          SLOBENCH_API_KEY: ${{ secrets.api-key }}
          SLOBENCH_MODEL: ${{ inputs.model }}
          SLOBENCH_TTFT_SLO: ${{ inputs.ttft-slo }}
          SLOBENCH_TPOT_SLO: ${{ inputs.tpot-slo }}
          SLOBENCH_E2E_SLO: ${{ inputs.e2e-slo }}
          SLOBENCH_STALL_SLO: ${{ inputs.stall-slo }}
          SLOBENCH_PASS_RATE: ${{ inputs.pass-rate }}
          SLOBENCH_MIN_RATE: ${{ inputs.min-rate }}
          SLOBENCH_RATES: ${{ inputs.rates }}
          SLOBENCH_BASELINE: ${{ inputs.baseline && format('../caller/{0}', inputs.baseline) }}
          SLOBENCH_BASELINE_URL: ${{ inputs.baseline-url }}
          SLOBENCH_BASELINE_API_KEY: ${{ secrets.baseline-api-key }}
          SLOBENCH_SIDE_BY_SIDE: ${{ inputs.side-by-side && '1' || '' }}
          SLOBENCH_PLAN: ${{ inputs.plan && format('../caller/{0}', inputs.plan) }}
      - name: Read the summary
        id: summary
        if: ${{ !cancelled() && inputs.comment }}
        shell: bash
        # A comment may have 65,536 characters. No summary can hold the delimiter, which is random.
        run: |
          end=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
          shopt -s nullglob
          {
            echo "markdown<<$end"
            LC_ALL=C awk '(size += length($0) + 1) < 60000' "$RUNNER_TEMP"/slobench-results/*/summary.md /dev/null
            echo "$end"
          } >>"$GITHUB_OUTPUT"
      - name: Upload the results
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.artifact }}
          path: ${{ runner.temp }}/slobench-results

  # This job has the caller's permissions. If it asked for any, GitHub would refuse every caller that does not grant them,
  # even with no comment to post. It runs none of the caller's code, so the servers under test never see a token that can write.
  comment:
    needs: gate
    if: ${{ !cancelled() && inputs.comment && github.event.pull_request.number }}
    runs-on: ${{ inputs.comment-runs-on }}
    steps:
      - name: Comment on the pull request
        shell: bash
        run: |
          MARKER="<!-- slobench $(printf '%s\n' "$GITHUB_WORKFLOW" "$ARTIFACT" | cksum) -->"
          export MARKER
          body="$MARKER
          ${SUMMARY:-The gate ended in $RESULT, and left no summary.}

          [Log and results]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID) for $COMMIT"
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id'
          post() {
            ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours") || return
            if [ -n "$ids" ]; then
              gh api --silent --method PATCH "$issues/comments/${ids%%[!0-9]*}" --raw-field "body=$body"
            else
              gh api --silent --method POST "$issues/$NUMBER/comments" --raw-field "body=$body"
            fi
          }
          post || echo "::warning::The comment was not posted. It needs pull-requests: write, which a fork's pull request never has."
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          ARTIFACT: ${{ inputs.artifact }}
          RESULT: ${{ needs.gate.result }}
          SUMMARY: ${{ needs.gate.outputs.summary }}
