# make dist sets the variables.
name: cdcwatch
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
maintainer: ${MAINTAINER}
section: database
description: |-
  Keeps Debezium connectors on the right MySQL host
  cdcwatch knows which host each connector reads, alerts when that is the
  wrong one, and moves the connector only when no row can be lost.
umask: 0o022

contents:
  - {src: "${DIST}/cdcwatch-linux-${ARCH}", dst: /usr/bin/cdcwatch, expand: true, file_info: {mode: 0755}}
  - {src: systemd/cdcwatch.service, dst: /usr/lib/systemd/system/cdcwatch.service, file_info: {mode: 0644}}
  - {dst: /etc/cdcwatch, type: dir, file_info: {mode: 0750, group: cdcwatch}}
  - {src: packaging/cdcwatch.yaml, dst: /etc/cdcwatch/cdcwatch.yaml, type: config|noreplace, file_info: {mode: 0640, group: cdcwatch}}
  - {src: "${DIST}/completion/bash", dst: /usr/share/bash-completion/completions/cdcwatch, expand: true, file_info: {mode: 0644}}
  - {src: "${DIST}/completion/fish", dst: /usr/share/fish/vendor_completions.d/cdcwatch.fish, expand: true, file_info: {mode: 0644}}
  - {src: "${DIST}/completion/zsh", dst: /usr/share/zsh/vendor-completions/_cdcwatch, expand: true, file_info: {mode: 0644}, packager: deb}
  - {src: "${DIST}/completion/zsh", dst: /usr/share/zsh/site-functions/_cdcwatch, expand: true, file_info: {mode: 0644}, packager: rpm}
  - {src: "${DIST}/doc", dst: /usr/share/doc/cdcwatch, type: tree, expand: true}

deb:
  predepends: [passwd]
overrides:
  rpm:
    depends: [/usr/sbin/useradd]

scripts:
  preinstall: packaging/preinstall.sh
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh
