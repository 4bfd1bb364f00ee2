version: "2"

run:
  build-tags: [system, long]

linters:
  default: standard
  enable: [depguard]
  settings:
    # Each rule names what one layer may import from this module. See docs/internals/architecture.md.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny: &module
            - pkg: github.com/sennit-go/sennit
              desc: that is not a lower layer
          allow:
            - github.com/sennit-go/sennit/internal/base
        link:
          list-mode: lax
          files: ["**/link/*.go", "!$test"]
          deny: *module
        foundations:
          list-mode: lax
          files: ["**/internal/wire/**", "**/internal/errs/**", "**/internal/lease/**", "**/internal/progress/**", "**/internal/settings/**", "**/internal/inspect/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/errs
            - github.com/sennit-go/sennit/internal/lease
            - github.com/sennit-go/sennit/internal/wire
            - github.com/sennit-go/sennit/link
        proto:
          list-mode: lax
          files: ["**/internal/proto/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/errs
            - github.com/sennit-go/sennit/internal/lease
            - github.com/sennit-go/sennit/internal/wire
            - github.com/sennit-go/sennit/link
            - github.com/sennit-go/sennit/internal/proto
            - github.com/sennit-go/sennit/internal/links/shm/ring
        shm:
          list-mode: lax
          files: ["**/internal/links/shm/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/errs
            - github.com/sennit-go/sennit/internal/lease
            - github.com/sennit-go/sennit/internal/wire
            - github.com/sennit-go/sennit/link
            - github.com/sennit-go/sennit/internal/progress
            - github.com/sennit-go/sennit/internal/links/shm
        tcp:
          list-mode: lax
          files: ["**/internal/links/tcp/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/errs
            - github.com/sennit-go/sennit/internal/wire
            - github.com/sennit-go/sennit/link
            - github.com/sennit-go/sennit/internal/lease
            - github.com/sennit-go/sennit/internal/progress
            - github.com/sennit-go/sennit/internal/links/tcp
        rdma:
          list-mode: lax
          files: ["${base-path}/rdma/*.go", "**/internal/links/rdma/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/link
            - github.com/sennit-go/sennit/internal/progress
            - github.com/sennit-go/sennit/internal/links/rdma
            - github.com/sennit-go/sennit/internal/links/tcp$
        mesh:
          list-mode: lax
          files: ["**/internal/mesh/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/errs
            - github.com/sennit-go/sennit/internal/wire
            - github.com/sennit-go/sennit/link
            - github.com/sennit-go/sennit/internal/links/rdma$
            - github.com/sennit-go/sennit/internal/links/rdma/nic
            - github.com/sennit-go/sennit/internal/links/shm
            - github.com/sennit-go/sennit/internal/links/tcp
            - github.com/sennit-go/sennit/internal/mesh
            - github.com/sennit-go/sennit/internal/progress
            - github.com/sennit-go/sennit/internal/proto$
            - github.com/sennit-go/sennit/internal/settings
        node:
          list-mode: lax
          files: ["**/internal/node/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/errs
            - github.com/sennit-go/sennit/internal/lease
            - github.com/sennit-go/sennit/internal/wire
            - github.com/sennit-go/sennit/link
            - github.com/sennit-go/sennit/internal/inspect
            - github.com/sennit-go/sennit/internal/mesh
            - github.com/sennit-go/sennit/internal/progress
            - github.com/sennit-go/sennit/internal/proto$
            - github.com/sennit-go/sennit/internal/settings
        api:
          list-mode: lax
          files: ["${base-path}/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit/internal/base/atomics
            - github.com/sennit-go/sennit/internal/errs
            - github.com/sennit-go/sennit/internal/node
            - github.com/sennit-go/sennit/internal/wire
        boot:
          list-mode: lax
          files: ["**/internal/boot/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit$
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/boot
            - github.com/sennit-go/sennit/internal/mesh/handshake
            - github.com/sennit-go/sennit/internal/node
            - github.com/sennit-go/sennit/internal/wire
        job:
          list-mode: lax
          files: ["**/job/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit$
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/boot
            - github.com/sennit-go/sennit/internal/inspect
            - github.com/sennit-go/sennit/internal/job
            - github.com/sennit-go/sennit/internal/lease
            - github.com/sennit-go/sennit/internal/node
        libraries:
          list-mode: lax
          files: ["**/call/**", "**/metrics/**", "**/stream/**", "!$test"]
          deny: *module
          allow:
            - github.com/sennit-go/sennit$
            - github.com/sennit-go/sennit/internal/base
            - github.com/sennit-go/sennit/internal/evented
            - github.com/sennit-go/sennit/internal/node
        tools:
          list-mode: lax
          files: ["**/bindings/**", "**/cmd/**", "**/internal/tools/**", "!$test"]
          deny:
            - pkg: github.com/sennit-go/sennit/internal/testing
              desc: that is for tests and benchmarks
            - pkg: github.com/sennit-go/sennit/internal/proto
              desc: go through the API
            - pkg: github.com/sennit-go/sennit/internal/progress
              desc: go through the API
    errcheck:
      # A failed write to the terminal has nowhere to be reported.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
