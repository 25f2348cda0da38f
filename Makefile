SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c

# Narrow a target with, say, `make test PKG=./internal/node/...` or `make soak FUZZTIME=10s`.
PKG ?= ./...
INTEROP_PKG ?= ./test/interop ./test/workloads/... ./test/security/... ./deploy
FUZZTIME ?= 2m
BENCH ?= .
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

.PHONY: build dist test interop fetch lint generate bench soak

build:
	CGO_ENABLED=0 go build -trimpath -buildvcs=auto -o bin/bobbin ./cmd/bobbin

dist:
	deploy/packaging/dist.sh $(TARGETS)

# Results are not cached, since Go cannot see what a test's subprocesses depend on.
test: fetch
	go test -race -count=1 -timeout=40m -json $(PKG) | go run ./test/cmd/report

# Files with the build tag interop hold the slow runs of stock software. Packages take turns, as each fills two cores.
interop: fetch
	go run ./test/cmd/fetch -interop
	go test -tags interop -p 1 -count=1 -timeout=60m -json $(INTEROP_PKG) | go run ./test/cmd/report

# Stock software goes to $BOBBIN_TEST_CACHE, or else to bobbin/ in the user's cache directory.
# Some tests build the binary with no network, hence the modules.
fetch:
	go mod download
	go run ./test/cmd/fetch

# The client commands must keep compiling for macOS. Hadoop's jars name others that do not exist, hence -path.
lint: fetch
	golangci-lint run --build-tags interop $(PKG)
	go vet -tags interop $(PKG)
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -trimpath -o /dev/null ./cmd/bobbin
	classes=$$(mktemp -d); trap 'rm -r "$$classes"' EXIT; \
	javac -Xlint:all,-path -Werror -proc:none -encoding UTF-8 -d "$$classes" \
		-cp "$$(go run ./test/cmd/fetch -hadoop-dir)/*:$$(go run ./test/cmd/fetch -spark-dir)/*" $(call sources,'*.java')
	$(if $(call sources,'*.sh' .ci/run),shellcheck $(call sources,'*.sh' .ci/run))
	ruff check --no-cache .
	ruff format --no-cache --check .

generate:
	go generate $(PKG)

# Bobbin beside Hadoop, for about half an hour. With PKG, those packages' own benchmarks instead.
bench:
ifeq ($(PKG),./...)
	$(MAKE) build fetch
	go run ./test/cmd/fetch -interop
	install -D bin/bobbin bin/bench/bobbin # a copy starts sooner than the file that the linker wrote
	go test ./bench -v -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=3h -binary='$(CURDIR)/bin/bench/bobbin' -out='$(CURDIR)/bin/bench' $(BENCHFLAGS)
else
	go test -run='^$$' -bench='$(BENCH)' -benchmem $(PKG)
endif

# Some tests grow with BOBBIN_SOAK=1. They run without the race detector, which would swamp the
# memory that they measure. Go fuzzes one target at a time.
soak:
	for package in $$(go list $(PKG)); do \
		case $$package in \
			*/internal/node) pattern=LargeStore ;; \
			*/internal/sched | */internal/rm/simulation | */test/faults) pattern=. ;; \
			*) continue ;; \
		esac; \
		BOBBIN_SOAK=1 go test -count=1 -timeout=2h -v -run="$$pattern" "$$package"; \
	done
	for package in $$(go list $(PKG)); do \
		targets=$$(go test -list='^Fuzz' "$$package" | sed -n '/^Fuzz/p'); \
		for target in $$targets; do \
			go test -run='^$$' -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) "$$package"; \
		done; \
	done
