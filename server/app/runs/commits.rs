//! The titles and authors of commits, as their runs give them.

use crate::Service;
use crate::database::Result;
use crate::pages::Cell;
use crate::repos::Repo;
use matrixlens_core::model::CommitSha;
use std::collections::HashMap;

impl Service {
    /// Puts its title and author below each cell that names a commit.
    pub async fn describe_commits(&self, repo: &Repo, cells: Vec<&mut Cell>) -> Result<()> {
        let shas: Vec<&str> = cells
            .iter()
            .filter_map(|cell| cell.commit.as_deref())
            .collect();
        if shas.is_empty() {
            return Ok(());
        }
        // A scheduled run has its workflow's name for a title, so a push's run is preferred.
        let query = sqlx::query!(
            r#"select wanted.sha as "sha!: CommitSha", title, author
               from (select distinct unnest($2::text[]) as sha) wanted, lateral (
                   select nullif(info->>'title', info->>'workflow') as title,
                       coalesce(info->>'commit_author', info->>'author') as author
                   from (select info, event from runs where repo_id = $1 and sha = wanted.sha order by id limit 20) its
                   order by event = 'push' desc nulls last, 1 nulls last limit 1) described"#,
            repo.id.0,
            &shas as _,
        );
        let described = query.fetch_all(&self.pool).await?.into_iter().map(|row| {
            let parts: Vec<String> = row.title.into_iter().chain(row.author).collect();
            (row.sha, parts.join(" · "))
        });
        let described: HashMap<CommitSha, String> =
            described.filter(|(_, text)| !text.is_empty()).collect();
        for cell in cells {
            if let Some(text) = cell.commit.as_ref().and_then(|sha| described.get(sha)) {
                cell.detail = Some(text.clone());
            }
        }
        Ok(())
    }
}
