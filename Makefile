# The lab installs the servers that these targets need; see docs/testing.md.
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# Scenarios mostly wait, so more of them than cores run at once.
LAB_TEST := go test -count=1 -p 1 -parallel 4 -timeout 60m

NFPM := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=auto
ARCHES ?= amd64 arm64
export DIST ?= dist
# The last tag and the commits since, in a form that dpkg and rpm both order rightly.
export VERSION ?= $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null | sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/; y/-/~/' | grep . || \
	echo 0.0.0+$$(git rev-list --count HEAD).g$$(git rev-parse --short HEAD))
export MAINTAINER ?= $(shell git config user.email | sed "s/.*/$$(git config user.name) <&>/")

.PHONY: build dist demo test test-full lint matrix soak bench bench-go

build:
	$(BUILD) -o bin/cdcwatch ./cmd/cdcwatch

dist: build
	rm -rf $(DIST)/cdcwatch* $(DIST)/completion $(DIST)/doc
	mkdir -p $(DIST)/completion $(DIST)/doc
	set -e; for shell in bash fish zsh; do bin/cdcwatch completion $$shell > $(DIST)/completion/$$shell; done
	find README.md CHANGELOG.md docs configs -type f ! -name '*.go' ! -name '*.tmpl' -exec cp --parents -t $(DIST)/doc {} +
	chmod -R u=rwX,go=rX $(DIST)/doc
	set -e; for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -buildvcs=auto -o $(DIST)/cdcwatch-linux-$$arch ./cmd/cdcwatch; \
		for format in deb rpm; do \
			ARCH=$$arch go run $(NFPM) package --config packaging/nfpm.yaml --packager $$format --target $(DIST); \
		done; \
	done
	rm -r $(DIST)/completion $(DIST)/doc
	cd $(DIST) && sha256sum cdcwatch* > SHA256SUMS

demo:
	go build -o bin/demo ./lab/demo
	@bin/demo

test:
	go test ./...
	$(LAB_TEST) -tags lab ./lab/...

test-full:
	go test ./...
	$(LAB_TEST) -tags lab,full ./lab/...

lint:
	go build ./...
	go vet -tags lab,full,mariadb ./...
	go run $(LINT) run ./...

matrix:
	lab/matrix.sh

soak:
	go build -o bin/soak ./lab/soak
	bin/soak $(SOAK) -gtid=true
	bin/soak $(SOAK) -gtid=false

bench:
	go build -o bin/bench ./lab/bench
	bin/bench $(BENCH)

bench-go:
	go test -p 1 -timeout 60m -run '^$$' -bench . -tags lab,full ./monitor/rules ./kafka/debezium ./mysql/binlog ./store ./lab/scenarios ./lab/redis
