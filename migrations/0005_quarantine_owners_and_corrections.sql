-- As in 0002: a restore of an older backup leaves these behind, so they refer to no older table.
drop table if exists code_owners, owner_addresses, fleet_alerts;

-- A known issue is a text, a whole test or one error. A flaky test that entered quarantine by itself
-- has no issue, and `automatic` says why it entered and why it left.
alter table known_issues
    add kind text not null default 'text' check (kind in ('text', 'test', 'error')),
    add automatic jsonb,
    alter issue drop not null;

-- The job's duration, if quarantine let it pass.
alter table failures add let_pass_s real;

-- The default branch's CODEOWNERS file.
create table code_owners (
    repo_id bigint primary key,
    -- The latest commit of that branch for which the file was asked for, and that commit's run.
    sha     text,
    run_id  bigint not null default 0,
    source  text not null default '',
    syntax  text not null default 'globs' check (syntax in ('globs', 'expressions')),
    hash    bigint not null default 0
);

create table owner_addresses (
    repo_id bigint not null,
    -- In lower case, and without its `@`.
    owner   text not null,
    url     text not null,
    -- Why the latest alert was not taken.
    refusal text,
    primary key (repo_id, owner)
);

-- An alert goes to the repository's address, which is the empty text, or to an owner's.
alter table notices
    add recipient text not null default '',
    drop constraint notices_pkey,
    add primary key (repo_id, incident, channel, event, recipient);

alter table incidents
    add owners      text[] not null default '{}',
    -- A hash of the rules that gave the owners. Null until they are worked out.
    add owners_hash bigint,
    -- What people have said of it, oldest first.
    add corrections jsonb not null default '[]',
    add merged_into bigint,
    -- What the runs say. `state` also follows the corrections.
    add found_state text;
update incidents set found_state = state;
alter table incidents alter found_state set not null;
create index incidents_merged on incidents (repo_id, merged_into) where merged_into is not null;

-- Each trouble of the fleet that has been told and has not ended. The row comes before the alert.
create table fleet_alerts (
    repo_id bigint not null,
    kind    text not null check (kind in ('queue', 'cache', 'machine')),
    -- The runner label, the workflow or the machine.
    subject text not null,
    primary key (repo_id, kind, subject)
);

alter table refusals
    drop constraint refusals_subject_check,
    add check (subject in ('runs', 'pulls', 'permissions', 'issues', 'alerts', 'code_owners', 'name'));
