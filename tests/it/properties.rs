//! What must hold for any input. The seed is fixed, so a failure repeats.

use matrixlens_app::{Delivery, artifact_files};
use matrixlens_core::{
    forge::github::listing,
    formats::{cache, log, ninja, test_report},
    model::{Config, Document, JobSet, Parsed, Style, Tests, text::decode},
    render,
    report::{History, Matrix, Report},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use pulldown_cmark::{Event as Markdown, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

fn report(document: Document, config: &Config) -> Report {
    Report::build(&Matrix::new(document, config), config, &History::default())
}

/// Merges the parts one at a time, as the server does.
fn merged(parts: &[Value]) -> Value {
    let (mut run, mut jobs) = (None::<matrixlens_core::model::Run>, JobSet::default());
    for part in parts {
        let part = Document::parse(part.to_string().as_bytes())
            .unwrap()
            .document;
        run.get_or_insert(part.run.clone()).merge(part.run);
        jobs.merge_all(part.jobs).unwrap();
    }
    let jobs = jobs.into_jobs();
    json!(report(
        Document {
            run: run.unwrap().with_defaults(None),
            jobs
        },
        &Config::default()
    ))
}

/// The parts of a run that never contradict each other.
fn parts() -> impl Strategy<Value = Vec<Value>> {
    let job = (
        0..3usize,
        1..3,
        select(vec!["passed", "failed", "cancelled"]),
        0..4,
        1..900u32,
    );
    prop::collection::vec(job, 1..12).prop_map(|jobs| {
        let mut parts = vec![
            json!({"finished": true, "sha": "abc"}),
            json!({"attempt": 2, "title": "t"}),
        ];
        for (n, (twin, attempt, status, identity, seconds)) in jobs.into_iter().enumerate() {
            for attempt in 1..=attempt {
                let id = format!("{n}.{attempt}");
                // Twins share a name and always give their id. Others give it always, sometimes or
                // never.
                let name = if identity == 0 {
                    format!("twin {twin}")
                } else {
                    format!("job {n}")
                };
                let pieces = [
                    json!({"status": "queued", "tags": {"os": twin}}),
                    json!({"status": "running", "duration_s": 1, "tags": {"project": n % 2}}),
                    json!({"status": status, "duration_s": seconds}),
                    json!({"cache": {"hits": n, "misses": 1}}),
                ];
                for (place, mut piece) in pieces.into_iter().enumerate() {
                    (piece["name"], piece["id"]) = (
                        json!(name),
                        json!((identity < 2 || (identity == 2 && place % 2 == 0)).then_some(&id)),
                    );
                    parts.push(json!({"attempt": attempt, "jobs": [piece]}));
                }
            }
        }
        parts
            .iter_mut()
            .for_each(|part| (part["repo"], part["id"]) = (json!("a/b"), json!(1)));
        parts
    })
}

fn hostile() -> impl Strategy<Value = String> {
    let pieces = vec![
        "@victim",
        " #1 ",
        "GH-1",
        "`",
        "```",
        "\n",
        "\r",
        "|",
        "\\",
        "</details>",
        "<img src=x>",
        "](http://evil)",
        "*",
        "é",
        "<!--",
        " ",
        "~~~",
        "www.evil",
    ];
    prop::collection::vec(select(pieces), 1..8).prop_map(|pieces| format!("x{}", pieces.concat()))
}

const SAMPLES: [&str; 8] = [
    r#"{"repo": "a/b", "id": 1, "jobs": [{"name": "b (gcc-1, sm_90) / c [d]", "status": "failed", "started_at": "2026-01-01T00:00:00Z", "completed_at": "2026-01-01T00:09:00Z", "cache": {"hits": 1}, "error": {"line": "a.c:1: error: é"}}, {"name": "e", "status": "failed", "tags": {"v": [1.0, {"w": "gfx1100"}]}}]}"#,
    r#"{"total_count": 1, "action": "x", "jobs": [{"id": 1, "run_id": 2, "status": "completed"}], "workflow_job": {"id": 1, "run_id": 2}, "repository": {"id": 1, "full_name": "a/b"}}"#,
    "[[tags]]\nmatch = '(?<a>\\w)'\nset = { b = '${a}' }\n[[projects]]\nid = 'p'\npaths = \
     ['a/**']\ndepends_on = ['p']\n[jobs]\nignore = ['a.*']",
    "<testsuite name='pytest'><testcase name='a/é'><failure \
     message='&amp;'>x&lt;<![CDATA[y]]></failure></testcase></testsuite>",
    "Cache hits 3\nCache misses 1\nLocal storage:\n Hits: 1 / 2",
    r#"{"stats": {"cache_hits": {"counts": {"C": 1}}, "cache_misses": {"counts": {}}}}"#,
    "# ninja log v5\n1\t20\t3\té.o\tff\n",
    "2026-01-01T00:00:00.1Z ##[group]Run x\n##[endgroup]\n\x1b[1mé.c:1:1: error: y:\n##[error]z",
];

fn mangled() -> impl Strategy<Value = Vec<u8>> {
    let splices = vec![
        "",
        "\0",
        "é",
        "99999999999999999999",
        "-",
        "\"",
        "[",
        "\n",
        "\u{feff}",
        "1e999",
        "\\ud800",
        "(",
        "\t",
    ];
    let edit = (any::<prop::sample::Index>(), 0..4usize, select(splices));
    let samples = SAMPLES
        .map(|sample| sample.as_bytes().to_vec())
        .into_iter()
        .chain([crate::client::in_job::zipped(SAMPLES[0].as_bytes())]);
    let edited = (
        select(samples.collect::<Vec<_>>()),
        prop::collection::vec(edit, 0..4),
    )
        .prop_map(|(mut bytes, edits)| {
            for (at, cut, splice) in edits {
                let at = at.index(bytes.len());
                bytes.splice(at..bytes.len().min(at + cut), splice.bytes());
            }
            bytes
        });
    prop_oneof![9 => edited, 1 => prop::collection::vec(any::<u8>(), 0..200)]
}

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(2591),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(cases(150))]

    #[test]
    fn any_order_and_repetition_of_parts_gives_the_same_report(
        (ordered, shuffled) in parts().prop_flat_map(|parts| {
            let repeated: Vec<Value> = parts.iter().chain(parts.iter().step_by(3)).cloned().collect();
            (Just(parts), Just(repeated).prop_shuffle())
        })
    ) {
        prop_assert_eq!(merged(&ordered), merged(&shuffled));
    }

    #[test]
    fn users_text_stays_inert_at_any_size(text in hostile(), bytes in 1500..9000usize, style in select(vec![Style::Full, Style::Brief, Style::Counts])) {
        let job = |n: usize| json!({
            "name": format!("{text}{n}"), "status": if n < 3 { "failed" } else { "passed" },
            "url": format!("https://ci.example/{text}"),
            "tags": {"project": format!("{text}{}", n / 3), text.trim(): n, "runner": text},
            "error": {"line": text, "excerpt": text},
            "duration_s": if n == 0 { 9000 } else { 1 },
            "steps": [{"name": text, "duration_s": 8000}],
        });
        let document = json!({
            "repo": "a/b", "id": 1, "finished": true, "changed_files": [],
            "jobs": (0..9).map(job).collect::<Vec<_>>(),
        });
        let config = Config::parse(&format!("[[projects]]\nid = {}", json!(text))).unwrap();
        let markdown = render::markdown(&report(Document::parse(document.to_string().as_bytes()).unwrap().document, &config), style, None, bytes);
        prop_assert!(markdown.len() <= bytes);

        let (mut live, mut in_fence) = (String::new(), false);
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
            match event {
                Markdown::Start(Tag::CodeBlock(_)) | Markdown::End(TagEnd::CodeBlock) => in_fence = !in_fence,
                Markdown::Start(Tag::Link { dest_url, .. }) => prop_assert!(dest_url.starts_with("https://ci.example/")),
                Markdown::Text(text) | Markdown::Html(text) | Markdown::InlineHtml(text) if !in_fence => live += &text,
                _ => {}
            }
        }
        let live = regex::Regex::new("<code>[^<]*</code>").unwrap().replace_all(&live, "").into_owned();
        prop_assert!(["@victim", "#1", "GH-1", "<img", "evil", "<!--"].iter().all(|bad| !live.contains(bad)), "{}", markdown);
        prop_assert_eq!(live.matches("<details>").count(), live.matches("</details>").count());
    }
}

proptest! {
    #![proptest_config(cases(3000))]

    #[test]
    fn every_reader_survives_mangled_bytes_and_what_it_accepts_can_be_used(bytes in mangled()) {
        let text = decode(&bytes);
        let config = Config::parse(&text).unwrap_or_default();
        let mut tests = Tests::default();
        let mut job = json!({
            "name": "a", "status": "failed", "cache": cache::read(&text).ok(),
            "targets": ninja::read(&text).ok(),
        });
        (job["tests"], job["errors"]) = (json!(test_report::read(&bytes, &mut tests).ok().map(|()| &tests)), json!(log::read(&bytes[..], &[]).unwrap().errors));
        let own = Document::parse(json!({
            "repo": "a/b", "id": 1, "jobs": [job],
        }).to_string().as_bytes());
        prop_assert!(own.is_ok(), "{:?}", own);
        let _ = (Delivery::parse("workflow_job", &bytes), artifact_files::jobs(&bytes, &"1".into()));
        for Parsed { document, .. } in [own.ok(), Document::parse(&bytes).ok(), listing::read(&bytes).and_then(Result::ok)].into_iter().flatten() {
            prop_assert!(render::markdown(&report(document, &config), Style::Full, None, 65_000).starts_with("### "));
        }
    }
}
