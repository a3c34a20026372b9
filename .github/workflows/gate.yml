# Call this from your own workflow to gate an upgrade: see docs/gating.md.
name: slobench gate

on:
  workflow_call:
    inputs:
      plan:
        description: A plan file in your repository. The surest gate is a plan that launches both versions, with the old one marked as the baseline.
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
    secrets:
      api-key:
        description: The bearer token for url.
        required: false
      baseline-api-key:
        description: The bearer token for baseline-url.
        required: false

permissions:
  contents: read

jobs:
  gate:
    runs-on: ${{ inputs.runs-on }}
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
      - name: Upload the results
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.artifact }}
          path: ${{ runner.temp }}/slobench-results
