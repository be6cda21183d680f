-- As in 0002: a restore of an older backup leaves these behind, so they refer to no older table.
drop table if exists refused_deliveries;

-- For a day: when each job of its runs ended. Only a filtered chart reads it.
alter table rollups add job_ends bytea;
alter table rollups alter job_ends set storage external;

-- A hash of the job's name in `body`, and when the run that gave this name began.
alter table configurations add name_hash bigint, add named_at timestamptz;

alter table pulls add title text, add author text, add updated_at timestamptz;

-- The form that made the token, so that sending it again makes no second one.
alter table tokens add form_id text unique;

-- Webhook deliveries were refused from this time on, so catching up must look back to it.
alter table repos add missed_since timestamptz;

-- The deliveries that showed a webhook to be set up wrongly, until a retry has caught up on them.
create table refused_deliveries (
    forge    text not null,
    cause    text not null,
    count    bigint not null,
    first_at timestamptz not null,
    last_at  timestamptz not null,
    primary key (forge, cause)
);

-- These were in the order of their clues, and are now oldest first. The forge is asked again.
delete from commit_ranges;
