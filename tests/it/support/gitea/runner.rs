//! A runner for Gitea Actions that runs a job's `run:` steps in a clone. Gitea's own runner is in
//! none of the registries that CI installs from.

use super::{BOSS, Gitea};
use crate::support::forges::checkout::{Checkout, StepResult};
use base64::prelude::*;
use chrono::Utc;
use serde_json::{Value, json};

pub struct Runner {
    uuid: String,
    token: String,
    clone: Checkout,
}

impl Runner {
    pub async fn register(gitea: &Gitea) -> Self {
        let token = gitea
            .call_as(
                BOSS,
                "POST /admin/actions/runners/registration-token",
                Value::Null,
            )
            .await;
        let mut runner = Self {
            uuid: String::new(),
            token: String::new(),
            clone: Checkout::new(),
        };
        let request = json!({"name": "builder-1", "version": "1", "labels": ["linux", "ubuntu-latest"], "token": token["token"]});
        let registered = runner.call(gitea, "Register", request).await;
        [runner.uuid, runner.token] =
            ["uuid", "token"].map(|field| text(&registered["runner"][field]));
        runner
    }

    async fn call(&self, gitea: &Gitea, method: &str, body: Value) -> Value {
        let request = gitea.http.post(format!(
            "{}/api/actions/runner.v1.RunnerService/{method}",
            gitea.url
        ));
        let request = request
            .header("x-runner-uuid", &self.uuid)
            .header("x-runner-token", &self.token);
        let response = request.json(&body).send().await.unwrap();
        assert_eq!(
            response.status(),
            200,
            "{method}: {}",
            response.text().await.unwrap()
        );
        response.json().await.unwrap()
    }

    /// Returns whether there was a job to run.
    pub async fn run_one(&self, gitea: &Gitea) -> bool {
        let task = self.call(gitea, "FetchTask", json!({})).await["task"].take();
        if task.is_null() {
            return false;
        }
        let context = &task["context"];
        let url = gitea.git_url(
            "job",
            &text(&context["token"]),
            &text(&context["repository"]),
        );
        self.clone
            .switch_to(&url, &text(&context["ref"]), &text(&context["sha"]));
        let workflow = BASE64_STANDARD
            .decode(text(&task["workflowPayload"]))
            .unwrap();
        let workflow: Value = serde_yaml_ng::from_slice(&workflow).unwrap();
        let job = workflow["jobs"]
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap();
        let legs = job["strategy"]["matrix"].as_object().into_iter().flatten();
        let leg: Vec<(String, String)> = legs
            .map(|(name, values)| (name.clone(), text(&values[0])))
            .collect();
        let variables = self.variables(context, &workflow);

        let started_at = Utc::now();
        let (mut rows, mut steps, mut result) = (Vec::new(), Vec::new(), "RESULT_SUCCESS");
        for (id, step) in job["steps"].as_array().unwrap().iter().enumerate() {
            if result == "RESULT_FAILURE" && step["if"] != "always()" {
                steps.push(json!({"id": id, "result": "RESULT_SKIPPED"}));
                continue;
            }
            let step_started_at = Utc::now();
            let StepResult { passed, log } =
                self.clone
                    .run_step(step, &context["event"]["inputs"], &leg, &variables);
            let first_row = rows.len();
            rows.extend(
                log.lines()
                    .map(|line| json!({"time": Utc::now(), "content": line})),
            );
            if !passed {
                result = "RESULT_FAILURE";
            }
            steps.push(json!({
                "id": id, "result": if passed { "RESULT_SUCCESS" } else { "RESULT_FAILURE" },
                "startedAt": step_started_at, "stoppedAt": Utc::now(),
                "logIndex": first_row, "logLength": rows.len() - first_row,
            }));
        }
        rows.push(json!({"time": Utc::now(), "content": "The job has ended."}));
        self.call(
            gitea,
            "UpdateLog",
            json!({"taskId": task["id"], "index": 0, "rows": rows, "noMore": true}),
        )
        .await;
        let state = json!({"id": task["id"], "result": result, "startedAt": started_at, "stoppedAt": Utc::now(), "steps": steps});
        self.call(gitea, "UpdateTask", json!({"state": state}))
            .await;
        true
    }

    /// The job's context as variables, under the names that GitHub gives them.
    fn variables(&self, context: &Value, workflow: &Value) -> Vec<(String, String)> {
        let temp = self.clone.folder().join(".git");
        let event = temp.join("event.json");
        std::fs::write(&event, context["event"].to_string()).unwrap();
        let fields = context
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, value)| value.is_string());
        let mut variables: Vec<_> = fields
            .map(|(name, value)| (format!("GITHUB_{}", name.to_uppercase()), text(value)))
            .collect();
        let more = [
            ("GITHUB_ACTIONS", "true"),
            ("GITEA_ACTIONS", "true"),
            ("GITHUB_EVENT_PATH", event.to_str().unwrap()),
            (
                "GITHUB_WORKFLOW",
                workflow["name"].as_str().unwrap_or_default(),
            ),
            ("RUNNER_TEMP", temp.to_str().unwrap()),
            (
                "ACTIONS_RESULTS_URL",
                context["server_url"].as_str().unwrap(),
            ),
            (
                "ACTIONS_RUNTIME_TOKEN",
                context["gitea_runtime_token"].as_str().unwrap(),
            ),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
        ];
        variables.extend(more.map(|(name, value)| (name.to_owned(), value.to_owned())));
        variables
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), str::to_owned)
}
