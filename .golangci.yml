version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, lll, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    lll: {line-length: 140}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    # Data flows one way: see docs/architecture.md. Each folder may import only what is listed for it.
    depguard:
      rules:
        # The verdict and all that it may import. A library's own imports are held by TestVerdictNeedsNoHTTP.
        no-http:
          list-mode: lax
          files:
            - "**/harness/internal/{verdict,figure,result,settings,traffic,text,batch,simconfig}/**"
            - "**/fixtures/**"
            - "!$test"
          deny:
            - {pkg: net/http, desc: a verdict is made from stored facts alone}
            - {pkg: github.com/slobench/slobench/harness/sim, desc: it imports net/http}
        text:
          list-mode: lax
          files: ["**/harness/internal/text/**", "!$test"]
          deny: &internal [{pkg: github.com/slobench/slobench/harness/internal, desc: it is against the direction of the pipeline}]
          allow:
            - github.com/slobench/slobench/harness/internal/text
        traffic:
          list-mode: lax
          files: ["**/harness/internal/traffic/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/traffic
            - github.com/slobench/slobench/harness/internal/result/record
        settings:
          list-mode: lax
          files: ["**/harness/internal/settings/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/traffic
            - github.com/slobench/slobench/harness/internal/result/slo
            - github.com/slobench/slobench/harness/internal/result/benchfile
            - github.com/slobench/slobench/harness/internal/simconfig
        result:
          list-mode: lax
          files: ["**/harness/internal/result/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/traffic
            - github.com/slobench/slobench/harness/internal/settings
            - github.com/slobench/slobench/harness/internal/result
        client:
          list-mode: lax
          files: ["**/harness/internal/client/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/traffic
            - github.com/slobench/slobench/harness/internal/result
            - github.com/slobench/slobench/harness/internal/client
        server:
          list-mode: lax
          files: ["**/harness/internal/server/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/result
            - github.com/slobench/slobench/harness/internal/server
        figure:
          list-mode: lax
          files: ["**/harness/internal/figure/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/result
        verdict:
          list-mode: lax
          files: ["**/harness/internal/verdict/**", "!**/verdict/{capacity,predict,tune}/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/settings
            - github.com/slobench/slobench/harness/internal/result
            - github.com/slobench/slobench/harness/internal/figure
            - github.com/slobench/slobench/harness/internal/verdict
        predict:
          list-mode: lax
          files: ["**/harness/internal/verdict/{capacity,predict,tune}/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/batch
            - github.com/slobench/slobench/harness/internal/simconfig
            - github.com/slobench/slobench/harness/internal/traffic
            - github.com/slobench/slobench/harness/internal/settings
            - github.com/slobench/slobench/harness/internal/result
            - github.com/slobench/slobench/harness/internal/verdict
        batch:
          list-mode: lax
          files: ["**/harness/internal/batch/**", "**/harness/internal/simconfig/**", "!$test"]
          deny: *internal
        report:
          list-mode: lax
          files: ["**/harness/internal/report/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/traffic
            - github.com/slobench/slobench/harness/internal/settings
            - github.com/slobench/slobench/harness/internal/result
            - github.com/slobench/slobench/harness/internal/figure
            - github.com/slobench/slobench/harness/internal/verdict$
            - github.com/slobench/slobench/harness/internal/report
        exports:
          list-mode: lax
          files: ["**/harness/internal/report/{sheet,bench}/**", "!$test"]
          deny:
            - {pkg: github.com/slobench/slobench/harness/internal/verdict, desc: a printer judges nothing}
            - {pkg: github.com/slobench/slobench/harness/internal/settings, desc: a printer reads only what a run stored}
        # A printer lays out a document, and so has nothing to choose by.
        printers:
          list-mode: lax
          files: ["**/harness/internal/report/{document,text,markdown,html,junit}/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/report/document
            - github.com/slobench/slobench/harness/internal/result$ # to replace a file atomically
        importer:
          list-mode: lax
          files: ["**/harness/internal/importer/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slobench/slobench/harness/internal/text
            - github.com/slobench/slobench/harness/internal/result
            - github.com/slobench/slobench/harness/internal/settings
            - github.com/slobench/slobench/harness/internal/traffic/schedule
            - github.com/slobench/slobench/harness/internal/verdict$
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slobench/slobench]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
