-- Lets a server tell whether it has a digest in memory, without reading the body.
alter table digests add checksum bytea not null generated always as (sha256(body)) stored;
