version: 2
project_name: ccp

builds:
  - &static
    id: ccp
    main: ./cmd/ccp
    binary: ccp
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X ccp/pkg/host.Version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *static
    id: ccpd
    main: ./cmd/ccpd
    binary: ccpd

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]

checksum:
  name_template: checksums.txt

# The archives land in dist/, and nothing is uploaded.
release:
  disable: true
