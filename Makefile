export PATH := $(HOME)/.cargo/bin:$(PATH)

.PHONY: build dev test lint simulate

build:
	@scripts/setup
	cargo build --release --locked

dev: build
	target/release/stockade dev

test:
	@scripts/setup test
	cargo test --workspace --locked

simulate:
	@scripts/setup
	cargo run --release --locked --package stockade-chaos -- simulate

lint:
	@scripts/setup test
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck scripts/setup .ci/run
