.PHONY: run test bench

# Without Gitea on PATH, its tests are shown as ignored.
WITH_GITEA := $(if $(shell command -v gitea),--features gitea-tests)

run:
	@scripts/install-prerequisites
	cargo run --locked --profile quick -- serve --demo

test:
	@scripts/install-prerequisites test
	cargo test --locked --workspace $(WITH_GITEA) -- --test-threads 6

bench:
	@scripts/install-prerequisites
	cargo bench --locked --bench scale
