-- Every table of results leads with the repository, so that it can be partitioned or sharded by it.

create table repos (
    id                    bigint generated always as identity primary key,
    name                  text not null,
    github_id             bigint unique,
    -- Only a repository that an event created follows GitHub's visibility.
    from_event            boolean not null default false,
    sends_events          boolean not null default false,
    github_public         boolean not null default false,
    admin_public          boolean,
    public                boolean not null generated always as (coalesce(admin_public, from_event and github_public)) stored,
    github_default_branch text,
    admin_default_branch  text,
    default_branch        text not null generated always as (coalesce(admin_default_branch, github_default_branch, 'main')) stored,
    use_github            boolean not null default true,
    installation_id       bigint,
    uninstalled           boolean not null default false,
    put_config            text,
    -- The last version that could be read.
    github_config         text,
    github_config_error   text,
    github_checked_at     timestamptz,
    github_paused_until   timestamptz,
    check_run_trouble     text,
    caught_up_to          timestamptz not null default now(),
    -- Counts changes to finished runs, for the cache of findings.
    history_version       bigint not null default 0,
    -- The runs of earlier days are deleted, so their roll-ups are final.
    pruned_before         date,
    created_at            timestamptz not null default now()
);
create unique index repos_by_name on repos (lower(name));

create table tokens (
    id         bigint generated always as identity primary key,
    hash       bytea not null unique,
    -- Null: every repository.
    repo_id    bigint references repos on delete cascade,
    role       text not null check (role in ('read', 'write', 'admin')),
    name       text not null,
    created_at timestamptz not null default now(),
    revoked_at timestamptz
);

create table sessions (
    hash                bytea primary key,
    -- The token that it was opened with, which may be the one in the settings. The session ends with it.
    token_hash          bytea,
    -- Encrypted with a key that only the cookie holds.
    sealed_github_token bytea,
    github_repo_ids     bigint[] not null default '{}',
    checked_at          timestamptz,
    -- A sign-in link is a session that can only be exchanged, once, for a real one.
    is_link             boolean not null default false,
    expires_at          timestamptz not null
);

-- One row, written by the first start.
create table installation (
    one        boolean primary key default true check (one),
    started_at timestamptz not null default now()
);

create table runs (
    repo_id          bigint not null references repos on delete cascade,
    id               bigint generated always as identity,
    external_id      text not null,
    -- The run's own fields as they were given. The columns after it repeat those that queries need.
    info             jsonb not null,
    changed_files    text[],
    origin           smallint not null,
    attempt          integer not null default 1,
    finished         boolean not null default false,
    is_baseline      boolean not null default false,
    is_fork          boolean not null default false,
    workflow         text not null default '',
    event            text,
    sha              text,
    branch           text,
    pr               integer,
    created_at       timestamptz not null default now(),
    earliest_job_at  timestamptz,
    received_at      timestamptz not null default now(),
    changed_at       timestamptz not null default now(),
    next_job         integer not null default 0,
    -- The sizes of its jobs, added up.
    job_bytes        bigint not null default 0,
    -- False while only a backfill has touched it.
    wants_comment    boolean not null default false,

    version          bigint not null default 0,
    -- The version of its last real change. A new config raises only `version`, and leads to no comment.
    changed_version  bigint not null default 0,
    digested_version bigint not null default 0,
    -- The digest is behind, and a task is on its way.
    stale            boolean not null default false,
    digested_day     date,
    ignored          boolean not null default false,
    totals           jsonb not null default '{}',
    wall_s           double precision,
    details_pruned   boolean not null default false,

    synced_attempt   integer not null default 0,
    synced_at        timestamptz,
    -- The logs and artifacts that were fetched.
    examined         text[] not null default '{}',
    check_id         bigint,
    check_attempt    integer,
    check_hash       bigint,

    primary key (repo_id, id),
    unique (repo_id, external_id)
) with (fillfactor = 80);
create index runs_by_time on runs (repo_id, created_at, id);
create index runs_by_branch on runs (repo_id, branch, created_at, id);
create index runs_by_workflow on runs (repo_id, workflow, created_at, id);
create index runs_by_pr on runs (repo_id, pr, created_at, id) where pr is not null;
create index runs_by_sha on runs (repo_id, sha, id) where sha is not null;
create index runs_stale on runs (repo_id, created_at) where stale;
create index runs_unsynced on runs (repo_id) where origin <> 0 and (not finished or synced_attempt < attempt);

