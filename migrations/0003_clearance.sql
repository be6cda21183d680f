-- As in 0002: a restore of an older backup leaves these behind, so they refer to no older table.
drop table if exists check_runs, deleted_runs;

-- Further pull requests with the run's head, any of which it may be for.
alter table runs add other_prs integer[] not null default '{}';
create index runs_of_shared_heads on runs (repo_id) where other_prs <> '{}';

-- When its base branch was last changed, if an event has told us.
alter table pulls add retargeted_at timestamptz;

-- The latest check run that we wrote for each workflow of a commit.
create table check_runs (
    repo_id       bigint not null,
    sha           text not null,
    workflow      text not null,
    -- The newest run that it speaks for, and that run's attempt.
    run_id        bigint not null,
    attempt       integer not null,
    -- Null if GitHub has refused it.
    github_id     bigint,
    hash          bigint not null,
    is_completed  boolean not null,
    -- We have asked for a new one and have no answer, so GitHub may have it.
    is_creating   boolean not null default false,
    -- Counts the writes that were begun. Until `writing_until`, one may still be on its way.
    writes        bigint not null default 0,
    writing_until timestamptz,
    primary key (repo_id, sha, workflow)
);
-- A workflow that two events start had two check runs. The low half of the hash is cleared, so
-- that the next publishing writes the gravest result under the plain name.
insert into check_runs (repo_id, sha, workflow, run_id, attempt, github_id, hash, is_completed)
select distinct on (repo_id, sha, workflow)
    repo_id, sha, workflow, id, check_attempt, check_id, (coalesce(check_hash, 0) >> 32) << 32, true
from runs
where sha is not null and check_attempt is not null
order by repo_id, sha, workflow, event = 'pull_request' desc nulls last, created_at desc;
alter table runs drop check_id, drop check_attempt, drop check_hash;

-- The counts of a pull request's runs that retention has deleted, for its latest head.
create table deleted_runs (
    repo_id    bigint not null,
    pr         integer not null,
    run_id     bigint not null,
    sha        text,
    workflow   text not null,
    event      text,
    created_at timestamptz not null,
    finished   boolean not null,
    totals     jsonb not null,
    primary key (repo_id, pr, run_id)
);

-- The server works out who may see a repository from the columns that this one was made of.
alter table repos drop public;
