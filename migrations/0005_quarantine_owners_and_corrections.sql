-- As in 0002: a restore of an older backup leaves these behind, so they refer to no older table.
drop table if exists code_owners, owner_addresses, fleet_alerts, probes;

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
    -- The cause of an incident is told in an alert, and in a comment on its pull request.
    drop constraint notices_channel_check,
    add check (channel in ('issue', 'alert', 'pull')),
    drop constraint notices_event_check,
    add check (event in ('opened', 'updated', 'closed', 'cause')),
    drop constraint notices_pkey,
    add primary key (repo_id, incident, channel, event, recipient);

alter table incidents
    add owners      text[] not null default '{}',
    -- A hash of the rules that gave the owners. Null until they are worked out.
    add owners_hash bigint,
    -- What people have said of it, oldest first.
    add corrections jsonb not null default '[]',
    add merged_into bigint,
    -- The latest search for its cause, and a hash of what its pull request was last told.
    add bisection   jsonb,
    add cause_comment_hash bigint,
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
    add check (subject in ('runs', 'pulls', 'permissions', 'issues', 'alerts', 'code_owners', 'name', 'probes'));

-- Each run of one job on one commit that we have asked for. The row comes before the request.
create table probes (
    repo_id       bigint not null,
    id            text not null,
    -- It belongs to one of an incident's searches, or else to the base of pull requests.
    incident      bigint,
    search        integer not null,
    -- The first pull request that wanted it.
    pr            integer,
    workflow      text not null,
    sha           text not null,
    configuration bigint not null,
    job           jsonb not null,
    started_at    timestamptz not null,
    -- The forge's id of its run.
    run           text,
    result        text,
    primary key (repo_id, id)
);
create index probes_by_start on probes (repo_id, started_at);
create index probes_by_incident on probes (repo_id, incident);
create index probes_by_run on probes (repo_id, run);
create unique index probes_one_at_a_time on probes (repo_id, incident) where result is null;
create unique index probes_of_a_base_once on probes (repo_id, configuration, sha)
    where incident is null and result is distinct from 'never_started';
