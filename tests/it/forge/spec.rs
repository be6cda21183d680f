//! Our requests and the fake's replies against GitHub's OpenAPI spec in `../shared`. `.ci/run` runs
//! this.

use crate::{
    client::published::read,
    support::{fake_github::Exchange, scenario::Run, *},
};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    /// The fake leaves out fields that we don't read, so none is required.
    Reply,
}

/// Turns OpenAPI 3.0's schemas into JSON Schema in which an unknown field is an error.
fn tighten(part: &mut Value, direction: Direction) {
    match part {
        Value::Array(items) => items.iter_mut().for_each(|item| tighten(item, direction)),
        Value::Object(fields) => {
            fields
                .values_mut()
                .for_each(|inner| tighten(inner, direction));
            if fields.get("properties").is_some_and(Value::is_object)
                && fields.get("type") == Some(&json!("object"))
            {
                fields.insert("additionalProperties".into(), json!(false));
                // Beside the fields, a choice only says which of them go together.
                fields.remove("oneOf");
                fields.remove("anyOf");
            }
            // The parts of a whole would refuse each other's fields. We use only the named one's.
            if let Some(Value::Array(parts)) = fields.get_mut("allOf")
                && parts.iter().any(|part| part.get("$ref").is_some())
            {
                parts.retain(|part| part.get("$ref").is_some());
            }
            // Without their required fields, several choices may fit.
            if let Some(choices) = fields.remove("oneOf") {
                fields.insert("anyOf".into(), choices);
            }
            if direction == Direction::Reply && fields.get("required").is_some_and(Value::is_array)
            {
                fields.remove("required");
            }
            if fields.remove("nullable") == Some(json!(true)) {
                *part = json!({"anyOf": [part.take(), {"type": "null"}]});
            }
        }
        _ => {}
    }
}

struct Spec(Value);

impl Spec {
    fn read(direction: Direction) -> Self {
        let mut spec =
            serde_json::from_str(&read("../shared/github/openapi-trimmed.json")).unwrap();
        tighten(&mut spec, direction);
        Self(spec)
    }

    fn resolved<'a>(&'a self, part: &'a Value) -> &'a Value {
        match part["$ref"].as_str() {
            Some(address) => self.resolved(self.0.pointer(&address[1..]).unwrap()),
            None => part,
        }
    }

    /// The spec's path that a request's path is a case of.
    fn pattern_of(&self, path: &str) -> &str {
        let path = path
            .replace(".github/", ".github%2F")
            .replace("docs/", "docs%2F");
        let fits = |pattern: &&String| {
            pattern.split('/').count() == path.split('/').count()
                && pattern
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(a, b)| a == b || a.starts_with('{'))
        };
        self.0["paths"]
            .as_object()
            .unwrap()
            .keys()
            .find(fits)
            .expect(&path)
    }

    fn operation(&self, exchange: &Exchange) -> &Value {
        let methods = &self.0["paths"][self.pattern_of(&exchange.path)];
        methods
            .get(exchange.method.as_str().to_lowercase())
            .expect(&exchange.path)
    }

    fn violation(&self, schema: &Value, value: &Value) -> Option<String> {
        assert!(schema.is_object(), "there is no schema for {value}");
        let whole = json!({"allOf": [schema], "components": self.0["components"]});
        let validator = jsonschema::draft7::options()
            .should_validate_formats(false)
            .build(&whole)
            .unwrap();
        validator
            .validate(value)
            .err()
            .map(|error| error.to_string())
    }

    fn body_violation(&self, documented: &Value, body: &Value) -> Option<String> {
        self.violation(
            &self.resolved(documented)["content"]["application/json"]["schema"],
            body,
        )
    }
}

/// Main breaks, someone asks for a re-run, and it is repaired.
async fn act(app: &TestApp) {
    app.github.world().config = Some("[alerts]\nissues = true\n[check]\nblocking = true".into());
    app.github.world().writers = vec!["ada"];
    app.github
        .fail("POST /repos/acme/widgets/issues?", 1, 502, "Bad gateway");
    for (sha, outcome) in [("c1", "success"), ("c2", "failure"), ("c3", "success")] {
        app.github.commit(sha, "A change", "ada", "a.c");
        Run::on_branch("ci", "main", sha)
            .job("a", outcome)
            .finished()
            .send(app)
            .await;
        app.quiet().await;
        app.sql("update notices set writing_until = now()").await;
        app.hurry().await;
    }
    let run = Run::of("ci", &app.github.push(8, "ccc"))
        .job("a", "failure")
        .job("b", "in_progress")
        .play(app)
        .await;
    run.finished().play(app).await;
    crate::forge::reruns::comment(app, 8, "ada", "/matrixlens rerun").await;
}

/// Plays everything that makes us call GitHub.
async fn exchanges(mode: Mode) -> Vec<Exchange> {
    let app = TestApp::start(mode).await;
    app.github.world().config = Some("[comment]\nmode = 'recreate'".into());
    app.github.world().files = vec!["a.c".into()];
    app.github.world().artifacts = vec![("matrixlens-a".into(), b"{}".to_vec())];
    app.github.push(7, "aaa");
    app.admin(&["backfill", REPO, "--days", "1"]);
    let run = Run::of("ci", &app.github.push_from_fork(7, "aaa"))
        .job("a", "failure")
        .job("b", "cancelled")
        .finished();
    app.github
        .world()
        .logs
        .insert(run.job_id(0), "a.c:1:1: error: x".into());
    app.github
        .world()
        .notes
        .insert(run.job_id(1), "The operation was canceled.");
    let run = run.play(&app).await;
    app.upload(json!({"id": run.id, "jobs": [{"name": "a", "cache": {"hits": 1}}]}))
        .await;
    app.settle().await;
    Run::of("ci", &app.github.push(7, "bbb"))
        .job("a", "success")
        .finished()
        .play(&app)
        .await;
    app.admin(&["backfill", REPO, "--days", "1"]);
    act(&app).await;
    std::mem::take(&mut app.github.world().exchanges)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn our_requests_and_the_fake_s_replies_follow_github_s_spec() {
    let requests = Spec::read(Direction::Request);
    let replies = Spec::read(Direction::Reply);
    let mut operations = std::collections::BTreeSet::new();
    for exchange in [exchanges(Mode::App).await, exchanges(Mode::Token).await].concat() {
        let Exchange {
            method,
            path,
            query,
            body,
            status,
            reply,
        } = &exchange;
        operations.insert(format!("{method} {}", requests.pattern_of(path)));
        let operation = requests.operation(&exchange);
        for (name, value) in query {
            let mut known = operation["parameters"]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| requests.resolved(one));
            let schema = &known.find(|one| one["name"] == **name).expect(name)["schema"];
            let value = value.parse::<i64>().map_or(json!(value), Value::from);
            assert_eq!(requests.violation(schema, &value), None, "{path}");
        }
        if !body.is_null() {
            let violation = |body| requests.body_violation(&operation["requestBody"], body);
            assert_eq!(violation(body), None, "{method} {path}");
            assert_ne!(
                violation(&json!({"misspelled": 1})),
                None,
                "{method} {path}"
            );
        }
        if [200, 201].contains(status) {
            let documented = &replies.operation(&exchange)["responses"][status.to_string()];
            assert_eq!(
                replies.body_violation(documented, reply),
                None,
                "{method} {path}"
            );
        }
    }
    assert!(operations.len() >= 31, "{operations:#?}");
}
