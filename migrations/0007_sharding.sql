-- As in 0002: a restore of an older backup leaves this behind, so it refers to no older table.
drop table if exists repo_states;

-- What changes with a repository's results. On Citus this row is on their worker, whereas `repos`
-- stays on the coordinator, where no table of results can refer to it.
create table repo_states (
    repo_id         bigint primary key,
    -- Counts changes to finished runs, for the cache of findings.
    history_version bigint not null default 0,
    -- Counts the digests that were saved or deleted, for what replicas remember.
    digests_version bigint not null default 0,
    -- The runs of earlier days are deleted, so their roll-ups are final.
    pruned_before   date
);
insert into repo_states select id, history_version, digests_version, pruned_before from repos;
alter table repos drop history_version, drop digests_version, drop pruned_before;

-- The names stay, because `pg_restore --clean` of an older backup drops the constraints by them.
alter table runs drop constraint runs_repo_id_fkey,
    add constraint runs_repo_id_fkey foreign key (repo_id) references repo_states on delete cascade;
alter table tag_sets drop constraint tag_sets_repo_id_fkey,
    add constraint tag_sets_repo_id_fkey foreign key (repo_id) references repo_states on delete cascade;
alter table configurations drop constraint configurations_repo_id_fkey,
    add constraint configurations_repo_id_fkey foreign key (repo_id) references repo_states on delete cascade;
alter table rollups drop constraint rollups_repo_id_fkey,
    add constraint rollups_repo_id_fkey foreign key (repo_id) references repo_states on delete cascade;
alter table stale_days drop constraint stale_days_repo_id_fkey,
    add constraint stale_days_repo_id_fkey foreign key (repo_id) references repo_states on delete cascade;
alter table findings drop constraint findings_repo_id_fkey,
    add constraint findings_repo_id_fkey foreign key (repo_id) references repo_states on delete cascade;
alter table pulls drop constraint pulls_repo_id_fkey,
    add constraint pulls_repo_id_fkey foreign key (repo_id) references repo_states on delete cascade;

-- Citus cannot change the number of shards of a table with an identity column, or gather it again.
do $$
declare
    name text;
    next bigint;
begin
    foreach name in array array['runs', 'known_issues'] loop
        next := nextval(pg_get_serial_sequence(name, 'id'));
        execute format('alter table %I alter id drop identity', name);
        execute format('create sequence %I start %s owned by %I.id', name || '_id_seq', next, name);
        execute format('alter table %I alter id set default nextval(%L)', name, name || '_id_seq');
    end loop;
end $$;
