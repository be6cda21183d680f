//! Which forge we call for a repository, what it can do, and how we remember its refusals.

use super::troubles::{self, Subject};
use super::{CodeApi, Forge, Purpose, RepoApi, rate_limits, unless_refused};
use crate::repos::Repo;
use crate::{Result, Service, database, forge};
use matrixlens_core::model::{Config, ForgeRunId, Origin, RepoId, Run};
use matrixlens_core::report::SourceSite;

impl Service {
    /// The forges that the settings speak of, or GitHub if they speak of none.
    pub fn forges_in_use(&self) -> Vec<Forge> {
        let is_set_up = |forge: &Forge| {
            self.forges.has_credentials(*forge)
                || self.webhook_secret(*forge).is_some()
                || self.oauth(*forge).is_some()
                || (*forge == Forge::Gitea && self.forges.gitea.web_url.is_some())
        };
        let in_use: Vec<Forge> = Forge::ALL.into_iter().filter(is_set_up).collect();
        if in_use.is_empty() {
            vec![Forge::GitHub]
        } else {
            in_use
        }
    }

    /// Names the forges in use, for text that is about no single repository.
    pub fn forge_names(&self) -> String {
        let names: Vec<String> = self.forges_in_use().iter().map(Forge::to_string).collect();
        names.join(" or ")
    }

    /// For a repository that no forge has yet told us of, the one that we would ask first.
    pub fn forge_of(&self, repo: &Repo) -> Forge {
        repo.forge_id.map_or_else(
            || {
                let in_use = self.forges_in_use().into_iter();
                let first = in_use.min_by_key(|forge| !self.forges.has_credentials(*forge));
                first.unwrap_or(Forge::GitHub)
            },
            Forge::of,
        )
    }

    pub fn calls_forge_for(&self, repo: &Repo) -> bool {
        self.forges.has_credentials(self.forge_of(repo))
            && repo.uses_forge
            && !repo.uninstalled
            && !repo.name.is_demo()
    }

    pub async fn api(&self, repo: &Repo, purpose: Purpose) -> Result<Box<dyn RepoApi + '_>> {
        let gitea = self.forges.gitea.repo(&self.pool, repo);
        let may_be_at_either = repo.forge_id.is_none() && self.forges.has_credentials(Forge::Gitea);
        match self.forge_of(repo) {
            Forge::Gitea => Ok(Box::new(gitea)),
            Forge::GitHub if may_be_at_either && has_the_name(&gitea, repo).await? => {
                let is_at_github = match self.github_api(repo, purpose).await {
                    Err(crate::Error::Forge(refusal)) if refusal.is_final() => false,
                    github => has_the_name(&github?, repo).await?,
                };
                if is_at_github {
                    let why = format!(
                        "the name {} is taken at both GitHub and Gitea, so we call neither. \
                         The repository will belong to the one that first sends a webhook",
                        repo.name
                    );
                    troubles::note(&self.pool, repo.id, Subject::Name, Some(&why)).await?;
                    return Err(forge::Error::Refused(Forge::Gitea, why).into());
                }
                Ok(Box::new(gitea))
            }
            Forge::GitHub => Ok(Box::new(self.github_api(repo, purpose).await?)),
        }
    }

    /// Whether we can publish checks as well as a comment.
    pub fn writes_checks(&self, repo: &Repo) -> bool {
        self.forge_of(repo) == Forge::Gitea || self.forges.github.is_app()
    }

    /// Whether a check fails if its commit is not clear. Gitea's status has no other use than to be
    /// required, so there it does by default.
    pub fn checks_block(&self, repo: &Repo, config: &Config) -> bool {
        let by_default = self.forge_of(repo) == Forge::Gitea;
        config.check.blocking.unwrap_or(by_default)
    }

    /// Whether a repository's first event starts the import of its history. At GitHub, installing
    /// the App does.
    pub fn imports_at_first_event(&self, repo: &Repo) -> bool {
        self.forge_of(repo) == Forge::Gitea
            && self.calls_forge_for(repo)
            && self.settings.import_days > 0
    }

    /// Why we cannot ask for re-runs of this repository's jobs. `None` if we can.
    pub async fn obstacle_to_reruns(&self, repo: &Repo) -> Option<String> {
        let forge = self.forge_of(repo);
        if !self.calls_forge_for(repo) {
            return Some(format!(
                "only {forge} Actions can be asked, and this server does not call {forge} for this repository"
            ));
        }
        match forge {
            Forge::GitHub => None,
            Forge::Gitea => self.forges.gitea.obstacle_to_reruns().await,
        }
    }

    /// The address of the repository's page. `None` if we do not know its forge's site.
    fn page_at_forge(&self, repo: &Repo) -> Option<String> {
        let site = match self.forge_of(repo) {
            Forge::GitHub => &self.forges.github.site.web_url,
            Forge::Gitea => self.forges.gitea.web_url.as_ref()?,
        };
        Some(format!("{}/{}", site.trim_end_matches('/'), repo.name))
    }

    /// Whether the forge's own CI made this run. `None` for an upload that gives no address to tell by.
    pub fn ran_at_forge(&self, repo: &Repo, run: &Run) -> Option<bool> {
        if run.origin == Origin::Forge {
            return Some(true);
        }
        if run.id.parse::<ForgeRunId>().is_err() {
            return Some(false);
        }
        let runs = format!("{}/actions/runs/", self.page_at_forge(repo)?);
        Some(
            run.url
                .as_ref()?
                .to_lowercase()
                .starts_with(&runs.to_lowercase()),
        )
    }

    /// Where the files that the run has tested can be read.
    pub fn source_site(&self, repo: &Repo, run: &Run) -> Option<SourceSite> {
        let at_forge = || {
            if !repo.uses_forge || repo.name.is_demo() {
                return None;
            }
            let files = match self.forge_of(repo) {
                Forge::GitHub => "blob",
                Forge::Gitea => "src/commit",
            };
            Some(SourceSite(format!("{}/{files}", self.page_at_forge(repo)?)))
        };
        match repo.forge_id {
            Some(_) => at_forge().or_else(|| SourceSite::of_run(run)),
            None => SourceSite::of_run(run).or_else(at_forge),
        }
    }

    /// Tells the other replicas which accounts are running low.
    pub async fn share_quotas(&self) -> database::Result<()> {
        for (account, quota) in self.forges.github.quotas.take_unshared() {
            rate_limits::save_quota(&self.pool, account, quota).await?;
        }
        Ok(())
    }

    /// Records a refusal for the administrator, and clears the record when the call succeeds.
    pub async fn watch_for_refusal<T>(
        &self,
        repo: RepoId,
        subject: Subject,
        call: impl Future<Output = Result<T, forge::Error>>,
    ) -> database::Result<Result<T, forge::Error>> {
        let answer = call.await;
        match &answer {
            Ok(_) => troubles::note(&self.pool, repo, subject, None).await?,
            Err(refusal @ forge::Error::Refused(..)) => {
                troubles::note(&self.pool, repo, subject, Some(&refusal.to_string())).await?
            }
            Err(_) => {}
        }
        Ok(answer)
    }
}

async fn has_the_name(api: &impl CodeApi, repo: &Repo) -> Result<bool> {
    let found = unless_refused(api.repository().await)?;
    Ok(found.is_some_and(|found| found.name.same_as(&repo.name)))
}
