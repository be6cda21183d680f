-- A known issue is a text, a whole test or one error. A flaky test that entered quarantine by itself
-- has no issue, and `automatic` says why it entered and why it left.
alter table known_issues
    add kind text not null default 'text' check (kind in ('text', 'test', 'error')),
    add automatic jsonb,
    alter issue drop not null;

-- The job's duration, if quarantine let it pass.
alter table failures add let_pass_s real;
