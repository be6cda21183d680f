//! The part of GitHub's REST API that we use.

use super::{Exchange, REPO_ID, World};
use base64::prelude::*;
use serde_json::{Value, json};

pub struct Reply {
    pub status: u16,
    pub body: Value,
    pub headers: Vec<(&'static str, String)>,
}

impl Reply {
    pub(super) fn new(status: u16, body: Value) -> Self {
        Self {
            status,
            body,
            headers: Vec::new(),
        }
    }

    pub(super) fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub fn refusal(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    fn redirect(to: String) -> Self {
        Self {
            headers: vec![("location", to)],
            ..Self::new(302, Value::Null)
        }
    }

    /// Puts a page's list under `name`, beside the count of all pages.
    fn under(self, name: &str, total: usize) -> Self {
        Self {
            body: json!({"total_count": total, name: self.body}),
            ..self
        }
    }
}

fn number(text: &str) -> Option<i64> {
    text.parse().ok()
}

impl World {
    /// `None` is a 404.
    pub fn api(&mut self, request: &Exchange) -> Option<Reply> {
        let path: Vec<&str> = request.path.split('/').skip(1).collect();
        Some(match path[..] {
            ["user"] => Reply::ok(self.user()),
            ["app"] => Reply::ok(json!({"id": 77, "slug": "lens"})),
            ["app", "installations", "5", "access_tokens"] => {
                let expires_at = chrono::Utc::now() + chrono::TimeDelta::hours(1);
                let mut token = json!({"token": "installation-token", "expires_at": expires_at});
                if let Some(permissions) = &self.permissions {
                    token["permissions"] = permissions.clone();
                }
                Reply::new(201, token)
            }
            ["app", "hook", "config"] => Reply::ok(json!({})),
            ["app", "hook", "deliveries"] => Reply::ok(json!(self.failed_deliveries)),
            ["app", "hook", "deliveries", _, "attempts"] => Reply::new(202, json!({})),
            ["user", "installations"] => Reply::ok(json!({"installations": [{"id": 5}]})),
            ["user", "installations", "5", "repositories"] => {
                let name_of = |id: i64| (id == REPO_ID).then(|| self.repo["full_name"].clone());
                let listed = |id: &i64| json!({"id": id, "full_name": name_of(*id)});
                let visible: Value = self.user_sees.iter().map(listed).collect();
                Reply::ok(json!({"repositories": visible}))
            }
            ["repos", owner, name, ref below @ ..]
                if self.repo["full_name"] == format!("{owner}/{name}") =>
            {
                if let Some(reply) = self.act(request, below) {
                    return Some(reply);
                }
                match below {
                    ["actions", rest @ ..] => self.actions(request, rest)?,
                    ["issues", rest @ ..] => self.issues(request, rest)?,
                    ["check-runs", rest @ ..] => self.check_runs(request, rest)?,
                    _ => self.repository(request, below)?,
                }
            }
            _ => return None,
        })
    }

    pub(super) fn user(&self) -> Value {
        json!({"login": if self.is_app { "lens[bot]" } else { "lens-user" }})
    }

    pub(super) fn page(&self, request: &Exchange, items: impl IntoIterator<Item = Value>) -> Reply {
        let given = |name: &str| {
            request
                .query
                .get(name)
                .map(|value| value.parse::<usize>().unwrap())
        };
        let size = given("per_page").unwrap_or(30).min(100);
        let page = given("page").unwrap_or(1);
        let mut items = items.into_iter().skip((page - 1) * size);
        let mut reply = Reply::ok(items.by_ref().take(size).collect());
        if items.next().is_some() {
            let below = request.path.splitn(5, '/').last().unwrap();
            let path = if self.repo["id"] == REPO_ID {
                format!("/repositories/{REPO_ID}/{below}")
            } else {
                request.path.clone()
            };
            let next = format!("{}/api/v3{path}?page={}", self.url, page + 1);
            let others = request.query.iter().filter(|(name, _)| *name != "page");
            let next = url::Url::parse_with_params(&next, others).unwrap();
            reply
                .headers
                .push(("link", format!("<{next}>; rel=\"next\"")));
        }
        reply
    }

    fn repository(&self, request: &Exchange, path: &[&str]) -> Option<Reply> {
        Some(match path {
            [] => Reply::ok(self.repo.clone()),
            ["installation"] => Reply::ok(json!({"id": 5})),
            ["contents", path @ ..] if request.query.is_empty() => {
                let text = match path {
                    [".github", "matrixlens.toml"] => self.config.as_ref()?,
                    ["docs", "CODEOWNERS"] => self.code_owners.as_ref()?,
                    _ => return None,
                };
                let content = BASE64_STANDARD.encode(text) + "\n";
                Reply::ok(json!({"type": "file", "size": text.len(), "content": content}))
            }
            ["commits", sha, "check-runs"] => {
                let is_wanted = |(_, check): &(usize, &Value)| {
                    check["head_sha"] == *sha && check["name"] == *request.query["check_name"]
                };
                let wanted = (1..).zip(&self.checks).filter(is_wanted);
                let listed = wanted.clone().map(|(id, check)| {
                    json!({"id": id, "name": check["name"], "status": check["status"], "app": {"id": 77}})
                });
                self.page(request, listed)
                    .under("check_runs", wanted.count())
            }
            ["pulls"] => {
                let is_from_there = |pull: &&Value| pull["head"]["label"] == *request.query["head"];
                self.page(request, self.pulls.values().filter(is_from_there).cloned())
            }
            ["compare", .., last] => {
                let commit = self.merge_bases.get(last.split_once("...")?.1)?;
                Reply::ok(json!({"merge_base_commit": commit}))
            }
            ["pulls", pr] => Reply::ok(self.pulls.get(&number(pr)?)?.clone()),
            ["pulls", _, "files"] => self.page(
                request,
                self.files.iter().map(|file| json!({"filename": file})),
            ),
            _ => return None,
        })
    }

