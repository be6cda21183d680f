//! Re-runs, dispatches, commits, issues, and a chat.

use super::{Exchange, FakeGitHub, World, rest::Reply};
use crate::support::scenario::Run;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

const FIRST_ISSUE: usize = 500;
const CHAT_SECRET: &str = "T0-B0-the-chat-s-secret";

impl FakeGitHub {
    pub fn commit(&self, sha: &str, title: &str, author: &str, file: &str) {
        self.world().commits.push(json!({
            "sha": sha, "author": {"login": author}, "files": [{"filename": file}],
            "commit": {"message": format!("{title}\n\nMore words."), "author": {"name": "A. Name"}},
        }));
    }

    /// The dispatched runs that have yet to start, each with its inputs.
    pub fn waiting_dispatches(&self) -> Vec<(Run, Value)> {
        let world = self.world();
        let waits = |(run, _): &&(Run, Value)| {
            world
                .runs
                .get(&run.id)
                .is_some_and(|now| now["status"] == "queued")
        };
        world.dispatches.iter().filter(waits).cloned().collect()
    }

    pub fn chat_url(&self) -> String {
        format!("{}/chat/{CHAT_SECRET}", self.url)
    }
}

impl World {
    /// `None` for a path that is none of these.
    pub(super) fn act(&mut self, request: &Exchange, path: &[&str]) -> Option<Reply> {
        let position = |sha: &str| self.commits.iter().position(|commit| commit["sha"] == sha);
        Some(match (request.method.as_str(), path) {
            ("GET", ["collaborators", login, "permission"]) => Reply::ok(
                json!({"permission": if self.writers.contains(login) { "write" } else { "read" }}),
            ),
            ("POST", ["actions", "runs", id, "rerun-failed-jobs"]) => {
                self.rerun(id.parse().ok()?)?
            }
            ("POST", ["actions", "workflows", file, "dispatches"]) => {
                self.dispatch(file, &request.body)?
            }
            ("GET", ["commits", sha]) => Reply::ok(self.commits[position(sha)?].clone()),
            ("GET", ["commits", _, "pulls"]) => Reply::ok(json!([])),
            ("GET", ["compare", range]) => {
                let (good, bad) = range.split_once("...")?;
                if good == self.repo["default_branch"] && !self.merge_bases.contains_key(bad) {
                    return Some(Reply::ok(
                        json!({"merge_base_commit": self.commits[position(bad)?]}),
                    ));
                }
                let mut between = self.commits[position(good)? + 1..=position(bad)?].to_vec();
                between
                    .iter_mut()
                    .for_each(|commit| drop(commit.as_object_mut().unwrap().remove("files")));
                Reply::ok(json!({"commits": between}))
            }
            ("GET", ["issues"]) => self.page(request, self.issues.iter().rev().cloned()),
            ("POST", ["issues"]) => {
                let number = FIRST_ISSUE + self.issues.len();
                self.issues.push(json!({
                    "number": number, "state": "open", "user": self.user(),
                    "title": request.body["title"], "body": request.body["body"],
                    "html_url": format!("https://github.example/acme/widgets/issues/{number}"),
                }));
                Reply::new(201, self.issues.last()?.clone())
            }
            (_, ["issues", number]) => {
                let issue = self
                    .issues
                    .get_mut(number.parse::<usize>().ok()?.checked_sub(FIRST_ISSUE)?)?;
                for (field, value) in request.body.as_object().into_iter().flatten() {
                    issue[field] = value.clone();
                }
                Reply::ok(issue.clone())
            }
            _ => return None,
        })
    }

    /// The run has the title that the manual's recipe gives it.
    fn dispatch(&mut self, file: &str, body: &Value) -> Option<Reply> {
        self.dispatchable.contains(&file).then_some(())?;
        let inputs = body["inputs"].as_object()?;
        assert!(
            inputs.len() == 4 && inputs.values().all(Value::is_string),
            "{body}"
        );
        let title = format!("matrixlens probe {}", inputs["probe"].as_str()?);
        let tip = self.commits.last()?["sha"].as_str()?;
        let run = Run::on_branch("Probe", body["ref"].as_str()?, tip)
            .in_file(file)
            .with("event", "workflow_dispatch")
            .with("status", "queued")
            .with("name", &*title)
            .with("display_title", title);
        self.runs.insert(run.id, run.fields.clone());
        self.dispatches.push((run, body["inputs"].clone()));
        Some(Reply::new(204, Value::Null))
    }

    fn rerun(&mut self, id: i64) -> Option<Reply> {
        let run = self.runs.get_mut(&id)?;
        if run["status"] != "completed" {
            return Some(Reply::refusal(403, "This workflow is already running"));
        }
        run["run_attempt"] = json!(run["run_attempt"].as_i64()? + 1);
        (run["status"], run["conclusion"]) = (json!("queued"), Value::Null);
        self.reruns.push(id);
        Some(Reply::new(201, json!({})))
    }

    pub(super) fn chat(&mut self, secret: &str, channel: Option<&String>, body: &[u8]) -> Response {
        assert_eq!(secret, CHAT_SECRET);
        if let Some(status) = self.chat_refusals.pop() {
            return (StatusCode::from_u16(status).unwrap(), "channel_is_archived").into_response();
        }
        let message: Value = serde_json::from_slice(body).unwrap();
        self.alerts
            .push(message["text"].as_str().unwrap().to_owned());
        self.alert_channels.extend(channel.cloned());
        "ok".into_response()
    }
}
