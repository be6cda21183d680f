-- As in 0002: a restore of an older backup leaves these behind, so they refer to no older table.
drop table if exists tests, test_lists, test_timings, test_durations;

-- The name of each test that has passed or failed.
create table tests (
    repo_id   bigint not null,
    id        integer not null,
    -- A hash of the name, as in `failures`.
    signature bigint not null,
    -- When it was added, or last failed. Retention keeps it for a while even if no list has it.
    seen_on   date not null default current_date,
    name      text not null,
    file      text,
    primary key (repo_id, id)
);
create unique index tests_by_signature on tests (repo_id, signature) include (id);

-- Each set of tests that a job has run, once. The id is a hash of their names and files.
create table test_lists (
    repo_id bigint not null,
    id      bigint not null,
    used_on date not null default current_date,
    body    bytea not null,
    primary key (repo_id, id)
);

-- The durations of one job's tests, until they are added to `test_durations`. The row then stays
-- without them for a while, so that they are not taken again.
create table test_timings (
    repo_id           bigint not null,
    -- A hash of the job, and of its run or its day.
    id                bigint not null,
    day               date not null,
    on_default_branch boolean not null,
    received_on       date not null default current_date,
    body              bytea,
    primary key (repo_id, id)
);
create index test_timings_waiting on test_timings (repo_id, day) where body is not null;

create table test_durations (
    repo_id           bigint not null,
    day               date not null,
    on_default_branch boolean not null,
    body              bytea not null,
    primary key (repo_id, day, on_default_branch)
);
alter table test_durations alter body set storage external;

-- The flaky list needs these names before their runs have been analysed again.
insert into tests (repo_id, id, signature, name)
select repo_id, row_number() over (partition by repo_id order by name),
    ('x' || left(encode(sha256(convert_to(name, 'UTF8') || '\xff'::bytea), 'hex'), 16))::bit(64)::bigint, name
from (select distinct repo_id, unnest(tests) as name from flakes) named;

-- A flake keeps the signatures of the failures that went away. 0 stands for an unknown error.
alter table flakes drop tests, add errors bigint[], add tests bigint[];
update flakes set
    errors = case when symptom->'errors' = '[]' and symptom->'tests' = '[]' then '{0}'
        else array(select jsonb_array_elements_text(symptom->'errors')::bigint) end,
    tests = array(select jsonb_array_elements_text(symptom->'tests')::bigint);
alter table flakes drop symptom, alter errors set not null, alter tests set not null;