-- Every attempt of every job. No foreign key: checking one for each row would double the cost of an upload.
create table jobs (
    repo_id       bigint not null,
    run_id        bigint not null,
    tags_id       bigint not null,
    queued_at     timestamptz,
    started_at    timestamptz,
    completed_at  timestamptz,
    duration_s    double precision,
    cache_hits    bigint,
    cache_misses  bigint,
    -- Short hashes keep the indexes small; the merge compares the real values.
    key_hash      integer not null,
    id_hash       integer,
    number        integer not null,
    attempt       integer not null,
    origin        smallint not null,
    status        smallint,
    allow_failure boolean,
    name          text not null,
    key           text,
    external_id   text,
    url           text,
    runner_name   text,
    -- Steps, targets, tests and the error.
    details       jsonb,
    primary key (repo_id, run_id, key_hash, number)
);
create index jobs_by_id on jobs (repo_id, run_id, id_hash) where id_hash is not null;

-- The tags that jobs sent, each set once. The id is a hash of the set.
create table tag_sets (
    repo_id bigint not null references repos on delete cascade,
    id      bigint not null,
    -- Only ever read whole, which json does without converting.
    tags    json not null,
    primary key (repo_id, id)
);

create table configurations (
    repo_id bigint not null references repos on delete cascade,
    id      bigint not null,
    body    jsonb not null,
    primary key (repo_id, id)
);

create table digests (
    repo_id bigint not null,
    run_id  bigint not null,
    body    bytea not null,
    primary key (repo_id, run_id),
    foreign key (repo_id, run_id) references runs on delete cascade
);
-- Mostly hashes, which do not compress.
alter table digests alter body set storage external;

create table flakes (
    repo_id       bigint not null,
    run_id        bigint not null,
    number        integer not null,
    created_at    timestamptz not null,
    configuration bigint not null,
    symptom       jsonb not null,
    tests         text[] not null,
    wasted_s      double precision not null,
    primary key (repo_id, run_id, number),
    foreign key (repo_id, run_id) references runs on delete cascade
);
create index flakes_by_time on flakes (repo_id, created_at);

create table rollups (
    repo_id             bigint not null references repos on delete cascade,
    default_branch_only boolean not null,
    -- 1, or 7 from a Monday.
    days                integer not null,
    start               date not null,
    body                bytea not null,
    primary key (repo_id, default_branch_only, days, start)
);
alter table rollups alter body set storage external;

create table stale_days (
    repo_id bigint not null references repos on delete cascade,
    day     date not null,
    primary key (repo_id, day)
);

-- Findings over history, kept until the history changes.
create table findings (
    repo_id         bigint not null references repos on delete cascade,
    kind            text not null,
    history_version bigint not null,
    body            text not null,
    made_at         timestamptz not null default now(),
    primary key (repo_id, kind)
);

create table pulls (
    repo_id       bigint not null references repos on delete cascade,
    number        integer not null,
    head_repo_id  bigint,
    head_branch   text,
    base_branch   text,
    -- Every head that we saw, oldest first.
    heads         text[] not null default '{}',
    comment_id    bigint,
    comment_sha   text,
    comment_hash  bigint,
    -- A hash of which runs had finished when the comment was written.
    finished_hash bigint,
    written_at    timestamptz,
    -- Why there is no comment.
    trouble       text,
    trouble_at    timestamptz,
    primary key (repo_id, number)
);
create index pulls_by_head on pulls (repo_id, head_repo_id, head_branch);
create index pulls_in_trouble on pulls (trouble_at) where trouble is not null;

create table deliveries (
    id             bigint generated always as identity primary key,
    guid           text not null unique,
    -- GitHub's id of the repository, or 0. One task at a time applies a repository's deliveries.
    github_repo_id bigint not null,
    label          text not null,
    -- The fields that we read, as JSON.
    event          bytea not null,
    received_at    timestamptz not null default now(),
    -- Null until it is applied.
    outcome        text
);
create index deliveries_waiting on deliveries (github_repo_id, id) where outcome is null;
create index deliveries_set_aside on deliveries (id) where outcome like 'set aside: %';

-- GitHub's budget for the token (account 0) or an installation, shared by all replicas.
create table github_budgets (
    account          bigint primary key,
    next_write_at    timestamptz not null default now(),
    hour_started_at  timestamptz not null default now(),
    writes_this_hour integer not null default 0
);
