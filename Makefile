.PHONY: run test bench

run:
	@scripts/install-prerequisites
	cargo run --locked --profile quick -- serve --demo

test:
	@scripts/install-prerequisites test
	cargo test --locked --workspace -- --test-threads 5

bench:
	@scripts/install-prerequisites
	cargo bench --locked --bench scale
