name: nodeagent
version: ${VERSION}
arch: ${ARCH}
section: admin
priority: optional
maintainer: The attrctl project
homepage: https://github.com/attrctl/attrctl
description: |-
  Changes the attributes and roles of the Mesos agent on this host
  It takes its orders from attrctl. Installing, upgrading or removing it never
  restarts the Mesos agent.
umask: 0o022
scripts:
  postinstall: packaging/nodeagent/postinstall.sh
  preremove: packaging/nodeagent/preremove.sh
  postremove: packaging/nodeagent/postremove.sh
contents:
  - {src: "${BIN}/nodeagent", dst: /usr/bin/nodeagent, expand: true, file_info: {mode: 0o755}}
  - {src: "${GENERATED}/nodeagent.bash", dst: /usr/share/bash-completion/completions/nodeagent, expand: true, file_info: {mode: 0o644}}
  - {src: "${GENERATED}/nodeagent.fish", dst: /usr/share/fish/vendor_completions.d/nodeagent.fish, expand: true, file_info: {mode: 0o644}}
  - {src: "${GENERATED}/nodeagent.zsh", dst: /usr/share/zsh/vendor-completions/_nodeagent, expand: true, file_info: {mode: 0o644}, packager: deb}
  - {src: "${GENERATED}/nodeagent.zsh", dst: /usr/share/zsh/site-functions/_nodeagent, expand: true, file_info: {mode: 0o644}, packager: rpm}
  - {src: docs/install.md, dst: /usr/share/doc/nodeagent/install.md, file_info: {mode: 0o644}}
  - {dst: /etc/nodeagent, type: dir, file_info: {mode: 0o755}}
  - {dst: /etc/nodeagent/facts.d, type: dir, file_info: {mode: 0o755}}
  - {src: internal/nodeagent/install/nodeagent.service, dst: /lib/systemd/system/nodeagent.service, file_info: {mode: 0o644}, packager: deb}
  - {src: internal/nodeagent/install/nodeagent.service, dst: /usr/lib/systemd/system/nodeagent.service, file_info: {mode: 0o644}, packager: rpm}
