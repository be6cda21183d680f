SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA graphile_worker;
CREATE EXTENSION IF NOT EXISTS pg_trgm WITH SCHEMA public;
COMMENT ON EXTENSION pg_trgm IS 'text similarity measurement and index searching based on trigrams';
CREATE TYPE graphile_worker.job_spec AS (
	identifier text,
	payload json,
	queue_name text,
	run_at timestamp with time zone,
	max_attempts smallint,
	job_key text,
	priority smallint,
	flags text[]
);
CREATE FUNCTION graphile_worker._private_return_jobs(worker_id text, job_ids bigint[], recovery_delay_ms bigint DEFAULT NULL::bigint, recovery_error text DEFAULT NULL::text, update_recovery_metadata boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM 1 FROM graphile_worker._private_jobs AS jobs
    WHERE jobs.id = ANY(job_ids) AND jobs.locked_by = worker_id
    ORDER BY jobs.id
    FOR UPDATE;
    WITH returned AS (
        UPDATE graphile_worker._private_jobs AS jobs
        SET
            attempts = CASE WHEN EXISTS (
                SELECT 1 FROM graphile_worker._private_job_retirements AS retired
                WHERE retired.id = jobs.id
            ) THEN jobs.attempts ELSE GREATEST(0, jobs.attempts - 1) END,
            locked_by = NULL,
            locked_at = NULL,
            run_at = CASE WHEN update_recovery_metadata AND recovery_delay_ms IS NOT NULL
                THEN GREATEST(jobs.run_at, now() + recovery_delay_ms * interval '1 millisecond')
                ELSE jobs.run_at END,
            last_error = CASE WHEN update_recovery_metadata
                THEN COALESCE(recovery_error, jobs.last_error) ELSE jobs.last_error END,
            updated_at = CASE WHEN update_recovery_metadata THEN now() ELSE jobs.updated_at END
        WHERE jobs.id = ANY(job_ids) AND jobs.locked_by = worker_id
        RETURNING jobs.job_queue_id
    )
    UPDATE graphile_worker._private_job_queues AS queues
    SET locked_by = NULL, locked_at = NULL
    FROM returned
    WHERE queues.id = returned.job_queue_id AND queues.locked_by = worker_id;
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE graphile_worker._private_jobs (
    id bigint NOT NULL,
    job_queue_id integer,
    task_id integer NOT NULL,
    payload json DEFAULT '{}'::json NOT NULL,
    priority smallint DEFAULT 0 NOT NULL,
    run_at timestamp with time zone DEFAULT now() NOT NULL,
    attempts smallint DEFAULT 0 NOT NULL,
    max_attempts smallint DEFAULT 25 NOT NULL,
    last_error text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    key text,
    locked_at timestamp with time zone,
    locked_by text,
    revision integer DEFAULT 0 NOT NULL,
    flags jsonb,
    is_available boolean GENERATED ALWAYS AS (((locked_at IS NULL) AND (attempts < max_attempts))) STORED NOT NULL,
    CONSTRAINT jobs_key_check CHECK (((length(key) > 0) AND (length(key) <= 512))),
    CONSTRAINT jobs_max_attempts_check CHECK ((max_attempts >= 1))
);
CREATE FUNCTION graphile_worker.add_job(identifier text, payload json DEFAULT NULL::json, queue_name text DEFAULT NULL::text, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, max_attempts integer DEFAULT NULL::integer, job_key text DEFAULT NULL::text, priority integer DEFAULT NULL::integer, flags text[] DEFAULT NULL::text[], job_key_mode text DEFAULT 'replace'::text) RETURNS graphile_worker._private_jobs
    LANGUAGE plpgsql
    AS $$
declare
    v_job graphile_worker._private_jobs;
begin
    if (job_key is null or job_key_mode is null or job_key_mode in ('replace', 'preserve_run_at')) then
        select * into v_job
        from graphile_worker.add_jobs(
            ARRAY[(
                identifier,
                payload,
                queue_name,
                run_at,
                max_attempts::smallint,
                job_key,
                priority::smallint,
                flags
            )::graphile_worker.job_spec],
            (job_key_mode = 'preserve_run_at')
        )
        limit 1;
        if v_job.id is null then
            raise exception 'Unable to schedule job for key "%"', coalesce(job_key, '<null>') using errcode = 'GWNOR';
        end if;
        return v_job;
    elsif job_key_mode = 'unsafe_dedupe' then
        insert into graphile_worker._private_tasks as tasks (identifier)
        select add_job.identifier
        where not exists (
            select 1 from graphile_worker._private_tasks as existing
            where existing.identifier = add_job.identifier
        )
        on conflict do nothing;
        if queue_name is not null then
            insert into graphile_worker._private_job_queues as job_queues (queue_name)
            select add_job.queue_name
            where not exists (
                select 1 from graphile_worker._private_job_queues as existing
                where existing.queue_name = add_job.queue_name
            )
            on conflict do nothing;
        end if;
        insert into graphile_worker._private_jobs as jobs (
            job_queue_id,
            task_id,
            payload,
            run_at,
            max_attempts,
            key,
            priority,
            flags
        )
        select
            job_queues.id,
            tasks.id,
            coalesce(payload, '{}'::json),
            coalesce(run_at, now()),
            coalesce(max_attempts::smallint, 25::smallint),
            job_key,
            coalesce(priority::smallint, 0::smallint),
            (
                select jsonb_object_agg(flag, true)
                from unnest(flags) as item(flag)
            )
        from graphile_worker._private_tasks as tasks
        left join graphile_worker._private_job_queues as job_queues
        on job_queues.queue_name = add_job.queue_name
        where tasks.identifier = add_job.identifier
        on conflict (key)
        do update set
            revision = jobs.revision + 1,
            updated_at = now()
        returning *
        into v_job;
        if v_job.revision = 0 then
            perform pg_notify('jobs:insert', '{"r":' || random()::text || ',"count":1}');
        end if;
        return v_job;
    else
        raise exception 'Invalid job_key_mode value, expected ''replace'', ''preserve_run_at'' or ''unsafe_dedupe''.' using errcode = 'GWBKM';
    end if;
end;
$$;
CREATE FUNCTION graphile_worker.add_jobs(specs graphile_worker.job_spec[], job_key_preserve_run_at boolean DEFAULT false) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE plpgsql
    AS $$
declare
    locked_key text;
begin
    for locked_key in
        select distinct spec.job_key
        from unnest(specs) spec
        where spec.job_key is not null
        order by spec.job_key
    loop
        perform pg_advisory_xact_lock(hashtext(locked_key));
    end loop;
    perform 1
    from graphile_worker._private_jobs as jobs
    where jobs.key = any(
        array(
            select distinct spec.job_key
            from unnest(specs) spec
            where spec.job_key is not null
        )
    )
    for update;
    insert into graphile_worker._private_tasks as tasks (identifier)
    select distinct spec.identifier
    from unnest(specs) spec
    where not exists (
        select 1 from graphile_worker._private_tasks as existing
        where existing.identifier = spec.identifier
    )
    on conflict do nothing;
    insert into graphile_worker._private_job_queues as job_queues (queue_name)
    select distinct spec.queue_name
    from unnest(specs) spec
    where spec.queue_name is not null
    and not exists (
        select 1 from graphile_worker._private_job_queues as existing
        where existing.queue_name = spec.queue_name
    )
    on conflict do nothing;
    with retired as (
        update graphile_worker._private_jobs as jobs
        set
            key = null,
            attempts = jobs.max_attempts,
            updated_at = now()
        from unnest(specs) spec
        where spec.job_key is not null
        and jobs.key = spec.job_key
        and is_available is not true
        returning jobs.id
    )
    insert into graphile_worker._private_job_retirements(id)
    select id from retired
    on conflict do nothing;
    perform pg_notify('jobs:insert', '{"r":' || random()::text || ',"count":' || array_length(specs, 1)::text || '}');
    return query insert into graphile_worker._private_jobs as jobs (
        job_queue_id,
        task_id,
        payload,
        run_at,
        max_attempts,
        key,
        priority,
        flags
    )
        select
            job_queues.id,
            tasks.id,
            coalesce(spec.payload, '{}'::json),
            coalesce(spec.run_at, now()),
            coalesce(spec.max_attempts, 25),
            spec.job_key,
            coalesce(spec.priority, 0),
            (
                select jsonb_object_agg(flag, true)
                from unnest(spec.flags) as item(flag)
            )
        from unnest(specs) spec
        inner join graphile_worker._private_tasks as tasks
        on tasks.identifier = spec.identifier
        left join graphile_worker._private_job_queues as job_queues
        on job_queues.queue_name = spec.queue_name
    on conflict (key) do update set
        job_queue_id = excluded.job_queue_id,
        task_id = excluded.task_id,
        payload =
            case
            when json_typeof(jobs.payload) = 'array' and json_typeof(excluded.payload) = 'array' then
                (jobs.payload::jsonb || excluded.payload::jsonb)::json
            else
                excluded.payload
            end,
        max_attempts = excluded.max_attempts,
        run_at = (case
            when job_key_preserve_run_at is true and jobs.attempts = 0 then jobs.run_at
            else excluded.run_at
        end),
        priority = excluded.priority,
        revision = jobs.revision + 1,
        flags = excluded.flags,
        attempts = 0,
        last_error = null,
        updated_at = now()
    where jobs.locked_at is null
    returning *;
end;
$$;
CREATE FUNCTION graphile_worker.complete_jobs(job_ids bigint[]) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE sql
    AS $$
    delete from graphile_worker._private_jobs as jobs
        where id = any(job_ids)
        and (
            locked_at is null
        or
            locked_at < now() - interval '4 hours'
        )
        returning *;
$$;
CREATE FUNCTION graphile_worker.delete_stale_workers(worker_ids text[]) RETURNS void
    LANGUAGE sql
    AS $$
    DELETE FROM graphile_worker._private_workers AS workers
    WHERE workers.id = ANY(worker_ids);
$$;
CREATE FUNCTION graphile_worker.force_unlock_workers(worker_ids text[]) RETURNS void
    LANGUAGE sql
    AS $$
        update graphile_worker._private_jobs as jobs
        set locked_at = null, locked_by = null
        where locked_by = any(worker_ids);
        update graphile_worker._private_job_queues as job_queues
        set locked_at = null, locked_by = null
        where locked_by = any(worker_ids);
$$;
CREATE FUNCTION graphile_worker.list_orphan_locked_workers(stale_threshold interval) RETURNS TABLE(worker_id text)
    LANGUAGE sql
    AS $$
    SELECT DISTINCT locks.locked_by AS worker_id
    FROM (
        SELECT jobs.locked_by, jobs.locked_at
        FROM graphile_worker._private_jobs AS jobs
        WHERE jobs.locked_by IS NOT NULL
        UNION ALL
        SELECT job_queues.locked_by, job_queues.locked_at
        FROM graphile_worker._private_job_queues AS job_queues
        WHERE job_queues.locked_by IS NOT NULL
    ) AS locks
    WHERE locks.locked_at < now() - stale_threshold
    AND NOT EXISTS (
        SELECT 1
        FROM graphile_worker._private_workers AS workers
        WHERE workers.id = locks.locked_by
    );
$$;
CREATE FUNCTION graphile_worker.list_stale_workers(stale_threshold interval) RETURNS TABLE(worker_id text)
    LANGUAGE sql
    AS $$
    SELECT workers.id AS worker_id
    FROM graphile_worker._private_workers AS workers
    WHERE workers.last_heartbeat_at < now() - stale_threshold;
$$;
CREATE FUNCTION graphile_worker.permanently_fail_jobs(job_ids bigint[], error_message text DEFAULT NULL::text) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE sql
    AS $$
    WITH retired AS (
    UPDATE graphile_worker._private_jobs AS jobs
    SET
        last_error = COALESCE(error_message, 'Manually marked as failed'),
        attempts = max_attempts,
        updated_at = now()
    WHERE id = ANY(job_ids)
    AND (
        locked_at IS NULL
    OR
        locked_at < NOW() - interval '4 hours'
    )
    RETURNING *
    ), marked AS (
        INSERT INTO graphile_worker._private_job_retirements(id)
        SELECT id FROM retired
        ON CONFLICT DO NOTHING
    )
    SELECT * FROM retired;
$$;
CREATE FUNCTION graphile_worker.recover_dead_worker_jobs(worker_ids text[], recovery_delay interval DEFAULT '00:00:00'::interval) RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    recovered_count integer := 0;
BEGIN
    -- Take row locks before the statement that reads retirement markers.
    PERFORM 1 FROM graphile_worker._private_jobs AS jobs
    WHERE jobs.locked_by = ANY(worker_ids)
    ORDER BY jobs.id
    FOR UPDATE;
    WITH j AS (
        UPDATE graphile_worker._private_jobs AS jobs
        SET
            attempts = CASE WHEN EXISTS (
                SELECT 1 FROM graphile_worker._private_job_retirements AS retired
                WHERE retired.id = jobs.id
            ) THEN jobs.attempts
                ELSE GREATEST(0, jobs.attempts - 1) END,
            locked_by = NULL,
            locked_at = NULL,
            run_at = GREATEST(jobs.run_at, now() + recovery_delay),
            last_error = 'Job recovered after worker interruption',
            updated_at = now()
        WHERE jobs.locked_by = ANY(worker_ids)
        RETURNING jobs.job_queue_id
    )
    SELECT COUNT(*) INTO recovered_count FROM j;
    UPDATE graphile_worker._private_job_queues AS job_queues
    SET locked_by = NULL, locked_at = NULL
    WHERE job_queues.locked_by = ANY(worker_ids);
    RETURN recovered_count;
END;
$$;
CREATE FUNCTION graphile_worker.remove_job(job_key text) RETURNS graphile_worker._private_jobs
    LANGUAGE plpgsql STRICT
    AS $$
declare
    v_job graphile_worker._private_jobs;
begin
    -- Delete job if not locked
    DELETE FROM graphile_worker._private_jobs AS jobs
    WHERE key = job_key
    AND (
        locked_at IS NULL
    OR
        locked_at < NOW() - interval '4 hours'
    )
    RETURNING * INTO v_job;
    IF NOT (v_job IS NULL) THEN
        RETURN v_job;
    END IF;
    -- Otherwise prevent job from retrying, and clear the key
    UPDATE graphile_worker._private_jobs AS jobs
    SET
        key = NULL,
        attempts = jobs.max_attempts,
        updated_at = now()
    WHERE key = job_key
    RETURNING * INTO v_job;
    IF v_job.id IS NOT NULL THEN
        INSERT INTO graphile_worker._private_job_retirements(id)
        VALUES (v_job.id) ON CONFLICT DO NOTHING;
    END IF;
    RETURN v_job;
end;
$$;
CREATE FUNCTION graphile_worker.reschedule_jobs(job_ids bigint[], run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, priority integer DEFAULT NULL::integer, attempts integer DEFAULT NULL::integer, max_attempts integer DEFAULT NULL::integer) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- Explicit revival must see and clear a concurrently committed retirement.
    PERFORM 1 FROM graphile_worker._private_jobs AS jobs
    WHERE jobs.id = ANY(job_ids)
    AND (jobs.locked_at IS NULL OR jobs.locked_at < now() - interval '4 hours')
    ORDER BY jobs.id
    FOR UPDATE;
    RETURN QUERY WITH updated AS (
    UPDATE graphile_worker._private_jobs AS jobs
    SET
        run_at = COALESCE(reschedule_jobs.run_at, jobs.run_at),
        priority = COALESCE(reschedule_jobs.priority::smallint, jobs.priority),
        attempts = COALESCE(reschedule_jobs.attempts::smallint, jobs.attempts),
        max_attempts = COALESCE(reschedule_jobs.max_attempts::smallint, jobs.max_attempts),
        updated_at = now()
    WHERE id = ANY(job_ids)
    AND (
        locked_at IS NULL
    OR
        locked_at < NOW() - interval '4 hours'
    )
    RETURNING *
    ), cleared AS (
        DELETE FROM graphile_worker._private_job_retirements AS retired
        USING updated
        WHERE retired.id = updated.id
    )
    SELECT * FROM updated;
END;
$$;
CREATE FUNCTION graphile_worker.worker_deregister(worker_id text) RETURNS void
    LANGUAGE sql
    AS $$
    DELETE FROM graphile_worker._private_workers
    WHERE id = worker_deregister.worker_id;
$$;
CREATE FUNCTION graphile_worker.worker_heartbeat(worker_id text, metadata json DEFAULT NULL::json) RETURNS void
    LANGUAGE sql
    AS $$
    INSERT INTO graphile_worker._private_workers AS workers (id, last_heartbeat_at, metadata)
    VALUES (worker_heartbeat.worker_id, now(), metadata::jsonb)
    ON CONFLICT (id) DO UPDATE
    SET
        last_heartbeat_at = now(),
        metadata = COALESCE(EXCLUDED.metadata, workers.metadata);
$$;
CREATE TABLE graphile_worker._private_job_queues (
    id integer NOT NULL,
    queue_name text NOT NULL,
    locked_at timestamp with time zone,
    locked_by text,
    is_available boolean GENERATED ALWAYS AS ((locked_at IS NULL)) STORED NOT NULL,
    CONSTRAINT job_queues_queue_name_check CHECK ((length(queue_name) <= 128))
);
CREATE TABLE graphile_worker._private_job_retirements (
    id bigint NOT NULL
);
CREATE TABLE graphile_worker._private_known_crontabs (
    identifier text NOT NULL,
    known_since timestamp with time zone NOT NULL,
    last_execution timestamp with time zone
);
CREATE TABLE graphile_worker._private_tasks (
    id integer NOT NULL,
    identifier text NOT NULL,
    CONSTRAINT tasks_identifier_check CHECK ((length(identifier) <= 128))
);
CREATE TABLE graphile_worker._private_workers (
    id text NOT NULL,
    last_heartbeat_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    metadata jsonb
);
ALTER TABLE graphile_worker._private_job_queues ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME graphile_worker.job_queues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW graphile_worker.jobs AS
 SELECT jobs.id,
    job_queues.queue_name,
    tasks.identifier AS task_identifier,
    jobs.priority,
    jobs.run_at,
    jobs.attempts,
    jobs.max_attempts,
    jobs.last_error,
    jobs.created_at,
    jobs.updated_at,
    jobs.key,
    jobs.locked_at,
    jobs.locked_by,
    jobs.revision,
    jobs.flags
   FROM ((graphile_worker._private_jobs jobs
     JOIN graphile_worker._private_tasks tasks ON ((tasks.id = jobs.task_id)))
     LEFT JOIN graphile_worker._private_job_queues job_queues ON ((job_queues.id = jobs.job_queue_id)));
ALTER TABLE graphile_worker._private_jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME graphile_worker.jobs_id_seq1
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE graphile_worker.migrations (
    id integer NOT NULL,
    ts timestamp with time zone DEFAULT now() NOT NULL,
    breaking boolean DEFAULT false NOT NULL
);
ALTER TABLE graphile_worker._private_tasks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME graphile_worker.tasks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.check_runs (
    repo_id bigint NOT NULL,
    sha text NOT NULL,
    workflow text NOT NULL,
    run_id bigint NOT NULL,
    attempt integer NOT NULL,
    github_id bigint,
    hash bigint NOT NULL,
    is_completed boolean NOT NULL,
    is_creating boolean DEFAULT false NOT NULL,
    writes bigint DEFAULT 0 NOT NULL,
    writing_until timestamp with time zone
);
CREATE TABLE public.code_owners (
    repo_id bigint NOT NULL,
    sha text,
    run_id bigint DEFAULT 0 NOT NULL,
    source text DEFAULT ''::text NOT NULL,
    syntax text DEFAULT 'globs'::text NOT NULL,
    hash bigint DEFAULT 0 NOT NULL,
    CONSTRAINT code_owners_syntax_check CHECK ((syntax = ANY (ARRAY['globs'::text, 'expressions'::text])))
);
CREATE TABLE public.commit_ranges (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    suspects jsonb NOT NULL
);
CREATE TABLE public.configurations (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    body jsonb NOT NULL,
    analysis_version integer DEFAULT 1 NOT NULL,
    name_hash bigint,
    named_at timestamp with time zone
);
CREATE TABLE public.deleted_runs (
    repo_id bigint NOT NULL,
    pr integer NOT NULL,
    run_id bigint NOT NULL,
    sha text,
    workflow text NOT NULL,
    event text,
    created_at timestamp with time zone NOT NULL,
    finished boolean NOT NULL,
    totals jsonb NOT NULL
);
CREATE TABLE public.deliveries (
    id bigint NOT NULL,
    guid text NOT NULL,
    github_repo_id bigint NOT NULL,
    label text NOT NULL,
    event bytea NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    state text DEFAULT 'waiting'::text NOT NULL,
    reason text,
    CONSTRAINT deliveries_state_check CHECK ((state = ANY (ARRAY['waiting'::text, 'applied'::text, 'passed_over'::text, 'set_aside'::text])))
);
ALTER TABLE public.deliveries ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.delivery_checks (
    one boolean DEFAULT true NOT NULL,
    checked_to timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT delivery_checks_one_check CHECK (one)
);
CREATE TABLE public.digests (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    body bytea NOT NULL,
    checksum bytea GENERATED ALWAYS AS (sha256(body)) STORED NOT NULL
);
ALTER TABLE ONLY public.digests ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE public.examinations (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    github_id bigint NOT NULL,
    attempt integer NOT NULL,
    kind text NOT NULL,
    state text DEFAULT 'done'::text NOT NULL,
    first_tried_at timestamp with time zone DEFAULT now() NOT NULL,
    tried_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT examinations_kind_check CHECK ((kind = ANY (ARRAY['log'::text, 'notes'::text, 'artifact'::text]))),
    CONSTRAINT examinations_state_check CHECK ((state = ANY (ARRAY['done'::text, 'missing'::text, 'broke_off'::text, 'partial'::text])))
);
CREATE TABLE public.failures (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    configuration bigint NOT NULL,
    signature bigint,
    signature_version integer NOT NULL,
    attempt integer NOT NULL,
    infrastructure boolean NOT NULL,
    job text NOT NULL,
    step text,
    test text,
    line text,
    normalised text,
    branch text,
    pr integer,
    let_pass_s real
);
CREATE TABLE public.findings (
    repo_id bigint NOT NULL,
    kind text NOT NULL,
    history_version bigint NOT NULL,
    body text NOT NULL,
    made_at timestamp with time zone DEFAULT now() NOT NULL,
    analysis_version integer NOT NULL,
    release text NOT NULL,
    subject text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.flakes (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    number integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    configuration bigint NOT NULL,
    wasted_s double precision NOT NULL,
    errors bigint[] NOT NULL,
    tests bigint[] NOT NULL
);
CREATE TABLE public.fleet_alerts (
    repo_id bigint NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    CONSTRAINT fleet_alerts_kind_check CHECK ((kind = ANY (ARRAY['queue'::text, 'cache'::text, 'machine'::text])))
);
CREATE TABLE public.github_app (
    one boolean DEFAULT true NOT NULL,
    sealed bytea[] NOT NULL,
    CONSTRAINT github_app_one_check CHECK (one)
);
CREATE TABLE public.github_budgets (
    account bigint NOT NULL,
    next_write_at timestamp with time zone DEFAULT now() NOT NULL,
    hour_started_at timestamp with time zone DEFAULT now() NOT NULL,
    writes_this_hour integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.github_quotas (
    account bigint NOT NULL,
    allowed bigint NOT NULL,
    remaining bigint NOT NULL,
    resets_at timestamp with time zone NOT NULL
);
CREATE TABLE public.imports (
    repo_id bigint NOT NULL,
    waiting bigint[],
    total integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.incident_marks (
    repo_id bigint NOT NULL,
    stale_since timestamp with time zone,
    news_since timestamp with time zone,
    changes bigint DEFAULT 1 NOT NULL,
    saves bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.incidents (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    state text NOT NULL,
    began_at timestamp with time zone NOT NULL,
    closed_at timestamp with time zone,
    body jsonb NOT NULL,
    stretches jsonb NOT NULL,
    is_news boolean NOT NULL,
    suspects jsonb NOT NULL,
    wants_suspects boolean NOT NULL,
    issue_number integer,
    issue_url text,
    issue_state text,
    issue_hash bigint,
    owners text[] DEFAULT '{}'::text[] NOT NULL,
    owners_hash bigint,
    corrections jsonb DEFAULT '[]'::jsonb NOT NULL,
    merged_into bigint,
    bisection jsonb,
    cause_comment_hash bigint,
    found_state text NOT NULL,
    CONSTRAINT incidents_issue_state_check CHECK ((issue_state = ANY (ARRAY['open'::text, 'closed'::text, 'left_alone'::text]))),
    CONSTRAINT incidents_state_check CHECK ((state = ANY (ARRAY['open'::text, 'closed'::text, 'withdrawn'::text])))
);
CREATE TABLE public.installation (
    one boolean DEFAULT true NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT installation_one_check CHECK (one)
);
CREATE TABLE public.jobs (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    tags_id bigint NOT NULL,
    queued_at timestamp with time zone,
    started_at timestamp with time zone,
    completed_at timestamp with time zone,
    duration_s double precision,
    cache_hits bigint,
    cache_misses bigint,
    key_hash integer NOT NULL,
    id_hash integer,
    number integer NOT NULL,
    attempt integer NOT NULL,
    origin smallint NOT NULL,
    status smallint,
    allow_failure boolean,
    name text NOT NULL,
    key text,
    external_id text,
    url text,
    runner_name text,
    details jsonb,
    gate boolean
);
CREATE TABLE public.kept_private (
    name text NOT NULL,
    github_id bigint
);
CREATE TABLE public.known_issues (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    text text NOT NULL,
    jobs text,
    issue text,
    until timestamp with time zone,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    kind text DEFAULT 'text'::text NOT NULL,
    automatic jsonb,
    CONSTRAINT known_issues_kind_check CHECK ((kind = ANY (ARRAY['text'::text, 'test'::text, 'error'::text])))
);
CREATE SEQUENCE public.known_issues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.known_issues_id_seq OWNED BY public.known_issues.id;
CREATE TABLE public.notices (
    repo_id bigint NOT NULL,
    incident bigint NOT NULL,
    channel text NOT NULL,
    event text NOT NULL,
    state text NOT NULL,
    begun_at timestamp with time zone DEFAULT now() NOT NULL,
    writing_until timestamp with time zone,
    refusal text,
    recipient text DEFAULT ''::text NOT NULL,
    CONSTRAINT notices_channel_check CHECK ((channel = ANY (ARRAY['issue'::text, 'alert'::text, 'pull'::text]))),
    CONSTRAINT notices_event_check CHECK ((event = ANY (ARRAY['opened'::text, 'updated'::text, 'closed'::text, 'cause'::text]))),
    CONSTRAINT notices_state_check CHECK ((state = ANY (ARRAY['begun'::text, 'done'::text, 'refused'::text])))
);
CREATE TABLE public.owner_addresses (
    repo_id bigint NOT NULL,
    owner text NOT NULL,
    url text NOT NULL,
    refusal text
);
CREATE TABLE public.plans (
    repo_id bigint NOT NULL,
    run text NOT NULL,
    workflow text NOT NULL,
    pr integer NOT NULL,
    matrix_hash bigint NOT NULL,
    body bytea NOT NULL,
    made_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.probes (
    repo_id bigint NOT NULL,
    id text NOT NULL,
    incident bigint,
    search integer NOT NULL,
    pr integer,
    workflow text NOT NULL,
    sha text NOT NULL,
    configuration bigint NOT NULL,
    job jsonb NOT NULL,
    started_at timestamp with time zone NOT NULL,
    run text,
    result text
);
CREATE TABLE public.pulls (
    repo_id bigint NOT NULL,
    number integer NOT NULL,
    head_repo_id bigint,
    head_branch text,
    base_branch text,
    heads text[] DEFAULT '{}'::text[] NOT NULL,
    comment_id bigint,
    comment_sha text,
    comment_hash bigint,
    finished_hash bigint,
    written_at timestamp with time zone,
    trouble text,
    trouble_at timestamp with time zone,
    writes bigint DEFAULT 0 NOT NULL,
    writing_until timestamp with time zone,
    open_until timestamp with time zone,
    verdicts_hash bigint,
    retargeted_at timestamp with time zone,
    title text,
    author text,
    updated_at timestamp with time zone
);
CREATE TABLE public.refusals (
    repo_id bigint NOT NULL,
    subject text NOT NULL,
    reason text NOT NULL,
    CONSTRAINT refusals_subject_check CHECK ((subject = ANY (ARRAY['runs'::text, 'pulls'::text, 'permissions'::text, 'issues'::text, 'alerts'::text, 'code_owners'::text, 'name'::text, 'probes'::text])))
);
CREATE TABLE public.refused_deliveries (
    forge text NOT NULL,
    cause text NOT NULL,
    count bigint NOT NULL,
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL
);
CREATE TABLE public.remains (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE ONLY public.remains ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE public.repo_states (
    repo_id bigint NOT NULL,
    history_version bigint DEFAULT 0 NOT NULL,
    digests_version bigint DEFAULT 0 NOT NULL,
    pruned_before date
);
CREATE TABLE public.repos (
    id bigint NOT NULL,
    name text NOT NULL,
    github_id bigint,
    from_event boolean DEFAULT false NOT NULL,
    sends_events boolean DEFAULT false NOT NULL,
    github_public boolean DEFAULT false NOT NULL,
    admin_public boolean,
    github_default_branch text,
    admin_default_branch text,
    use_github boolean DEFAULT true NOT NULL,
    installation_id bigint,
    uninstalled boolean DEFAULT false NOT NULL,
    put_config text,
    github_config text,
    github_config_error text,
    github_checked_at timestamp with time zone,
    github_paused_until timestamp with time zone,
    check_run_trouble text,
    caught_up_to timestamp with time zone DEFAULT now() NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    guessed_default_branch text,
    default_branch text GENERATED ALWAYS AS (COALESCE(admin_default_branch, github_default_branch, guessed_default_branch, 'main'::text)) STORED NOT NULL,
    badge_key text,
    runs_etag text,
    one_off_tags text[] DEFAULT '{}'::text[] NOT NULL,
    access_changed_at timestamp with time zone,
    alert_url text,
    missed_since timestamp with time zone
);
ALTER TABLE public.repos ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.repos_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.reruns (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    attempt integer NOT NULL,
    asker jsonb NOT NULL,
    state text NOT NULL,
    asked_at timestamp with time zone DEFAULT now() NOT NULL,
    sending_until timestamp with time zone,
    refusal text,
    CONSTRAINT reruns_state_check CHECK ((state = ANY (ARRAY['asked'::text, 'started'::text, 'refused'::text])))
);
CREATE TABLE public.rollups (
    repo_id bigint NOT NULL,
    default_branch_only boolean NOT NULL,
    days integer NOT NULL,
    start date NOT NULL,
    body bytea NOT NULL,
    job_ends bytea
);
ALTER TABLE ONLY public.rollups ALTER COLUMN body SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.rollups ALTER COLUMN job_ends SET STORAGE EXTERNAL;
CREATE TABLE public.runs (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    external_id text NOT NULL,
    info jsonb NOT NULL,
    changed_files text[],
    origin smallint NOT NULL,
    attempt integer DEFAULT 1 NOT NULL,
    finished boolean DEFAULT false NOT NULL,
    is_baseline boolean DEFAULT false NOT NULL,
    is_fork boolean DEFAULT false NOT NULL,
    workflow text DEFAULT ''::text NOT NULL,
    event text,
    sha text,
    branch text,
    pr integer,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    earliest_job_at timestamp with time zone,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    next_job integer DEFAULT 0 NOT NULL,
    job_bytes bigint DEFAULT 0 NOT NULL,
    wants_comment boolean DEFAULT false NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    changed_version bigint DEFAULT 0 NOT NULL,
    digested_version bigint DEFAULT 0 NOT NULL,
    stale boolean DEFAULT false NOT NULL,
    digested_day date,
    ignored boolean DEFAULT false NOT NULL,
    totals jsonb DEFAULT '{}'::jsonb NOT NULL,
    wall_s double precision,
    details_pruned boolean DEFAULT false NOT NULL,
    synced_attempt integer DEFAULT 0 NOT NULL,
    synced_at timestamp with time zone,
    analysis_version integer,
    base_committed_at timestamp with time zone,
    failed_machines integer[] DEFAULT '{}'::integer[] NOT NULL,
    other_prs integer[] DEFAULT '{}'::integer[] NOT NULL
)
WITH (fillfactor='80');
CREATE SEQUENCE public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE TABLE public.sessions (
    hash bytea NOT NULL,
    token_hash bytea,
    sealed_github_token bytea,
    github_repo_ids bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    checked_at timestamp with time zone,
    is_link boolean DEFAULT false NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    github_repo_names text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE TABLE public.setup_states (
    hash bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.stale_days (
    repo_id bigint NOT NULL,
    day date NOT NULL
);
CREATE TABLE public.tag_sets (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    tags json NOT NULL
);
CREATE TABLE public.test_durations (
    repo_id bigint NOT NULL,
    day date NOT NULL,
    on_default_branch boolean NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE ONLY public.test_durations ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE public.test_lists (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    used_on date DEFAULT CURRENT_DATE NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE public.test_timings (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    day date NOT NULL,
    on_default_branch boolean NOT NULL,
    received_on date DEFAULT CURRENT_DATE NOT NULL,
    body bytea
);
CREATE TABLE public.tests (
    repo_id bigint NOT NULL,
    id integer NOT NULL,
    signature bigint NOT NULL,
    seen_on date DEFAULT CURRENT_DATE NOT NULL,
    name text NOT NULL,
    file text
);
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    hash bytea NOT NULL,
    repo_id bigint,
    role text NOT NULL,
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone,
    form_id text,
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['read'::text, 'write'::text, 'admin'::text])))
);
ALTER TABLE public.tokens ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.workflows (
    repo_id bigint NOT NULL,
    source text NOT NULL,
    key text NOT NULL,
    name text NOT NULL
);
ALTER TABLE ONLY public.known_issues ALTER COLUMN id SET DEFAULT nextval('public.known_issues_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
COPY graphile_worker._private_job_queues (id, queue_name, locked_at, locked_by) FROM stdin;
1	sweep	\N	\N
4	comments 1 0	\N	\N
5	comments 1 1	\N	\N
3	history 1	\N	\N
7	alerts 1	\N	\N
6	issues 1	\N	\N
8	digests 2	\N	\N
9	alerts 2	\N	\N
2	digests 1	\N	\N
11	issues 2	\N	\N
10	history 2	\N	\N
12	alerts 3	\N	\N
13	history 3	\N	\N
14	digests 3	\N	\N
15	comments 3 1	\N	\N
16	issues 3	\N	\N
17	apply deliveries 1	\N	\N
\.
COPY graphile_worker._private_job_retirements (id) FROM stdin;
\.
COPY graphile_worker._private_jobs (id, job_queue_id, task_id, payload, priority, run_at, attempts, max_attempts, last_error, created_at, updated_at, key, locked_at, locked_by, revision, flags) FROM stdin;
15	3	1	{"repo": 1, "task": "roll_up"}	1	2027-01-03 04:38:51.997965+00	0	40	\N	2027-01-03 04:38:41.997965+00	2027-01-03 04:38:41.997965+00	roll up 1	\N	\N	0	\N
18	3	1	{"repo": 1, "task": "follow_evidence"}	1	2027-01-03 04:38:42.997965+00	0	40	\N	2027-01-03 04:38:41.997965+00	2027-01-03 04:38:41.997965+00	follow evidence 1	\N	\N	0	\N
31	2	1	{"run": {"run": 14, "repo": 1}, "task": "digest"}	0	2027-01-03 04:38:42.616524+00	0	40	\N	2027-01-03 04:38:42.216524+00	2027-01-03 04:38:42.216524+00	digest 14	\N	\N	0	\N
32	2	1	{"run": {"run": 15, "repo": 1}, "task": "digest"}	0	2027-01-03 04:38:42.630381+00	0	40	\N	2027-01-03 04:38:42.229381+00	2027-01-03 04:38:42.229381+00	digest 15	\N	\N	0	\N
33	3	1	{"repo": 1, "task": "follow_incidents"}	1	2027-01-03 04:38:43.273841+00	0	40	\N	2027-01-03 04:38:42.273841+00	2027-01-03 04:38:42.273841+00	follow incidents 1	\N	\N	0	\N
37	6	2	{"repo": 1, "task": "keep_issues"}	1	2027-01-03 04:38:42.893833+00	0	40	\N	2027-01-03 04:38:42.393833+00	2027-01-03 04:38:42.393833+00	keep issues 1	\N	\N	0	\N
39	6	2	{"repo": 1, "task": "tell_pulls"}	1	2027-01-03 04:38:42.893833+00	0	40	\N	2027-01-03 04:38:42.393833+00	2027-01-03 04:38:42.393833+00	tell pulls 1	\N	\N	0	\N
40	7	2	{"repo": 1, "task": "send_alerts"}	1	2027-01-03 04:38:44.393833+00	0	40	\N	2027-01-03 04:38:42.393833+00	2027-01-03 04:38:42.393833+00	send alerts 1	\N	\N	0	\N
41	8	1	{"run": {"run": 16, "repo": 2}, "task": "digest"}	0	2027-01-03 04:38:42.813964+00	0	40	\N	2027-01-03 04:38:42.413964+00	2027-01-03 04:38:42.413964+00	digest 16	\N	\N	0	\N
43	10	1	{"repo": 2, "task": "follow_evidence"}	1	2027-01-03 04:38:43.430781+00	0	40	\N	2027-01-03 04:38:42.430781+00	2027-01-03 04:38:42.430781+00	follow evidence 2	\N	\N	0	\N
45	10	1	{"repo": 2, "task": "roll_up"}	1	2027-01-03 04:38:52.453406+00	0	40	\N	2027-01-03 04:38:42.453406+00	2027-01-03 04:38:42.453406+00	roll up 2	\N	\N	0	\N
46	10	1	{"repo": 2, "task": "find_one_off_tags"}	1	2027-01-03 04:38:42.753406+00	0	40	\N	2027-01-03 04:38:42.453406+00	2027-01-03 04:38:42.453406+00	find one off tags 2	\N	\N	0	\N
47	10	1	{"repo": 2, "task": "follow_incidents"}	1	2027-01-03 04:38:43.453406+00	0	40	\N	2027-01-03 04:38:42.453406+00	2027-01-03 04:38:42.453406+00	follow incidents 2	\N	\N	0	\N
50	12	2	{"repo": 3, "task": "watch_fleet"}	1	2027-01-03 04:38:42.604318+00	0	40	\N	2027-01-03 04:38:42.604318+00	2027-01-03 04:38:42.604318+00	watch fleet 3	\N	\N	0	\N
51	13	1	{"repo": 3, "task": "follow_evidence"}	1	2027-01-03 04:38:43.604318+00	0	40	\N	2027-01-03 04:38:42.604318+00	2027-01-03 04:38:42.604318+00	follow evidence 3	\N	\N	0	\N
52	13	1	{"repo": 3, "task": "digest_all"}	1	2027-01-03 04:38:42.604318+00	0	40	\N	2027-01-03 04:38:42.604318+00	2027-01-03 04:38:42.604318+00	digest all 3	\N	\N	0	\N
53	14	1	{"run": {"run": 17, "repo": 3}, "task": "digest"}	0	2027-01-03 04:38:43.030974+00	0	40	\N	2027-01-03 04:38:42.629974+00	2027-01-03 04:38:42.629974+00	digest 17	\N	\N	0	\N
54	14	1	{"run": {"run": 18, "repo": 3}, "task": "digest"}	0	2027-01-03 04:38:43.042106+00	0	40	\N	2027-01-03 04:38:42.642106+00	2027-01-03 04:38:42.642106+00	digest 18	\N	\N	0	\N
55	13	1	{"repo": 3, "task": "roll_up"}	1	2027-01-03 04:38:52.697241+00	0	40	\N	2027-01-03 04:38:42.697241+00	2027-01-03 04:38:42.697241+00	roll up 3	\N	\N	0	\N
56	13	1	{"repo": 3, "task": "find_one_off_tags"}	1	2027-01-03 04:38:42.997241+00	0	40	\N	2027-01-03 04:38:42.697241+00	2027-01-03 04:38:42.697241+00	find one off tags 3	\N	\N	0	\N
57	15	2	{"pr": 7, "repo": 3, "task": "publish"}	0	2027-01-03 04:38:42.697241+00	0	40	\N	2027-01-03 04:38:42.697241+00	2027-01-03 04:38:42.697241+00	publish 3 #7	\N	\N	0	\N
58	13	1	{"repo": 3, "task": "follow_incidents"}	1	2027-01-03 04:38:43.724657+00	0	40	\N	2027-01-03 04:38:42.724657+00	2027-01-03 04:38:42.724657+00	follow incidents 3	\N	\N	0	\N
59	16	2	{"repo": 3, "task": "read_code_owners", "is_idle": false}	1	2027-01-03 04:38:42.724657+00	0	40	\N	2027-01-03 04:38:42.724657+00	2027-01-03 04:38:42.724657+00	read code owners 3	\N	\N	0	\N
60	17	1	{"task": "apply_deliveries", "github_repo_id": 1}	0	2027-01-03 04:38:42.975484+00	0	40	\N	2027-01-03 04:38:42.775484+00	2027-01-03 04:38:42.775484+00	apply deliveries 1	\N	\N	0	\N
\.
COPY graphile_worker._private_known_crontabs (identifier, known_since, last_execution) FROM stdin;
\.
COPY graphile_worker._private_tasks (id, identifier) FROM stdin;
1	matrixlens
2	matrixlens_github
\.
COPY graphile_worker._private_workers (id, last_heartbeat_at, started_at, metadata) FROM stdin;
\.
COPY graphile_worker.migrations (id, ts, breaking) FROM stdin;
1	2027-01-03 04:38:41.612633+00	t
2	2027-01-03 04:38:41.626874+00	f
3	2027-01-03 04:38:41.634948+00	t
4	2027-01-03 04:38:41.641093+00	f
5	2027-01-03 04:38:41.644066+00	f
6	2027-01-03 04:38:41.647586+00	f
7	2027-01-03 04:38:41.650222+00	f
8	2027-01-03 04:38:41.651985+00	f
9	2027-01-03 04:38:41.654486+00	f
10	2027-01-03 04:38:41.655815+00	f
11	2027-01-03 04:38:41.657247+00	t
12	2027-01-03 04:38:41.683238+00	f
13	2027-01-03 04:38:41.684809+00	t
14	2027-01-03 04:38:41.68746+00	t
15	2027-01-03 04:38:41.690154+00	f
16	2027-01-03 04:38:41.692148+00	t
17	2027-01-03 04:38:41.699296+00	f
18	2027-01-03 04:38:41.701484+00	f
19	2027-01-03 04:38:41.704853+00	f
20	2027-01-03 04:38:41.706943+00	f
21	2027-01-03 04:38:41.713253+00	f
22	2027-01-03 04:38:41.718257+00	f
\.
COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	initial	2027-01-03 04:38:41.476378+00	t	\\xb176ce6cf11179ba45eb0d99e68aac0248afb0372e7b79cb711eede5903518b6974e7da915ed87a3c8a2df2d51967051	34106239
2	failures and versions	2027-01-03 04:38:41.511262+00	t	\\xc6b6babf385100c1f63575653cd53f432f8e7cb41efb9d78eb53334fa41989f0ab1de26195e9dc20c9e9b34590b98251	47801215
3	clearance	2027-01-03 04:38:41.559753+00	t	\\x6068719c91e70ba2443bcd723ebcf8a69038878b41579301ce779abb3b60f80416f6d4611d79bc7692c9d4f7f7740bf2	5598044
4	tests	2027-01-03 04:38:41.565763+00	t	\\x40957dddffa2839b5b1b269916602177077f940a5f1b3cd4415a0d141282e982dd8d800b73c026f8ffe0ce329159353d	7745969
5	quarantine owners and corrections	2027-01-03 04:38:41.573976+00	t	\\x3a94b1bf6dd9bf1d07aa4866040e3187d8108fb55fe3872170fb29e7b7e830bedf3ca77c03aa6125a7803fc6d9577de6	11823885
6	dashboard	2027-01-03 04:38:41.586252+00	t	\\x377cb44a957100ac3f149fc5c3b54e3e18b5d7c33a2f74e6e00d1c0e3a761bad8850cc2f3ab98f86bad1a0248c59c7b8	3265330
7	sharding	2027-01-03 04:38:41.589927+00	t	\\x541a597d79433154571cd372e649b06f5d0aee45648f23e78db91b00af6d31358c5907b149cd03e2aac5e5262fb495e0	6983165
8	digest checksums	2027-01-03 04:38:41.59738+00	t	\\x4519001557bdf941073bad82e64d33d78570c992f1b6ba2cb1728add76c57e40dfe905b6c6186df3632e1a1020a99777	2932034
\.
COPY public.check_runs (repo_id, sha, workflow, run_id, attempt, github_id, hash, is_completed, is_creating, writes, writing_until) FROM stdin;
\.
COPY public.code_owners (repo_id, sha, run_id, source, syntax, hash) FROM stdin;
1	a1	15		globs	0
2	c1	16		globs	0
3	aaa	17		globs	0
\.
COPY public.commit_ranges (repo_id, id, suspects) FROM stdin;
\.
COPY public.configurations (repo_id, id, body, analysis_version, name_hash, named_at) FROM stdin;
1	4085956468297091666	{"job": "slow", "name": "slow", "tags": {}, "workflow": "ci"}	8	6195386549788550852	2027-01-03 04:38:41.973205+00
1	5499021795169261789	{"job": "quick", "name": "quick", "tags": {}, "workflow": "ci"}	8	2666022717880367031	2027-01-03 04:38:41.973205+00
2	1285706430966932238	{"job": "test", "tags": {"os": "linux"}, "workflow": "ci"}	8	9037894024232109731	2027-01-03 04:38:42.413964+00
3	-5038070072054543346	{"job": "build", "tags": {"os": "windows"}, "workflow": "ci"}	8	-282591326254984135	2026-01-06 10:00:00+00
3	1285706430966932238	{"job": "test", "tags": {"os": "linux"}, "workflow": "ci"}	8	9037894024232109731	2026-01-05 10:00:00+00
\.
COPY public.deleted_runs (repo_id, pr, run_id, sha, workflow, event, created_at, finished, totals) FROM stdin;
\.
COPY public.deliveries (id, guid, github_repo_id, label, event, received_at, state, reason) FROM stdin;
1	3498354f1ffd234b8f6a64491b3fef30e6c34422e6a463f7e0f55f9ef5744967	1	workflow_job  acme/hooked run 3	\\x7b226b696e64223a22776f726b666c6f775f6a6f62222c22616374696f6e223a22222c227265706f7369746f7279223a7b226964223a312c2266756c6c5f6e616d65223a2261636d652f686f6f6b6564222c2270726976617465223a6e756c6c2c2264656661756c745f6272616e6368223a6e756c6c7d2c22696e7374616c6c6174696f6e223a6e756c6c2c22776f726b666c6f775f6a6f62223a7b226964223a322c2272756e5f6964223a332c2272756e5f617474656d7074223a6e756c6c2c226e616d65223a2277616974696e67222c22776f726b666c6f775f6e616d65223a6e756c6c2c22686561645f736861223a6e756c6c2c22686561645f6272616e6368223a6e756c6c2c2268746d6c5f75726c223a6e756c6c2c22737461747573223a6e756c6c2c22636f6e636c7573696f6e223a6e756c6c2c22637265617465645f6174223a6e756c6c2c22737461727465645f6174223a6e756c6c2c22636f6d706c657465645f6174223a6e756c6c2c226c6162656c73223a6e756c6c2c2272756e6e65725f6964223a6e756c6c2c2272756e6e65725f6e616d65223a6e756c6c2c227374657073223a5b5d7d7d	2027-01-03 04:38:42.775484+00	waiting	\N
\.
COPY public.delivery_checks (one, checked_to) FROM stdin;
t	2027-01-03 04:38:41.511262+00
\.
COPY public.digests (repo_id, run_id, body) FROM stdin;
1	13	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	12	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	11	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	10	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	9	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	8	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	7	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	6	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	5	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	4	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	3	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	2	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201000400000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	1	\\x800003026652a6be14ab35f6d04019aab777616601020000000001000070420000000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	15	\\x800003026652a6be14ab35f6d04019aab777616601030000000001000070420000000000000105717569636b0201b7c485e784b4c5cc0e000117b936b0393f367e000000000000007042000000000000000000000000006652a6be14ab35f6d04019aac42661120102000000000100006144000000000000000000000000000000000000000000
1	14	\\x800003016652a6be14ab35f6d04019aab77761660102000000000100007042000000000000000000000000000000000000000000
2	16	\\x800003010e2338df2fbfd71152fdcf7ca306fbef000300000000010000f0410000000000000104746573740201acb8b482d1ff98a54602016e7f8e66141cfc9800000000000000f041010a5363616e2e5368616b79013275560c657c84cd000000000000000102013275560c657c84cd0000000000000000
3	18	\\x800003010e8ca959f62d15ba58b734593914f79d0003000000000000000000000001056275696c640201dfafbde9bfc5d8d7300001f73fb388ad755c2600000000000000000000000000000000000000000000000000000000
3	17	\\x800003020e8ca959f62d15ba58b734593914f79d0003000000000000000000000001056275696c640201dfafbde9bfc5d8d7300001f73fb388ad755c26000000000000000000000000000000000000000000000e2338df2fbfd71152fdcf7ca306fbef00020000000100010000f042010000b44200010000f041010000f0420301000104746573740201dfed88c29fa7e591960102015483acce141cfc9800000000000000b4420108526163652e54776f00000000000000000000000105736d616c6c01054275696c640000000000005940010000f041
\.
COPY public.examinations (repo_id, run_id, github_id, attempt, kind, state, first_tried_at, tried_at) FROM stdin;
\.
COPY public.failures (repo_id, run_id, id, created_at, configuration, signature, signature_version, attempt, infrastructure, job, step, test, line, normalised, branch, pr, let_pass_s) FROM stdin;
1	15	-8968200846849992265	2027-01-03 04:38:42.229381+00	5499021795169261789	-525947883098255644	1	1	f	quick	\N	\N	b.c:1: error: lost brace	b.c: error: lost brace	main	\N	\N
2	16	-4106411106039642778	2027-01-03 04:38:42.413964+00	1285706430966932238	2532485334741454358	1	1	f	test	\N	Scan.Shaky	off by one	Scan.Shaky	main	\N	\N
3	18	-7266392224897285155	2026-01-06 10:00:00+00	-5038070072054543346	-1754065287907879920	1	1	f	build	\N	\N	a.c(9): error C2065: 'x': undeclared identifier	a.c: error: undeclared x	\N	7	\N
3	17	2569938233100267946	2026-01-05 10:00:00+00	-5038070072054543346	-1754065287907879920	1	2	f	build	\N	\N	a.c(1): error C2065: 'x': undeclared identifier	a.c: error: undeclared x	main	\N	\N
3	17	-3246964972286831607	2026-01-05 10:00:00+00	1285706430966932238	-5409327403042413424	1	1	f	test	\N	Race.Two	too late	Race.Two	main	\N	\N
\.
COPY public.findings (repo_id, kind, history_version, body, made_at, analysis_version, release, subject) FROM stdin;
1	statistics	13	{"jobs":[{"job":{"name":"quick","tags":{},"sent":{},"identities":[[221,216,49,9,48,115,80,76]],"identities_across_workflows":[[107,202,142,29,219,39,154,69]],"is_test":false,"is_gate":false},"position":0,"needs":null,"seconds":60.0,"ran":12,"skipped":0,"tries":12.7862149719956,"caught":[0,1,2,3,4,5,6,7,8,9,10,11],"runs_ago":0},{"job":{"name":"slow","tags":{},"sent":{},"identities":[[82,202,142,116,194,59,180,56]],"identities_across_workflows":[[228,216,49,96,41,111,126,49]],"is_test":false,"is_gate":false},"position":1,"needs":null,"seconds":900.0,"ran":12,"skipped":0,"tries":12.7862149719956,"caught":[],"runs_ago":0}],"failures":[1.0,0.9972312513520695,0.9944701686732144,0.9917167307382933,0.9889709163809315,0.9862327044933592,0.9835020740262483,0.9807790039885513,0.9780634734473393,0.9753554615276419,0.9726549474122855,0.9699619103417348],"runs":13,"failure_rate":0.9243500651496581}	2027-01-03 04:38:42.204908+00	8	0.3.0	ci
2	tests	1	{"tests":[{"name":"Scan.Shaky","state":"broken","results":1,"failures":1,"flakes":0,"rate":1.0,"duration_s":null,"last_failed":"2027-01-03T04:38:42.413964Z","last_failed_run":"1","recovery":{"passes":0,"needed":29},"owners":[],"quarantined":false},{"name":"Scan.Steady","file":"scan.cu","state":"healthy","results":1,"failures":0,"flakes":0,"rate":0.0,"duration_s":2.5,"last_failed":null,"owners":[],"quarantined":false}],"coverage":{"days":30,"cut_at":null}}	2027-01-03 04:38:42.498225+00	8	0.3.0	
3	flaky	2	[{"workflow":"ci","tags":{"os":"linux"},"name":null,"job":"test","test":"Race.Two","owners":[],"flakes":1,"runs":1,"rate":1.0,"wasted_s":90.0,"by_day":{"2026-01-05":1},"configuration":"c11d7bf2fdf38230e","last_run":"1","last_seen":"2026-01-05T10:00:00Z"}]	2027-01-03 04:38:42.757824+00	8	0.3.0	
\.
COPY public.flakes (repo_id, run_id, number, created_at, configuration, wasted_s, errors, tests) FROM stdin;
3	17	1	2026-01-05 10:00:00+00	1285706430966932238	90	{}	{-5409327403042413424}
\.
COPY public.fleet_alerts (repo_id, kind, subject) FROM stdin;
\.
COPY public.github_app (one, sealed) FROM stdin;
\.
COPY public.github_budgets (account, next_write_at, hour_started_at, writes_this_hour) FROM stdin;
\.
COPY public.github_quotas (account, allowed, remaining, resets_at) FROM stdin;
\.
COPY public.imports (repo_id, waiting, total) FROM stdin;
\.
COPY public.incident_marks (repo_id, stale_since, news_since, changes, saves) FROM stdin;
1	\N	\N	1	1
2	2027-01-03 04:38:42.413964+00	2027-01-03 04:38:42.413964+00	1	0
3	2026-01-05 10:00:00+00	2026-01-05 10:00:00+00	1	0
\.
COPY public.incidents (repo_id, id, state, began_at, closed_at, body, stretches, is_news, suspects, wants_suspects, issue_number, issue_url, issue_state, issue_hash, owners, owners_hash, corrections, merged_into, bisection, cause_comment_hash, found_state) FROM stdin;
1	1	open	2027-01-03 04:38:42.229381+00	\N	{"jobs": ["quick"], "when": null, "error": {"kind": "code", "line": "b.c:1: error: lost brace"}, "tests": [], "branch": "main", "ending": null, "ranges": {}, "began_at": "2027-01-03T04:38:42.229381Z", "projects": [], "repair_s": null, "closed_at": null, "closed_by": null, "first_bad": "a1", "last_good": "a0", "workflows": ["ci"], "first_bad_run": "bad", "last_good_run": "good", "still_failing": ["quick"]}	[{"end": null, "job": "quick", "runs": 1, "causes": [{"words": [23, 185, 54, 176], "numbers": [57, 63, 54, 126]}], "last_bad": {"at": {"arrival": 15, "created_at": "2027-01-03T04:38:42.229381Z"}, "run": "bad", "sha": "a1", "is_settled": true}, "workflow": "ci", "first_bad": {"at": {"arrival": 15, "created_at": "2027-01-03T04:38:42.229381Z"}, "run": "bad", "sha": "a1", "is_settled": true}, "last_good": {"at": {"arrival": 1, "created_at": "2027-01-03T04:38:41.775615Z"}, "run": "good", "sha": "a0", "is_settled": true}, "identities": [[221, 216, 49, 9, 48, 115, 80, 76]], "signatures": [-525947883098255644], "runs_needed": 1, "signature_version": 1}]	t	[{"pr": null, "sha": "a1", "url": null, "clues": [], "title": null, "author": null}]	f	\N	\N	\N	\N	{}	\N	[{"at": "2027-01-03T04:38:42.394832980Z", "by": "the administrator", "cause": {"pr": null, "sha": "a1", "title": null, "author": null}}, {"at": "2027-01-03T04:38:42.394835644Z", "by": "the administrator", "note": "Sorted out on Monday"}]	\N	\N	\N	open
\.
COPY public.installation (one, started_at) FROM stdin;
t	2027-01-03 04:38:41.729528+00
\.
COPY public.jobs (repo_id, run_id, tags_id, queued_at, started_at, completed_at, duration_s, cache_hits, cache_misses, key_hash, id_hash, number, attempt, origin, status, allow_failure, name, key, external_id, url, runner_name, details, gate) FROM stdin;
1	1	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	1	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	2	\N	quick	\N	\N	\N	\N	\N	\N
1	2	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	2	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	3	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	3	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	4	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	4	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	5	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	5	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	6	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	6	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	7	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	7	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	8	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	8	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	9	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	9	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	10	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	10	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	11	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	11	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	12	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	12	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	13	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	13	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	\N	\N
1	14	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	0	1	0	2	\N	quick	\N	\N	\N	\N	\N	\N
1	15	-2039914840885289964	\N	\N	\N	900	\N	\N	308356804	\N	0	1	0	2	\N	slow	\N	\N	\N	\N	\N	\N
1	15	-2039914840885289964	\N	\N	\N	60	\N	\N	1717663671	\N	1	1	0	3	\N	quick	\N	\N	\N	\N	{"error": {"line": "b.c:1: error: lost brace"}}	\N
2	16	3890381895906289732	\N	\N	\N	30	\N	\N	-268761437	\N	0	1	0	3	\N	test	\N	\N	\N	\N	{"tests": {"flaky": 0, "failed": 1, "passed": 1, "skipped": 0, "failures": [{"name": "Scan.Shaky", "message": "off by one"}]}, "test_lists": [[50, 117, 86, 12, 101, 124, 132, 205]]}	\N
3	17	3890381895906289732	\N	\N	\N	90	\N	\N	-268761437	\N	0	1	0	3	\N	test	\N	\N	\N	\N	{"tests": {"flaky": 0, "failed": 1, "passed": 0, "skipped": 0, "failures": [{"name": "Race.Two", "message": "too late"}]}}	\N
3	17	6144314975381120636	2026-01-05 10:00:00+00	2026-01-05 10:00:30+00	2026-01-05 10:02:30+00	\N	3	1	-268761437	\N	1	2	0	2	\N	test	\N	\N	\N	\N	{"steps": [{"name": "Build", "duration_s": 100.0}], "targets": [{"name": "a.o", "duration_s": 12.5}]}	\N
3	17	8991195249697143978	\N	\N	\N	\N	\N	\N	-1644751815	\N	2	2	0	3	\N	build	\N	\N	\N	\N	{"error": {"line": "a.c(1): error C2065: 'x': undeclared identifier"}}	\N
3	18	8991195249697143978	\N	\N	\N	\N	\N	\N	-1644751815	\N	0	1	0	3	\N	build	\N	\N	\N	\N	{"error": {"line": "a.c(9): error C2065: 'x': undeclared identifier"}}	\N
\.
COPY public.kept_private (name, github_id) FROM stdin;
\.
COPY public.known_issues (repo_id, id, text, jobs, issue, until, created_by, created_at, kind, automatic) FROM stdin;
1	1	Sort.Streams	\N	https://example.com/12	\N	the administrator	2027-01-03 04:38:42.300555+00	text	\N
2	2	Scan.Shaky	\N	https://example.com/13	\N	the administrator	2027-01-03 04:38:42.467165+00	test	\N
\.
COPY public.notices (repo_id, incident, channel, event, state, begun_at, writing_until, refusal, recipient) FROM stdin;
\.
COPY public.owner_addresses (repo_id, owner, url, refusal) FROM stdin;
\.
COPY public.plans (repo_id, run, workflow, pr, matrix_hash, body, made_at) FROM stdin;
1	13	ci	13	682985726490366379	\\x800003010101e4d83160296f7e3100006144	2027-01-03 04:38:42.20647+00
\.
COPY public.probes (repo_id, id, incident, search, pr, workflow, sha, configuration, job, started_at, run, result) FROM stdin;
\.
COPY public.pulls (repo_id, number, head_repo_id, head_branch, base_branch, heads, comment_id, comment_sha, comment_hash, finished_hash, written_at, trouble, trouble_at, writes, writing_until, open_until, verdicts_hash, retargeted_at, title, author, updated_at) FROM stdin;
\.
COPY public.refusals (repo_id, subject, reason) FROM stdin;
\.
COPY public.refused_deliveries (forge, cause, count, first_at, last_at) FROM stdin;
\.
COPY public.remains (repo_id, run_id, body) FROM stdin;
\.
COPY public.repo_states (repo_id, history_version, digests_version, pruned_before) FROM stdin;
1	15	15	\N
2	1	1	\N
3	2	2	\N
\.
COPY public.repos (id, name, github_id, from_event, sends_events, github_public, admin_public, github_default_branch, admin_default_branch, use_github, installation_id, uninstalled, put_config, github_config, github_config_error, github_checked_at, github_paused_until, check_run_trouble, caught_up_to, created_at, guessed_default_branch, badge_key, runs_etag, one_off_tags, access_changed_at, alert_url, missed_since) FROM stdin;
1	acme/planned	\N	f	f	f	\N	\N	\N	t	\N	f	\N	\N	\N	\N	\N	\N	2027-01-03 04:38:41.772481+00	2027-01-03 04:38:41.772481+00	\N	\N	\N	{}	\N	\N	\N
2	acme/tested	\N	f	f	f	\N	\N	\N	t	\N	f	[[owners]]\nname = "@acme/gpu"\ntests = ["Scan.*"]	\N	\N	\N	\N	\N	2027-01-03 04:38:42.412216+00	2027-01-03 04:38:42.412216+00	\N	\N	\N	{}	\N	\N	\N
3	acme/widgets	\N	f	f	f	\N	\N	\N	t	\N	f	[rename.os]\nwin = "windows"	\N	\N	\N	\N	\N	2027-01-03 04:38:42.585827+00	2027-01-03 04:38:42.585827+00	\N	\N	\N	{}	\N	\N	\N
\.
COPY public.reruns (repo_id, run_id, attempt, asker, state, asked_at, sending_until, refusal) FROM stdin;
\.
COPY public.rollups (repo_id, default_branch_only, days, start, body, job_ends) FROM stdin;
3	f	1	2026-01-06	\\x80000300010e8ca959f62d15ba000001000000000000000000000000000000000000000000000000000000000000000000000000000000010e00000000000000000000000000000000000000000000000000000000	\\x800003000000
3	t	1	2026-01-06	\\x800003000000000000	\\x800003000000
3	f	1	2026-01-05	\\x8000030105736d616c6c020e8ca959f62d15ba000001000000000000000000000000000000000000000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e40010000b44200000000010000f0420000000000010000f04201054275696c640000000000005940010000	\\x8000030105736d616c6c010e2338df2fbfd711010001010000027800
3	f	7	2026-01-05	\\x8000030105736d616c6c020e8ca959f62d15ba000002000000000000000000000000000000000000000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e40010000b44200000000010000f0420000000000010000f04201054275696c64000000000000594001010e00000000000000000000000000000000000000000000000000000000	\N
3	t	1	2026-01-05	\\x8000030105736d616c6c020e8ca959f62d15ba000001000000000000000000000000000000000000000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e40010000b44200000000010000f0420000000000010000f04201054275696c640000000000005940010000	\\x8000030105736d616c6c010e2338df2fbfd711010001010000027800
3	t	7	2026-01-05	\\x8000030105736d616c6c020e8ca959f62d15ba000001000000000000000000000000000000000000000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e40010000b44200000000010000f0420000000000010000f04201054275696c640000000000005940010000	\N
\.
COPY public.runs (repo_id, id, external_id, info, changed_files, origin, attempt, finished, is_baseline, is_fork, workflow, event, sha, branch, pr, created_at, earliest_job_at, received_at, changed_at, next_job, job_bytes, wants_comment, version, changed_version, digested_version, stale, digested_day, ignored, totals, wall_s, details_pruned, synced_attempt, synced_at, analysis_version, base_committed_at, failed_machines, other_prs) FROM stdin;
1	12	11	{"id": "11", "pr": 11, "sha": "b11", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b11	\N	11	2027-01-03 04:38:41.959882+00	\N	2027-01-03 04:38:41.959882+00	2027-01-03 04:38:41.959882+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	11	10	{"id": "10", "pr": 10, "sha": "b10", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b10	\N	10	2027-01-03 04:38:41.946521+00	\N	2027-01-03 04:38:41.946521+00	2027-01-03 04:38:41.946521+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	10	9	{"id": "9", "pr": 9, "sha": "b9", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b9	\N	9	2027-01-03 04:38:41.933775+00	\N	2027-01-03 04:38:41.933775+00	2027-01-03 04:38:41.933775+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	9	8	{"id": "8", "pr": 8, "sha": "b8", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b8	\N	8	2027-01-03 04:38:41.920823+00	\N	2027-01-03 04:38:41.920823+00	2027-01-03 04:38:41.920823+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	8	7	{"id": "7", "pr": 7, "sha": "b7", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b7	\N	7	2027-01-03 04:38:41.907388+00	\N	2027-01-03 04:38:41.907388+00	2027-01-03 04:38:41.907388+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	7	6	{"id": "6", "pr": 6, "sha": "b6", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b6	\N	6	2027-01-03 04:38:41.893551+00	\N	2027-01-03 04:38:41.893551+00	2027-01-03 04:38:41.893551+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	6	5	{"id": "5", "pr": 5, "sha": "b5", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b5	\N	5	2027-01-03 04:38:41.874771+00	\N	2027-01-03 04:38:41.874771+00	2027-01-03 04:38:41.874771+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	5	4	{"id": "4", "pr": 4, "sha": "b4", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b4	\N	4	2027-01-03 04:38:41.855341+00	\N	2027-01-03 04:38:41.855341+00	2027-01-03 04:38:41.855341+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	4	3	{"id": "3", "pr": 3, "sha": "b3", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b3	\N	3	2027-01-03 04:38:41.83944+00	\N	2027-01-03 04:38:41.83944+00	2027-01-03 04:38:41.83944+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	3	2	{"id": "2", "pr": 2, "sha": "b2", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b2	\N	2	2027-01-03 04:38:41.824857+00	\N	2027-01-03 04:38:41.824857+00	2027-01-03 04:38:41.824857+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	2	1	{"id": "1", "pr": 1, "sha": "b1", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b1	\N	1	2027-01-03 04:38:41.805863+00	\N	2027-01-03 04:38:41.805863+00	2027-01-03 04:38:41.805863+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	1	good	{"id": "good", "sha": "a0", "repo": "acme/planned", "branch": "main", "finished": true, "workflow": "ci"}	\N	0	1	t	t	f	ci	\N	a0	main	\N	2027-01-03 04:38:41.775615+00	\N	2027-01-03 04:38:41.775615+00	2027-01-03 04:38:41.775615+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 0, "passed": 2, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	13	12	{"id": "12", "pr": 12, "sha": "b12", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b12	\N	12	2027-01-03 04:38:41.973205+00	\N	2027-01-03 04:38:41.973205+00	2027-01-03 04:38:41.973205+00	2	9	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	15	bad	{"id": "bad", "sha": "a1", "repo": "acme/planned", "branch": "main", "finished": true, "workflow": "ci"}	\N	0	1	t	t	f	ci	\N	a1	main	\N	2027-01-03 04:38:42.229381+00	\N	2027-01-03 04:38:42.229381+00	2027-01-03 04:38:42.229381+00	2	57	t	1	1	1	f	2027-01-03	f	{"jobs": 2, "avg_s": 480.0, "max_s": 900.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 960.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
1	14	13	{"id": "13", "pr": 13, "sha": "b13", "repo": "acme/planned", "finished": true, "workflow": "ci"}	\N	0	1	t	f	f	ci	\N	b13	\N	13	2027-01-03 04:38:42.216524+00	\N	2027-01-03 04:38:42.216524+00	2027-01-03 04:38:42.216524+00	1	5	t	1	1	1	f	2027-01-03	f	{"jobs": 1, "avg_s": 60.0, "max_s": 60.0, "failed": 0, "passed": 1, "pending": 0, "skipped": 0, "total_s": 60.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
2	16	1	{"id": "1", "sha": "c1", "repo": "acme/tested", "branch": "main", "finished": true, "workflow": "ci"}	\N	0	1	t	t	f	ci	\N	c1	main	\N	2027-01-03 04:38:42.413964+00	\N	2027-01-03 04:38:42.413964+00	2027-01-03 04:38:42.413964+00	1	79	t	2	1	2	f	2027-01-03	f	{"jobs": 1, "avg_s": 30.0, "max_s": 30.0, "failed": 1, "passed": 0, "pending": 0, "skipped": 0, "total_s": 30.0, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
3	18	2	{"id": "2", "pr": 7, "sha": "bbb", "repo": "acme/widgets", "finished": true, "workflow": "ci", "created_at": "2026-01-06T10:00:00Z"}	{a.c}	0	1	t	f	f	ci	\N	bbb	\N	7	2026-01-06 10:00:00+00	\N	2027-01-03 04:38:42.642106+00	2027-01-03 04:38:42.642106+00	1	81	t	1	1	1	f	2026-01-06	f	{"jobs": 1, "avg_s": null, "max_s": null, "failed": 1, "passed": 0, "pending": 0, "skipped": 0, "total_s": null, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	8	\N	{}	{}
3	17	1	{"id": "1", "sha": "aaa", "repo": "acme/widgets", "branch": "main", "attempt": 2, "finished": true, "workflow": "ci"}	\N	0	2	t	t	f	ci	\N	aaa	main	\N	2026-01-05 10:00:00+00	2026-01-05 10:00:00+00	2027-01-03 04:38:42.629974+00	2027-01-03 04:38:42.629974+00	3	234	t	1	1	1	f	2026-01-05	f	{"jobs": 2, "avg_s": 120.0, "max_s": 120.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 120.0, "cancelled": 0, "cache_hits": 3, "cache_misses": 1, "allowed_failures": 0}	120	f	0	\N	8	\N	{}	{}
\.
COPY public.sessions (hash, token_hash, sealed_github_token, github_repo_ids, checked_at, is_link, expires_at, github_repo_names) FROM stdin;
\\x069370c4f72a1420a4731d8b995b54c18d3a74a81e802afe0b87be0b70304553	\\xb6ca0868bca6a2926b70aa1a71592038d9030fe26d4214edcfbd6cf41f2f4654	\N	{}	\N	t	2027-01-04 04:38:41.729528+00	{}
\.
COPY public.setup_states (hash, expires_at) FROM stdin;
\.
COPY public.stale_days (repo_id, day) FROM stdin;
1	2027-01-03
2	2027-01-03
\.
COPY public.tag_sets (repo_id, id, tags) FROM stdin;
1	-2039914840885289964	{}
2	3890381895906289732	{"os":"linux"}
3	3890381895906289732	{"os":"linux"}
3	6144314975381120636	{"os":"linux","runner":"small"}
3	8991195249697143978	{"os":"win"}
\.
COPY public.test_durations (repo_id, day, on_default_branch, body) FROM stdin;
2	2027-01-03	t	\\x80000301020100002040
\.
COPY public.test_lists (repo_id, id, used_on, body) FROM stdin;
2	-3637645825567984334	2027-01-03	\\x800003020302
\.
COPY public.test_timings (repo_id, id, day, on_default_branch, received_on, body) FROM stdin;
2	-6695241308252223969	2027-01-03	t	2027-01-03	\N
\.
COPY public.tests (repo_id, id, signature, seen_on, name, file) FROM stdin;
2	1	-3330526207391157500	2027-01-03	Scan.Steady	scan.cu
2	2	2532485334741454358	2027-01-03	Scan.Shaky	\N
3	1	-5409327403042413424	2027-01-03	Race.Two	\N
\.
COPY public.tokens (id, hash, repo_id, role, name, created_at, revoked_at, form_id) FROM stdin;
1	\\xf531bdb1f45263bd76b63e804c65837976b0769d15332c44d56b1d12c8e7d229	3	write	ci	2027-01-03 04:38:42.58984+00	\N	\N
\.
COPY public.workflows (repo_id, source, key, name) FROM stdin;
\.
SELECT pg_catalog.setval('graphile_worker.job_queues_id_seq', 17, true);
SELECT pg_catalog.setval('graphile_worker.jobs_id_seq1', 60, true);
SELECT pg_catalog.setval('graphile_worker.tasks_id_seq', 2, true);
SELECT pg_catalog.setval('public.deliveries_id_seq', 1, true);
SELECT pg_catalog.setval('public.known_issues_id_seq', 2, true);
SELECT pg_catalog.setval('public.repos_id_seq', 3, true);
SELECT pg_catalog.setval('public.runs_id_seq', 18, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 1, true);
ALTER TABLE ONLY graphile_worker._private_job_retirements
    ADD CONSTRAINT _private_job_retirements_pkey PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_workers
    ADD CONSTRAINT _private_workers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_job_queues
    ADD CONSTRAINT job_queues_pkey1 PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_job_queues
    ADD CONSTRAINT job_queues_queue_name_key UNIQUE (queue_name);
ALTER TABLE ONLY graphile_worker._private_jobs
    ADD CONSTRAINT jobs_key_key1 UNIQUE (key);
ALTER TABLE ONLY graphile_worker._private_jobs
    ADD CONSTRAINT jobs_pkey1 PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_known_crontabs
    ADD CONSTRAINT known_crontabs_pkey PRIMARY KEY (identifier);
ALTER TABLE ONLY graphile_worker.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_tasks
    ADD CONSTRAINT tasks_identifier_key UNIQUE (identifier);
ALTER TABLE ONLY graphile_worker._private_tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.check_runs
    ADD CONSTRAINT check_runs_pkey PRIMARY KEY (repo_id, sha, workflow);
ALTER TABLE ONLY public.code_owners
    ADD CONSTRAINT code_owners_pkey PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.commit_ranges
    ADD CONSTRAINT commit_ranges_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.configurations
    ADD CONSTRAINT configurations_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.deleted_runs
    ADD CONSTRAINT deleted_runs_pkey PRIMARY KEY (repo_id, pr, run_id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_guid_key UNIQUE (guid);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.delivery_checks
    ADD CONSTRAINT delivery_checks_pkey PRIMARY KEY (one);
ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_pkey PRIMARY KEY (repo_id, run_id);
ALTER TABLE ONLY public.examinations
    ADD CONSTRAINT examinations_pkey PRIMARY KEY (repo_id, run_id, kind, github_id, attempt);
ALTER TABLE ONLY public.failures
    ADD CONSTRAINT failures_pkey PRIMARY KEY (repo_id, run_id, id);
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (repo_id, kind, subject);
ALTER TABLE ONLY public.flakes
    ADD CONSTRAINT flakes_pkey PRIMARY KEY (repo_id, run_id, number);
ALTER TABLE ONLY public.fleet_alerts
    ADD CONSTRAINT fleet_alerts_pkey PRIMARY KEY (repo_id, kind, subject);
ALTER TABLE ONLY public.github_app
    ADD CONSTRAINT github_app_pkey PRIMARY KEY (one);
ALTER TABLE ONLY public.github_budgets
    ADD CONSTRAINT github_budgets_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.github_quotas
    ADD CONSTRAINT github_quotas_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.imports
    ADD CONSTRAINT imports_pkey PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.incident_marks
    ADD CONSTRAINT incident_marks_pkey PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (one);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (repo_id, run_id, key_hash, number);
ALTER TABLE ONLY public.known_issues
    ADD CONSTRAINT known_issues_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (repo_id, incident, channel, event, recipient);
ALTER TABLE ONLY public.owner_addresses
    ADD CONSTRAINT owner_addresses_pkey PRIMARY KEY (repo_id, owner);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (repo_id, run, workflow, pr, matrix_hash);
ALTER TABLE ONLY public.probes
    ADD CONSTRAINT probes_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.pulls
    ADD CONSTRAINT pulls_pkey PRIMARY KEY (repo_id, number);
ALTER TABLE ONLY public.refusals
    ADD CONSTRAINT refusals_pkey PRIMARY KEY (repo_id, subject);
ALTER TABLE ONLY public.refused_deliveries
    ADD CONSTRAINT refused_deliveries_pkey PRIMARY KEY (forge, cause);
ALTER TABLE ONLY public.remains
    ADD CONSTRAINT remains_pkey PRIMARY KEY (repo_id, run_id);
ALTER TABLE ONLY public.repo_states
    ADD CONSTRAINT repo_states_pkey PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.repos
    ADD CONSTRAINT repos_github_id_key UNIQUE (github_id);
ALTER TABLE ONLY public.repos
    ADD CONSTRAINT repos_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.reruns
    ADD CONSTRAINT reruns_pkey PRIMARY KEY (repo_id, run_id, attempt);
ALTER TABLE ONLY public.rollups
    ADD CONSTRAINT rollups_pkey PRIMARY KEY (repo_id, default_branch_only, days, start);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_repo_id_external_id_key UNIQUE (repo_id, external_id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.setup_states
    ADD CONSTRAINT setup_states_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.stale_days
    ADD CONSTRAINT stale_days_pkey PRIMARY KEY (repo_id, day);
ALTER TABLE ONLY public.tag_sets
    ADD CONSTRAINT tag_sets_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.test_durations
    ADD CONSTRAINT test_durations_pkey PRIMARY KEY (repo_id, day, on_default_branch);
ALTER TABLE ONLY public.test_lists
    ADD CONSTRAINT test_lists_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.test_timings
    ADD CONSTRAINT test_timings_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.tests
    ADD CONSTRAINT tests_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_form_id_key UNIQUE (form_id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workflows
    ADD CONSTRAINT workflows_pkey PRIMARY KEY (repo_id, source);
ALTER TABLE ONLY public.workflows
    ADD CONSTRAINT workflows_repo_id_key_key UNIQUE (repo_id, key);
CREATE INDEX _private_workers_last_heartbeat_at_idx ON graphile_worker._private_workers USING btree (last_heartbeat_at);
CREATE INDEX jobs_main_index ON graphile_worker._private_jobs USING btree (priority, run_at) INCLUDE (id, task_id, job_queue_id) WHERE (is_available = true);
CREATE INDEX jobs_no_queue_index ON graphile_worker._private_jobs USING btree (priority, run_at) INCLUDE (id, task_id) WHERE ((is_available = true) AND (job_queue_id IS NULL));
CREATE INDEX deliveries_set_aside ON public.deliveries USING btree (id) WHERE (state = 'set_aside'::text);
CREATE INDEX deliveries_waiting ON public.deliveries USING btree (github_repo_id, id) WHERE (state = 'waiting'::text);
CREATE INDEX failures_by_configuration ON public.failures USING btree (repo_id, configuration, created_at);
CREATE INDEX failures_by_signature ON public.failures USING btree (repo_id, signature, created_at);
CREATE INDEX failures_by_test ON public.failures USING btree (repo_id, test, created_at) WHERE (test IS NOT NULL);
CREATE INDEX failures_by_text ON public.failures USING gin (line public.gin_trgm_ops, test public.gin_trgm_ops);
CREATE INDEX failures_by_time ON public.failures USING btree (repo_id, created_at, run_id, id);
CREATE INDEX flakes_by_time ON public.flakes USING btree (repo_id, created_at);
CREATE INDEX incidents_by_end ON public.incidents USING btree (repo_id, closed_at);
CREATE INDEX incidents_merged ON public.incidents USING btree (repo_id, merged_into) WHERE (merged_into IS NOT NULL);
CREATE INDEX jobs_by_id ON public.jobs USING btree (repo_id, run_id, id_hash) WHERE (id_hash IS NOT NULL);
CREATE INDEX plans_by_time ON public.plans USING btree (made_at);
CREATE INDEX plans_by_workflow ON public.plans USING btree (repo_id, workflow, made_at);
CREATE INDEX probes_by_incident ON public.probes USING btree (repo_id, incident);
CREATE INDEX probes_by_run ON public.probes USING btree (repo_id, run);
CREATE INDEX probes_by_start ON public.probes USING btree (repo_id, started_at);
CREATE UNIQUE INDEX probes_of_a_base_once ON public.probes USING btree (repo_id, configuration, sha) WHERE ((incident IS NULL) AND (result IS DISTINCT FROM 'never_started'::text));
CREATE UNIQUE INDEX probes_one_at_a_time ON public.probes USING btree (repo_id, incident) WHERE (result IS NULL);
CREATE INDEX pulls_by_head ON public.pulls USING btree (repo_id, head_repo_id, head_branch);
CREATE INDEX pulls_in_trouble ON public.pulls USING btree (trouble_at) WHERE (trouble IS NOT NULL);
CREATE UNIQUE INDEX repos_by_name ON public.repos USING btree (lower(name));
CREATE INDEX runs_by_analysis ON public.runs USING btree (analysis_version, created_at);
CREATE INDEX runs_by_branch ON public.runs USING btree (repo_id, branch, created_at, id);
CREATE INDEX runs_by_pr ON public.runs USING btree (repo_id, pr, created_at, id) WHERE (pr IS NOT NULL);
CREATE INDEX runs_by_sha ON public.runs USING btree (repo_id, sha, id) WHERE (sha IS NOT NULL);
CREATE INDEX runs_by_time ON public.runs USING btree (repo_id, created_at, id);
CREATE INDEX runs_by_workflow ON public.runs USING btree (repo_id, workflow, created_at, id);
CREATE INDEX runs_of_baselines ON public.runs USING btree (repo_id, branch, workflow, created_at, id) WHERE is_baseline;
CREATE INDEX runs_of_shared_heads ON public.runs USING btree (repo_id) WHERE (other_prs <> '{}'::integer[]);
CREATE INDEX runs_stale ON public.runs USING btree (repo_id, created_at) WHERE stale;
CREATE INDEX runs_unfinished ON public.runs USING btree (repo_id) WHERE ((origin = 0) AND (NOT finished));
CREATE INDEX runs_unsynced ON public.runs USING btree (repo_id) WHERE ((origin <> 0) AND ((NOT finished) OR (synced_attempt < attempt)));
CREATE INDEX runs_with_failed_machines ON public.runs USING btree (repo_id, created_at) WHERE (failed_machines <> '{}'::integer[]);
CREATE INDEX test_timings_waiting ON public.test_timings USING btree (repo_id, day) WHERE (body IS NOT NULL);
CREATE UNIQUE INDEX tests_by_signature ON public.tests USING btree (repo_id, signature) INCLUDE (id);
ALTER TABLE ONLY graphile_worker._private_job_retirements
    ADD CONSTRAINT _private_job_retirements_id_fkey FOREIGN KEY (id) REFERENCES graphile_worker._private_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.configurations
    ADD CONSTRAINT configurations_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repo_states(repo_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_repo_id_run_id_fkey FOREIGN KEY (repo_id, run_id) REFERENCES public.runs(repo_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repo_states(repo_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.flakes
    ADD CONSTRAINT flakes_repo_id_run_id_fkey FOREIGN KEY (repo_id, run_id) REFERENCES public.runs(repo_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY public.pulls
    ADD CONSTRAINT pulls_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repo_states(repo_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.rollups
    ADD CONSTRAINT rollups_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repo_states(repo_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repo_states(repo_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.stale_days
    ADD CONSTRAINT stale_days_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repo_states(repo_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tag_sets
    ADD CONSTRAINT tag_sets_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repo_states(repo_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE graphile_worker._private_job_queues ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_jobs ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_known_crontabs ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_tasks ENABLE ROW LEVEL SECURITY;
