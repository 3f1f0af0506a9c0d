version: "2"

run:
  allow-parallel-runners: true
  build-tags: [live, fleet, toolchains]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bridle/bridle]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cmd → host → internal → sandbox → abi, and
    # guests → guests/sdk → abi. host/event is a leaf that all may share.
    depguard:
      rules:
        abi:
          files: ["${base-path}/abi/**"]
          list-mode: strict
          allow: [$gostd, github.com/bridle/bridle/abi]
        event:
          files: ["${base-path}/host/event/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/bridle/bridle/abi]
        sandbox:
          files: ["${base-path}/sandbox/**", "!$test"]
          list-mode: lax
          allow: [github.com/bridle/bridle/abi, github.com/bridle/bridle/sandbox]
          deny:
            - pkg: github.com/bridle/bridle
              desc: the sandbox knows nothing of agents
        internal:
          files: ["${base-path}/internal/**", "!$test", "!${base-path}/internal/testkit/**"]
          list-mode: lax
          allow: [github.com/bridle/bridle/host/event]
          deny:
            - pkg: github.com/bridle/bridle/host
              desc: host imports internal, never the reverse
            - pkg: github.com/bridle/bridle/internal/testkit
              desc: only tests use it
        processes:
          files: ["${base-path}/internal/**", "!$test", "!${base-path}/internal/{confine/process,testkit,guest/builtin/build}/**"]
          deny: [{ pkg: os/exec, desc: package confine/process starts every child }]
        # Inside internal, a folder imports only those below it. Each rule names
        # one folder, and lists the folders below it, which must not import it.
        below-agent:
          files: ["${base-path}/internal/{control,context,tools,loop,guest,model,gate,recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/agent, desc: it is a higher layer }]
        below-control:
          files: ["${base-path}/internal/{context,tools,loop,guest,model,gate,recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/control, desc: it is a higher layer }]
        below-context:
          files: ["${base-path}/internal/{tools,loop,guest,model,gate,recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/context, desc: it is a higher layer }]
        below-tools:
          files: ["${base-path}/internal/{loop,guest,model,gate,recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/tools, desc: it is a higher layer }]
        below-loop:
          files: ["${base-path}/internal/{guest,model,gate,recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/loop, desc: it is a higher layer }]
        below-guest:
          files: ["${base-path}/internal/{model,gate,recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/guest, desc: it is a higher layer }]
        below-model:
          files: ["${base-path}/internal/{gate,recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/model, desc: it is a higher layer }]
        below-gate:
          files: ["${base-path}/internal/{recipe,confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/gate, desc: it is a higher layer }]
        below-recipe:
          files: ["${base-path}/internal/{confine,journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/recipe, desc: it is a higher layer }]
        below-confine:
          files: ["${base-path}/internal/{journal,rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/confine, desc: it is a higher layer }]
        below-journal:
          files: ["${base-path}/internal/{rule,workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/journal, desc: it is a higher layer }]
        below-rule:
          files: ["${base-path}/internal/{workspace,text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/rule, desc: it is a higher layer }]
        below-workspace:
          files: ["${base-path}/internal/{text,base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/workspace, desc: it is a higher layer }]
        below-text:
          files: ["${base-path}/internal/{base}/**", "!$test"]
          deny: [{ pkg: github.com/bridle/bridle/internal/text, desc: it is a higher layer }]
        guests:
          files: ["${base-path}/guests/**", "!$test"]
          list-mode: lax
          allow: [github.com/bridle/bridle/abi, github.com/bridle/bridle/guests]
          deny:
            - pkg: github.com/bridle/bridle
              desc: guests are written on the SDK alone
  exclusions:
    presets: [std-error-handling]
