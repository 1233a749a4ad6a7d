name: attrctl
version: ${VERSION}
arch: ${ARCH}
section: admin
priority: optional
maintainer: The attrctl project
homepage: https://github.com/attrctl/attrctl
description: |-
  Server and CLI that change the attributes and roles of Mesos agents
  Agents keep their IDs and their tasks. Each agent's host needs nodeagent.
umask: 0o022
scripts:
  postinstall: packaging/attrctl/postinstall.sh
  preremove: packaging/attrctl/preremove.sh
  postremove: packaging/attrctl/postremove.sh
contents:
  - {src: "${BIN}/attrctl", dst: /usr/bin/attrctl, expand: true, file_info: {mode: 0o755}}
  - {src: "${GENERATED}/attrctl.bash", dst: /usr/share/bash-completion/completions/attrctl, expand: true, file_info: {mode: 0o644}}
  - {src: "${GENERATED}/attrctl.fish", dst: /usr/share/fish/vendor_completions.d/attrctl.fish, expand: true, file_info: {mode: 0o644}}
  - {src: "${GENERATED}/attrctl.zsh", dst: /usr/share/zsh/vendor-completions/_attrctl, expand: true, file_info: {mode: 0o644}, packager: deb}
  - {src: "${GENERATED}/attrctl.zsh", dst: /usr/share/zsh/site-functions/_attrctl, expand: true, file_info: {mode: 0o644}, packager: rpm}
  - {src: docs/install.md, dst: /usr/share/doc/attrctl/install.md, file_info: {mode: 0o644}}
  - {src: packaging/attrctl/attrctl.service, dst: /lib/systemd/system/attrctl.service, file_info: {mode: 0o644}, packager: deb}
  - {src: packaging/attrctl/attrctl.service, dst: /usr/lib/systemd/system/attrctl.service, file_info: {mode: 0o644}, packager: rpm}
  - {src: packaging/attrctl/attrctl.env, dst: /etc/default/attrctl, type: config|noreplace, file_info: {mode: 0o600}}
  - {dst: /etc/attrctl, type: dir, file_info: {mode: 0o755}}
overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [/usr/sbin/useradd]}
