//! The line of the repository that a failure points at, and its address at the tested commit.

use crate::model::failures::location::possible_paths;
use crate::model::{JobError, Location, Run};
use crate::report::changed_file;
use crate::wire::encoded;
use serde::{Deserialize, Serialize};

/// The build makes these folders, so their files are not in the repository.
const BUILD_FOLDERS: [&str; 2] = ["build", "CMakeFiles"];
/// CMake fetches other projects into this folder, wherever it lies.
const DEPENDENCIES: &str = "_deps";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SourceLine {
    /// The path in the repository.
    pub file: String,
    pub line: u32,
    pub url: Option<String>,
}

/// The address below which a site shows a repository's files, each as `COMMIT/PATH`.
pub struct SourceSite(pub String);

impl SourceSite {
    /// Goes by the address of the run's page in GitLab or GitHub. Gitea redirects GitHub's form.
    pub fn of_run(run: &Run) -> Option<Self> {
        let url = run.url.as_deref()?;
        let forms = [("/-/pipelines/", "/-/blob"), ("/actions/runs/", "/blob")];
        forms.into_iter().find_map(|(runs, files)| {
            let (project, _) = url.split_once(runs)?;
            Some(Self(format!("{project}{files}")))
        })
    }
}

impl SourceLine {
    pub fn of_error(error: &JobError, site: Option<&SourceSite>, run: &Run) -> Option<Self> {
        Some(Self::at(Location::of(error)?, run)?.linked(site, run))
    }

    /// `None` unless we can tell which of the repository's files is meant.
    pub(super) fn at(
        Location {
            file,
            line,
            is_at_the_start,
        }: Location,
        run: &Run,
    ) -> Option<Self> {
        let possible = possible_paths(file, run.repo.without_owner());
        let is_fetched = file.split(['/', '\\']).any(|folder| folder == DEPENDENCIES);
        if possible.is_empty() || is_fetched || line == 0 {
            return None;
        }
        // Stack traces, assertions and Go's tests print a file's name without its folder.
        let may_lack_its_folder =
            !file.contains(['/', '\\']) && (!is_at_the_start || file.ends_with(".go"));
        let is_built = |path: &str| {
            path.split_once('/')
                .is_some_and(|(folder, _)| BUILD_FOLDERS.contains(&folder))
        };
        let changed = run.changed_files.as_deref().unwrap_or_default();
        let file = match (changed_file(file, changed), &possible[..]) {
            (Some(changed), _) => changed,
            (None, [only]) if !may_lack_its_folder && !is_built(only) => only,
            (None, _) => return None,
        };
        Some(Self {
            file: file.clone(),
            line,
            url: None,
        })
    }

    pub(crate) fn linked(self, site: Option<&SourceSite>, run: &Run) -> Self {
        let path = Vec::from_iter(self.file.split('/').map(encoded)).join("/");
        let url = site.zip(run.sha.as_ref()).map(|(SourceSite(site), sha)| {
            format!("{site}/{}/{path}#L{}", encoded(sha), self.line)
        });
        Self {
            url: url.as_deref().and_then(crate::render::web_url),
            ..self
        }
    }

    /// Such as `scan.cuh:12`.
    pub fn short_name(&self) -> String {
        let name = self.file.rsplit('/').next().unwrap_or_default();
        format!("{name}:{}", self.line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(file: &str) -> Option<String> {
        let run = Run {
            repo: "acme/widgets".parse().unwrap(),
            sha: Some("abc".into()),
            url: Some("https://gitlab.example.com/acme/widgets/-/pipelines/9".to_owned()),
            changed_files: Some(vec!["pkg/sum_test.go".to_owned(), "include/a.h".to_owned()]),
            ..Run::default()
        };
        let source = SourceLine::at(Location::first_in(&format!("{file}:7: no")).unwrap(), &run)?;
        source.linked(SourceSite::of_run(&run).as_ref(), &run).url
    }

    #[test]
    fn a_printed_path_leads_to_the_repository_s_file() {
        for (printed, path) in [
            ("../../src/c++/b.cc", "src/c%2B%2B/b.cc"),
            (r"D:\a\widgets\widgets\src\b.cc", "src/b.cc"),
            ("/builds/acme/widgets/build/../src/b.cc", "src/b.cc"),
            ("/workspace/include/a.h", "include/a.h"),
            ("sum_test.go", "pkg/sum_test.go"),
            ("b.cc", "b.cc"),
        ] {
            let expected = format!("https://gitlab.example.com/acme/widgets/-/blob/abc/{path}#L7");
            assert_eq!(address(printed), Some(expected));
        }
    }

    #[test]
    fn a_file_that_may_not_be_the_repository_s_gets_no_link() {
        for printed in [
            "/usr/include/a.h",
            "/w/widgets/build/gen.h",
            "/opt/src/b.cc",
            "io_test.go",
            "libevent: http.c",
            "_deps/x/include/a.h",
        ] {
            assert_eq!(address(printed), None, "{printed}");
        }
    }
}
