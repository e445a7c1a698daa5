version: "2"

run:
  build-tags: [lab, full, mariadb]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cdcwatch]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gochecknoglobals
    - gochecknoinits
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        decisions-are-pure:
          files: ["**/monitor/rules/**", "**/monitor/model/**", "!$test"]
          list-mode: lax
          allow: [cdcwatch/monitor/model, cdcwatch/monitor/rules, cdcwatch/retry, net/netip]
          deny:
            - {pkg: cdcwatch, desc: rules and model import no adapter}
            - {pkg: net, desc: rules and model do no I/O}
            - {pkg: database/sql, desc: rules and model do no I/O}
            - {pkg: math/rand, desc: decisions are deterministic}
        model-is-the-base:
          files: ["**/monitor/model/**"]
          deny:
            - {pkg: cdcwatch/monitor/rules, desc: rules import model}
        adapters-know-only-the-model:
          files: ["**/alert/**", "**/configs/**", "**/dns/**", "**/kafka/**", "**/mysql/**", "**/redis/*.go", "!**/lab/**", "**/store/**", "**/team/**", "**/web/**"]
          list-mode: lax
          allow: [cdcwatch/monitor/model]
          deny:
            - {pkg: cdcwatch/monitor, desc: adapters import neither rules nor monitor}
        lab-stays-out-of-the-daemon:
          files: ["$all", "!**/lab/**"]
          deny:
            - {pkg: cdcwatch/lab, desc: the lab is never linked into the daemon}
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until)$', msg: decisions are given the time}
    misspell:
      ignore-rules: [dialled, labelled, spelt, spoilt]
  exclusions:
    rules:
      - {linters: [forbidigo], path-except: '^monitor/(rules|model)/'}
      # TestMain can hand its servers to the tests in no other way.
      - {linters: [gochecknoglobals], path: '^lab/.*_test\.go$'}

issues:
  max-same-issues: 0
  max-issues-per-linter: 0
