FUZZTIME ?= 20s
KILLS ?= 1000
SEED ?= 1

.PHONY: build install dist demo test test-faults test-fleet test-toolchains test-live lint api guests bench bench-peers fuzz

build:
	go build -o bin/ ./cmd/bridle

install:
	go install ./cmd/bridle

# The real loop and real guests on a small project. Needs no key.
demo:
	@go run ./examples/demo

# make lint vets. One package more than there are cores fills the time that tests spend waiting,
# and the slowest packages start first so that none runs alone at the end.
test:
	GOGC=300 go test -vet=off -p $$(( $$(getconf _NPROCESSORS_ONLN) + 1 )) ./test/host ./cmd/bridle ./test/faults ./test/limits ./test/terminal ./...

# The long form of test/faults and of the test of undo, which need Linux and bwrap. Then the race detector, which needs a C compiler.
test-faults:
	go test -count=1 -timeout 2h -v ./test/faults -kills $(KILLS) -seed $(SEED)
	go test -count=1 -timeout 2h -v ./test/host -run EveryChangeIsJudged -rapid.checks $(KILLS) -rapid.seed $(SEED)
	CGO_ENABLED=1 go test -race -count=1 -timeout 1h ./host/... ./test/host ./internal/... ./sandbox/... ./cmd/bridle/internal/...

# Servers and workers on a real Postgres, killed and frozen in the middle of turns.
test-fleet:
	go test -tags fleet -count=1 -parallel 5 ./cmd/bridle/internal/server/fleet -seed $(SEED)

# Real package managers and clients in the OS sandbox. Needs the tools that .ci/install lists.
test-toolchains:
	go test -tags toolchains -count=1 ./test/toolchains

# Four small tasks for a real model: that of OPENAI_BASE_URL, or a local one.
test-live:
	go test -tags live -count=1 -timeout 2h -v ./test/live

# Needs the tools that .ci/install lists.
lint:
	.ci/lint

# Rewrites the listing of the public surface, so that a break shows in review.
api:
	go test -count=1 -run '^TestSurfaceIsListed$$' ./cmd/bridle -rewrite-surface

# Rebuilds the embedded first-party guests and the JavaScript engine.
guests:
	go generate ./internal/guest/builtin

# Each target beside its baseline, in one run. Use a quiet machine.
bench:
	go test -p 1 -run '^$$' -bench '^BenchmarkTarget' -benchtime 1x -timeout 40m \
		$$(git grep -l '^func BenchmarkTarget' -- '*_test.go' | sed 's|^|./|; s|/[^/]*$$||' | sort -u)

# Bridle beside pi, on one scripted model. Needs Linux, bwrap and npm.
bench-peers:
	go test -run '^$$' -bench '^BenchmarkPeers$$' -benchtime 1x -timeout 20m -v ./test/bench

# Archives and checksums in dist/. PLATFORMS=linux/amd64 builds just that one.
dist:
	go run ./cmd/internal/dist $(PLATFORMS)

fuzz:
	@set -e; for file in $$(git grep -l '^func Fuzz' -- '*_test.go'); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' $$file); do \
			go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x ./$$(dirname $$file); \
		done; \
	done
