export PATH := $(HOME)/.cargo/bin:$(PATH)

.PHONY: build dev test lint fuzz simulate chaos plant failover regions bench dist check-dist

build:
	@scripts/setup
	cargo build --release --locked

dev: build
	target/release/stockade dev

test:
	@scripts/setup test
	cargo test --workspace --locked
	npm --prefix web test
	npm --prefix examples/typescript test

# As in: make fuzz ARGS="60 ids cursors"
fuzz:
	@scripts/setup
	scripts/fuzz $(ARGS)

# Each takes flags, as in: make chaos ARGS="--seed 7 --seconds 600 --faults partition,power-loss"
CHAOS = cargo run --release --locked --package stockade-chaos --

simulate:
	@scripts/setup
	$(CHAOS) simulate $(ARGS)

chaos: build
	@scripts/setup test
	$(CHAOS) run $(ARGS)

plant:
	@scripts/setup test
	$(CHAOS) plant $(ARGS)

failover: build
	$(CHAOS) failover $(ARGS)

regions: build
	$(CHAOS) regions $(ARGS)

# As in: make bench ARGS="orders lone --rounds 5"
bench: build
	@scripts/setup bench
	PATH="$$PATH:$${XDG_CACHE_HOME:-$$HOME/.cache}/stockade/valkey/bin" \
		cargo run --release --locked --package stockade-bench -- $(ARGS)

dist:
	@scripts/setup dist
	scripts/dist

check-dist: dist
	scripts/check-dist

lint:
	@scripts/setup test
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --features stockade-fuzz/engine --locked -- -D warnings
	npm --prefix web run lint
	npm --prefix examples/typescript run lint
	javac -Xlint:all -Werror -cp /usr/share/java/gson.jar -d examples/java/build examples/java/shop/*.java
	checkstyle -c examples/java/checkstyle.xml examples/java/shop
	luacheck --quiet bench/src
	shellcheck scripts/* .ci/run deploy/debian/postinst