    fn actions(&mut self, request: &Exchange, path: &[&str]) -> Option<Reply> {
        Some(match path {
            ["runs"] => {
                let (from, to) = request
                    .query
                    .get("created")
                    .map_or("0..9", String::as_str)
                    .split_once("..")?;
                let is_within =
                    |run: &&Value| (from..=to).contains(&run["created_at"].as_str().unwrap());
                let runs = self.runs.values().rev().filter(is_within);
                self.page(request, runs.clone().take(1000).cloned())
                    .under("workflow_runs", runs.count())
            }
            ["runs", run] => Reply::ok(self.runs.get(&number(run)?)?.clone()),
            ["runs", run, "attempts", attempt, "jobs"] => {
                let is_its = |job: &&Value| {
                    job["run_id"].as_i64() == number(run)
                        && job["run_attempt"].as_i64() == number(attempt)
                };
                let is_short = self.short_job_lists > 0;
                self.short_job_lists -= usize::from(is_short);
                let jobs = self.jobs.values().filter(is_its);
                let listed = jobs
                    .clone()
                    .filter(|job| !is_short || job["conclusion"] != "failure");
                self.page(request, listed.cloned())
                    .under("jobs", jobs.count())
            }
            ["workflows", id] => Reply::ok(json!({"name": self.workflow_names.get(&number(id)?)?})),
            ["runs", _, "artifacts"] => {
                let listed = self.artifacts.iter().enumerate().map(|(id, (name, bytes))| {
                    json!({"id": id, "name": name, "size_in_bytes": bytes.len(), "expired": false})
                });
                self.page(request, listed)
                    .under("artifacts", self.artifacts.len())
            }
            ["artifacts", id, "zip"] => Reply::redirect(format!("{}/blob/artifact/{id}", self.url)),
            ["jobs", job, "logs"] if self.logs.contains_key(&number(job)?) => {
                Reply::redirect(format!("{}/blob/log/{job}", self.url))
            }
            _ => return None,
        })
    }

    fn issues(&mut self, request: &Exchange, path: &[&str]) -> Option<Reply> {
        let text = &request.body["body"];
        if text.as_str().is_some_and(|text| text.len() > 65_536) {
            return Some(Reply::refusal(422, "Validation Failed"));
        }
        Some(match (request.method.as_str(), path) {
            ("GET", [pr, "comments"]) => {
                let its = self
                    .comments
                    .values()
                    .filter(|(on, _)| Some(*on) == number(pr));
                self.page(request, its.map(|(_, comment)| comment.clone()))
            }
            ("POST", [pr, "comments"]) => {
                self.last_id += 1;
                let id = 9000 + self.last_id;
                let comment = json!({"id": id, "body": text, "user": self.user()});
                self.comments.insert(id, (number(pr)?, comment.clone()));
                Reply::new(201, comment)
            }
            ("PATCH", ["comments", id]) => {
                let (_, comment) = self.comments.get_mut(&number(id)?)?;
                comment["body"] = text.clone();
                Reply::ok(comment.clone())
            }
            ("DELETE", ["comments", id]) => {
                self.comments.remove(&number(id)?)?;
                Reply::new(204, Value::Null)
            }
            _ => return None,
        })
    }

    fn check_runs(&mut self, request: &Exchange, path: &[&str]) -> Option<Reply> {
        Some(match (request.method.as_str(), path) {
            ("GET", [job, "annotations"]) => {
                let notes = self.notes.get(&number(job)?);
                Reply::ok(notes.iter().map(|note| json!({"message": note})).collect())
            }
            ("POST", []) if self.is_app => {
                self.checks.push(request.body.clone());
                Reply::new(201, json!({"id": self.checks.len()}))
            }
            ("PATCH", [id]) => {
                let check = self.checks.get_mut(number(id)? as usize - 1)?;
                // GitHub accepts a request to reopen a completed one, and leaves it as it is.
                if check["status"] != "completed" || request.body["status"] == "completed" {
                    for field in ["status", "conclusion", "actions"] {
                        check[field] = request.body[field].clone();
                    }
                }
                let added = request.body["output"]["annotations"].as_array()?.clone();
                check["output"]["annotations"].as_array_mut()?.extend(added);
                for field in ["title", "summary"] {
                    check["output"][field] = request.body["output"][field].clone();
                }
                Reply::ok(json!({"id": number(id)}))
            }
            _ => return None,
        })
    }
}
