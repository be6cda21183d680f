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
CREATE TABLE public.configurations (
    repo_id bigint NOT NULL,
    id bigint NOT NULL,
    body jsonb NOT NULL
);
CREATE TABLE public.deliveries (
    id bigint NOT NULL,
    guid text NOT NULL,
    github_repo_id bigint NOT NULL,
    label text NOT NULL,
    event bytea NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    outcome text
);
ALTER TABLE public.deliveries ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.digests (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE ONLY public.digests ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE public.findings (
    repo_id bigint NOT NULL,
    kind text NOT NULL,
    history_version bigint NOT NULL,
    body text NOT NULL,
    made_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.flakes (
    repo_id bigint NOT NULL,
    run_id bigint NOT NULL,
    number integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    configuration bigint NOT NULL,
    symptom jsonb NOT NULL,
    tests text[] NOT NULL,
    wasted_s double precision NOT NULL
);
CREATE TABLE public.github_budgets (
    account bigint NOT NULL,
    next_write_at timestamp with time zone DEFAULT now() NOT NULL,
    hour_started_at timestamp with time zone DEFAULT now() NOT NULL,
    writes_this_hour integer DEFAULT 0 NOT NULL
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
    details jsonb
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
    trouble_at timestamp with time zone
);
CREATE TABLE public.repos (
    id bigint NOT NULL,
    name text NOT NULL,
    github_id bigint,
    from_event boolean DEFAULT false NOT NULL,
    sends_events boolean DEFAULT false NOT NULL,
    github_public boolean DEFAULT false NOT NULL,
    admin_public boolean,
    public boolean GENERATED ALWAYS AS (COALESCE(admin_public, (from_event AND github_public))) STORED NOT NULL,
    github_default_branch text,
    admin_default_branch text,
    default_branch text GENERATED ALWAYS AS (COALESCE(admin_default_branch, github_default_branch, 'main'::text)) STORED NOT NULL,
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
    history_version bigint DEFAULT 0 NOT NULL,
    pruned_before date,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.repos ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.repos_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.rollups (
    repo_id bigint NOT NULL,
    default_branch_only boolean NOT NULL,
    days integer NOT NULL,
    start date NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE ONLY public.rollups ALTER COLUMN body SET STORAGE EXTERNAL;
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
    examined text[] DEFAULT '{}'::text[] NOT NULL,
    check_id bigint,
    check_attempt integer,
    check_hash bigint
)
WITH (fillfactor='80');
ALTER TABLE public.runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.sessions (
    hash bytea NOT NULL,
    token_hash bytea,
    sealed_github_token bytea,
    github_repo_ids bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    checked_at timestamp with time zone,
    is_link boolean DEFAULT false NOT NULL,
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
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    hash bytea NOT NULL,
    repo_id bigint,
    role text NOT NULL,
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone,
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
COPY graphile_worker._private_job_queues (id, queue_name, locked_at, locked_by) FROM stdin;
1	digest all 1	\N	\N
2	roll up 1	\N	\N
3	publish 1 #7	\N	\N
4	apply deliveries 1	\N	\N
\.
COPY graphile_worker._private_job_retirements (id) FROM stdin;
\.
COPY graphile_worker._private_jobs (id, job_queue_id, task_id, payload, priority, run_at, attempts, max_attempts, last_error, created_at, updated_at, key, locked_at, locked_by, revision, flags) FROM stdin;
1	1	1	{"repo": 1, "task": "digest_all"}	1	2026-12-25 16:40:26.370811+00	0	40	\N	2026-12-25 16:40:26.370811+00	2026-12-25 16:40:26.370811+00	digest all 1	\N	\N	0	\N
2	\N	1	{"run": {"run": 1, "repo": 1}, "task": "digest"}	0	2026-12-25 16:40:26.84198+00	0	40	\N	2026-12-25 16:40:26.44098+00	2026-12-25 16:40:26.44098+00	digest 1	\N	\N	0	\N
3	\N	1	{"run": {"run": 2, "repo": 1}, "task": "digest"}	0	2026-12-25 16:40:26.856684+00	0	40	\N	2026-12-25 16:40:26.456684+00	2026-12-25 16:40:26.456684+00	digest 2	\N	\N	0	\N
4	2	1	{"repo": 1, "task": "roll_up"}	1	2026-12-25 16:40:36.552176+00	0	40	\N	2026-12-25 16:40:26.552176+00	2026-12-25 16:40:26.552176+00	roll up 1	\N	\N	0	\N
5	3	1	{"pr": 7, "repo": 1, "task": "publish"}	0	2026-12-25 16:40:26.552176+00	0	40	\N	2026-12-25 16:40:26.552176+00	2026-12-25 16:40:26.552176+00	publish 1 #7	\N	\N	0	\N
6	4	1	{"task": "apply_deliveries", "github_repo_id": 1}	0	2026-12-25 16:40:26.845681+00	0	40	\N	2026-12-25 16:40:26.645681+00	2026-12-25 16:40:26.645681+00	apply deliveries 1	\N	\N	0	\N
\.
COPY graphile_worker._private_known_crontabs (identifier, known_since, last_execution) FROM stdin;
\.
COPY graphile_worker._private_tasks (id, identifier) FROM stdin;
1	matrixlens
\.
COPY graphile_worker._private_workers (id, last_heartbeat_at, started_at, metadata) FROM stdin;
\.
COPY graphile_worker.migrations (id, ts, breaking) FROM stdin;
1	2026-12-25 16:40:26.040681+00	t
2	2026-12-25 16:40:26.076913+00	f
3	2026-12-25 16:40:26.091621+00	t
4	2026-12-25 16:40:26.102472+00	f
5	2026-12-25 16:40:26.108102+00	f
6	2026-12-25 16:40:26.114803+00	f
7	2026-12-25 16:40:26.119929+00	f
8	2026-12-25 16:40:26.123809+00	f
9	2026-12-25 16:40:26.129067+00	f
10	2026-12-25 16:40:26.131707+00	f
11	2026-12-25 16:40:26.133293+00	t
12	2026-12-25 16:40:26.191729+00	f
13	2026-12-25 16:40:26.194866+00	t
14	2026-12-25 16:40:26.199488+00	t
15	2026-12-25 16:40:26.203856+00	f
16	2026-12-25 16:40:26.207156+00	t
17	2026-12-25 16:40:26.220121+00	f
18	2026-12-25 16:40:26.224132+00	f
19	2026-12-25 16:40:26.230102+00	f
20	2026-12-25 16:40:26.233714+00	f
21	2026-12-25 16:40:26.245127+00	f
22	2026-12-25 16:40:26.253934+00	f
\.
COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	initial	2026-12-25 16:40:25.94382+00	t	\\xb176ce6cf11179ba45eb0d99e68aac0248afb0372e7b79cb711eede5903518b6974e7da915ed87a3c8a2df2d51967051	72427491
\.
COPY public.configurations (repo_id, id, body) FROM stdin;
1	-5038070072054543346	{"tags": {"os": "windows"}, "workflow": "ci"}
1	1285706430966932238	{"tags": {"os": "linux"}, "workflow": "ci"}
\.
COPY public.deliveries (id, guid, github_repo_id, label, event, received_at, outcome) FROM stdin;
1	3498354f1ffd234b8f6a64491b3fef30e6c34422e6a463f7e0f55f9ef5744967	1	workflow_job  acme/hooked run 3	\\x7b226b696e64223a22776f726b666c6f775f6a6f62222c22616374696f6e223a6e756c6c2c227265706f7369746f7279223a7b226964223a312c2266756c6c5f6e616d65223a2261636d652f686f6f6b6564222c2270726976617465223a6e756c6c2c2264656661756c745f6272616e6368223a6e756c6c7d2c22696e7374616c6c6174696f6e223a6e756c6c2c22776f726b666c6f775f6a6f62223a7b226964223a322c2272756e5f6964223a332c2272756e5f617474656d7074223a6e756c6c2c226e616d65223a2277616974696e67222c22776f726b666c6f775f6e616d65223a6e756c6c2c22686561645f736861223a6e756c6c2c22686561645f6272616e6368223a6e756c6c2c2268746d6c5f75726c223a6e756c6c2c22737461747573223a6e756c6c2c22636f6e636c7573696f6e223a6e756c6c2c22637265617465645f6174223a6e756c6c2c22737461727465645f6174223a6e756c6c2c22636f6d706c657465645f6174223a6e756c6c2c226c6162656c73223a5b5d2c2272756e6e65725f6964223a6e756c6c2c2272756e6e65725f6e616d65223a6e756c6c2c227374657073223a5b5d7d2c22776f726b666c6f775f72756e223a6e756c6c2c2270756c6c5f72657175657374223a6e756c6c2c226973737565223a6e756c6c2c22636f6d6d656e74223a6e756c6c2c227265706f7369746f72696573223a6e756c6c2c227265706f7369746f726965735f72656d6f766564223a6e756c6c7d	2026-12-25 16:40:26.645681+00	\N
\.
COPY public.digests (repo_id, run_id, body) FROM stdin;
1	2	\\x010e8ca959f62d15ba3914f79d00030000000000000001056275696c6401dfafbde9bfc5d8d730000000000000000000000000
1	1	\\x020e8ca959f62d15ba3914f79d00030000000000000001056275696c6401dfafbde9bfc5d8d730000000000000000000000e2338df2fbfd711a306fbef0002000100010000f042010000f041010000f0420301000104746573740001dfed88c29fa7e5919601000000b4420108526163652e54776f00000105736d616c6c01054275696c64000000000000594001
\.
COPY public.findings (repo_id, kind, history_version, body, made_at) FROM stdin;
1	flaky 0.1.0	2	[{"workflow":"ci","tags":{"os":"linux"},"name":null,"test":"Race.Two","flakes":1,"runs":1,"wasted_s":90.0,"last_run":"1","last_seen":"2026-01-05T10:00:00Z"}]	2026-12-25 16:40:26.615321+00
\.
COPY public.flakes (repo_id, run_id, number, created_at, configuration, symptom, tests, wasted_s) FROM stdin;
1	1	1	2026-01-05 10:00:00+00	1285706430966932238	{"error": null, "tests": [-5409327403042413424], "infrastructure": false}	{Race.Two}	90
\.
COPY public.github_budgets (account, next_write_at, hour_started_at, writes_this_hour) FROM stdin;
\.
COPY public.installation (one, started_at) FROM stdin;
t	2026-12-25 16:40:26.264792+00
\.
COPY public.jobs (repo_id, run_id, tags_id, queued_at, started_at, completed_at, duration_s, cache_hits, cache_misses, key_hash, id_hash, number, attempt, origin, status, allow_failure, name, key, external_id, url, runner_name, details) FROM stdin;
1	1	3890381895906289732	\N	\N	\N	90	\N	\N	-268761437	\N	0	1	0	3	\N	test	\N	\N	\N	\N	{"tests": {"flaky": 0, "failed": 1, "passed": 0, "skipped": 0, "failures": [{"name": "Race.Two", "message": "too late"}]}}
1	1	6144314975381120636	2026-01-05 10:00:00+00	2026-01-05 10:00:30+00	2026-01-05 10:02:30+00	\N	3	1	-268761437	\N	1	2	0	2	\N	test	\N	\N	\N	\N	{"steps": [{"name": "Build", "duration_s": 100.0}], "targets": [{"name": "a.o", "duration_s": 12.5}]}
1	1	8991195249697143978	\N	\N	\N	\N	\N	\N	-1644751815	\N	2	2	0	3	\N	build	\N	\N	\N	\N	{"error": {"line": "a.c(1): error C2065: 'x': undeclared identifier"}}
1	2	8991195249697143978	\N	\N	\N	\N	\N	\N	-1644751815	\N	0	1	0	3	\N	build	\N	\N	\N	\N	{"error": {"line": "a.c(9): error C2065: 'x': undeclared identifier"}}
\.
COPY public.pulls (repo_id, number, head_repo_id, head_branch, base_branch, heads, comment_id, comment_sha, comment_hash, finished_hash, written_at, trouble, trouble_at) FROM stdin;
\.
COPY public.repos (id, name, github_id, from_event, sends_events, github_public, admin_public, github_default_branch, admin_default_branch, use_github, installation_id, uninstalled, put_config, github_config, github_config_error, github_checked_at, github_paused_until, check_run_trouble, caught_up_to, history_version, pruned_before, created_at) FROM stdin;
1	acme/widgets	\N	f	f	f	\N	\N	\N	t	\N	f	[rename.os]\nwin = "windows"	\N	\N	\N	\N	\N	2026-12-25 16:40:26.34371+00	2	\N	2026-12-25 16:40:26.34371+00
\.
COPY public.rollups (repo_id, default_branch_only, days, start, body) FROM stdin;
1	f	1	2026-01-06	\\x00010e8ca959f62d15ba00000100000000000000000000000000000000000000000000
1	t	1	2026-01-06	\\x0000000000
1	f	1	2026-01-05	\\x0105736d616c6c020e8ca959f62d15ba000001000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e4001010000f0420101010000f04201054275696c64000000000000594001
1	f	7	2026-01-05	\\x0105736d616c6c020e8ca959f62d15ba000002000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e4001010000f0420101010000f04201054275696c64000000000000594001
1	t	1	2026-01-05	\\x0105736d616c6c020e8ca959f62d15ba000001000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e4001010000f0420101010000f04201054275696c64000000000000594001
1	t	7	2026-01-05	\\x0105736d616c6c020e8ca959f62d15ba000001000000000000000000000000000000000000000e2338df2fbfd711010001000000000000406a4003010000000000003e4001010000f0420101010000f04201054275696c64000000000000594001
\.
COPY public.runs (repo_id, id, external_id, info, changed_files, origin, attempt, finished, is_baseline, is_fork, workflow, event, sha, branch, pr, created_at, earliest_job_at, received_at, changed_at, next_job, job_bytes, wants_comment, version, changed_version, digested_version, stale, digested_day, ignored, totals, wall_s, details_pruned, synced_attempt, synced_at, examined, check_id, check_attempt, check_hash) FROM stdin;
1	2	2	{"id": "2", "pr": 7, "sha": "bbb", "repo": "acme/widgets", "finished": true, "workflow": "ci", "created_at": "2026-01-06T10:00:00Z"}	{a.c}	0	1	t	f	f	ci	\N	bbb	\N	7	2026-01-06 10:00:00+00	\N	2026-12-25 16:40:26.456684+00	2026-12-25 16:40:26.456684+00	1	81	t	1	1	1	f	2026-01-06	f	{"jobs": 1, "avg_s": null, "max_s": null, "failed": 1, "passed": 0, "pending": 0, "skipped": 0, "total_s": null, "cancelled": 0, "cache_hits": 0, "cache_misses": 0, "allowed_failures": 0}	\N	f	0	\N	{}	\N	\N	\N
1	1	1	{"id": "1", "sha": "aaa", "repo": "acme/widgets", "branch": "main", "attempt": 2, "finished": true, "workflow": "ci"}	\N	0	2	t	t	f	ci	\N	aaa	main	\N	2026-01-05 10:00:00+00	2026-01-05 10:00:00+00	2026-12-25 16:40:26.44098+00	2026-12-25 16:40:26.44098+00	3	234	t	1	1	1	f	2026-01-05	f	{"jobs": 2, "avg_s": 120.0, "max_s": 120.0, "failed": 1, "passed": 1, "pending": 0, "skipped": 0, "total_s": 120.0, "cancelled": 0, "cache_hits": 3, "cache_misses": 1, "allowed_failures": 0}	120	f	0	\N	{}	\N	\N	\N
\.
COPY public.sessions (hash, token_hash, sealed_github_token, github_repo_ids, checked_at, is_link, expires_at) FROM stdin;
\\x691243aed080210b31bd61ab8b9f3fe820110fe34c34e9d3292784f73177cdcd	\\xb6ca0868bca6a2926b70aa1a71592038d9030fe26d4214edcfbd6cf41f2f4654	\N	{}	\N	t	2026-12-26 16:40:26.264792+00
\.
COPY public.stale_days (repo_id, day) FROM stdin;
\.
COPY public.tag_sets (repo_id, id, tags) FROM stdin;
1	3890381895906289732	{"os":"linux"}
1	6144314975381120636	{"os":"linux","runner":"small"}
1	8991195249697143978	{"os":"win"}
\.
COPY public.tokens (id, hash, repo_id, role, name, created_at, revoked_at) FROM stdin;
1	\\xf773bfa915a3c566d01a4ff1a08929c59a075a02932d1034372c922d2c397f89	1	write	ci	2026-12-25 16:40:26.349246+00	\N
\.
SELECT pg_catalog.setval('graphile_worker.job_queues_id_seq', 4, true);
SELECT pg_catalog.setval('graphile_worker.jobs_id_seq1', 6, true);
SELECT pg_catalog.setval('graphile_worker.tasks_id_seq', 1, true);
SELECT pg_catalog.setval('public.deliveries_id_seq', 1, true);
SELECT pg_catalog.setval('public.repos_id_seq', 1, true);
SELECT pg_catalog.setval('public.runs_id_seq', 2, true);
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
ALTER TABLE ONLY public.configurations
    ADD CONSTRAINT configurations_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_guid_key UNIQUE (guid);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_pkey PRIMARY KEY (repo_id, run_id);
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (repo_id, kind);
ALTER TABLE ONLY public.flakes
    ADD CONSTRAINT flakes_pkey PRIMARY KEY (repo_id, run_id, number);
ALTER TABLE ONLY public.github_budgets
    ADD CONSTRAINT github_budgets_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (one);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (repo_id, run_id, key_hash, number);
ALTER TABLE ONLY public.pulls
    ADD CONSTRAINT pulls_pkey PRIMARY KEY (repo_id, number);
ALTER TABLE ONLY public.repos
    ADD CONSTRAINT repos_github_id_key UNIQUE (github_id);
ALTER TABLE ONLY public.repos
    ADD CONSTRAINT repos_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rollups
    ADD CONSTRAINT rollups_pkey PRIMARY KEY (repo_id, default_branch_only, days, start);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_repo_id_external_id_key UNIQUE (repo_id, external_id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.stale_days
    ADD CONSTRAINT stale_days_pkey PRIMARY KEY (repo_id, day);
ALTER TABLE ONLY public.tag_sets
    ADD CONSTRAINT tag_sets_pkey PRIMARY KEY (repo_id, id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
CREATE INDEX _private_workers_last_heartbeat_at_idx ON graphile_worker._private_workers USING btree (last_heartbeat_at);
CREATE INDEX jobs_main_index ON graphile_worker._private_jobs USING btree (priority, run_at) INCLUDE (id, task_id, job_queue_id) WHERE (is_available = true);
CREATE INDEX jobs_no_queue_index ON graphile_worker._private_jobs USING btree (priority, run_at) INCLUDE (id, task_id) WHERE ((is_available = true) AND (job_queue_id IS NULL));
CREATE INDEX deliveries_set_aside ON public.deliveries USING btree (id) WHERE (outcome ~~ 'set aside: %'::text);
CREATE INDEX deliveries_waiting ON public.deliveries USING btree (github_repo_id, id) WHERE (outcome IS NULL);
CREATE INDEX flakes_by_time ON public.flakes USING btree (repo_id, created_at);
CREATE INDEX jobs_by_id ON public.jobs USING btree (repo_id, run_id, id_hash) WHERE (id_hash IS NOT NULL);
CREATE INDEX pulls_by_head ON public.pulls USING btree (repo_id, head_repo_id, head_branch);
CREATE INDEX pulls_in_trouble ON public.pulls USING btree (trouble_at) WHERE (trouble IS NOT NULL);
CREATE UNIQUE INDEX repos_by_name ON public.repos USING btree (lower(name));
CREATE INDEX runs_by_branch ON public.runs USING btree (repo_id, branch, created_at, id);
CREATE INDEX runs_by_pr ON public.runs USING btree (repo_id, pr, created_at, id) WHERE (pr IS NOT NULL);
CREATE INDEX runs_by_sha ON public.runs USING btree (repo_id, sha, id) WHERE (sha IS NOT NULL);
CREATE INDEX runs_by_time ON public.runs USING btree (repo_id, created_at, id);
CREATE INDEX runs_by_workflow ON public.runs USING btree (repo_id, workflow, created_at, id);
CREATE INDEX runs_stale ON public.runs USING btree (repo_id, created_at) WHERE stale;
CREATE INDEX runs_unsynced ON public.runs USING btree (repo_id) WHERE ((origin <> 0) AND ((NOT finished) OR (synced_attempt < attempt)));
ALTER TABLE ONLY graphile_worker._private_job_retirements
    ADD CONSTRAINT _private_job_retirements_id_fkey FOREIGN KEY (id) REFERENCES graphile_worker._private_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.configurations
    ADD CONSTRAINT configurations_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_repo_id_run_id_fkey FOREIGN KEY (repo_id, run_id) REFERENCES public.runs(repo_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.flakes
    ADD CONSTRAINT flakes_repo_id_run_id_fkey FOREIGN KEY (repo_id, run_id) REFERENCES public.runs(repo_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY public.pulls
    ADD CONSTRAINT pulls_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.rollups
    ADD CONSTRAINT rollups_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.stale_days
    ADD CONSTRAINT stale_days_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tag_sets
    ADD CONSTRAINT tag_sets_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE graphile_worker._private_job_queues ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_jobs ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_known_crontabs ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_tasks ENABLE ROW LEVEL SECURITY;
