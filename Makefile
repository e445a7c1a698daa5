# The lab installs the servers that these targets need; see docs/testing.md.
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# Scenarios mostly wait, so more of them than cores run at once.
LAB_TEST := go test -count=1 -p 1 -parallel 4 -timeout 60m

.PHONY: build demo test test-full lint matrix soak bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/cdcwatch ./cmd/cdcwatch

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
	go test -p 1 -run '^$$' -bench . -tags lab,full ./monitor/rules ./kafka/debezium ./mysql/binlog ./lab/scenarios
