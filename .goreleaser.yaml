# Read by scripts/release, which sets VERSION.
version: 2
project_name: jevctl

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - main: ./cmd/jevctl
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X jevctl/agent/util/version.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - docs/*
      - {src: agent/privacy/*/LICENSE, dst: licenses}
      - {src: cmd/internal/report/view/chartjs/LICENSE, dst: licenses/chartjs/LICENSE}

# The package holds no service: each user runs `jevctl install`.
nfpms:
  - formats: [deb]
    maintainer: jevctl
    section: devel
    description: Routes the Codex CLI's calls and preflights its approvals with Jev
    contents:
      - src: README.md
        dst: /usr/share/doc/jevctl/README.md
      - src: docs
        dst: /usr/share/doc/jevctl/docs
      - src: agent/privacy/*/LICENSE
        dst: /usr/share/doc/jevctl/licenses
      - src: cmd/internal/report/view/chartjs/LICENSE
        dst: /usr/share/doc/jevctl/licenses/chartjs/LICENSE

checksum:
  name_template: checksums.txt

release:
  disable: true
