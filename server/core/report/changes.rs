//! Which projects a run's changed files touch.

use crate::model::Project;
use globset::Candidate;
use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Change {
    pub name: String,
    pub modified: bool,
    pub affected: bool,
}

/// Finds the changed file that an error names. A compiler prints a path that is absolute, or
/// relative to the folder that it ran in.
pub fn changed_file<'a>(printed: &str, changed_files: &'a [String]) -> Option<&'a String> {
    let path = format!(
        "/{}",
        printed.replace('\\', "/").trim_start_matches(['.', '/'])
    );
    let from_root = changed_files
        .iter()
        .filter(|file| path.ends_with(&format!("/{file}")));
    if let Some(file) = from_root.max_by_key(|file| file.len()) {
        return Some(file);
    }
    match changed_files
        .iter()
        .filter(|file| file.ends_with(&path))
        .collect::<Vec<_>>()[..]
    {
        [only] => Some(only),
        _ => None,
    }
}

pub fn find(projects: &[Project], changed_files: Option<&[String]>) -> Vec<Change> {
    let Some(files) = changed_files else {
        return Vec::new();
    };
    let mut modified = vec![false; projects.len()];
    for file in files {
        for (owns, modified) in owners(projects, file).zip(&mut modified) {
            *modified |= owns;
        }
    }

    let mut dependents: HashMap<&String, Vec<usize>> = HashMap::new();
    for (index, project) in projects.iter().enumerate() {
        project
            .depends_on
            .iter()
            .for_each(|id| dependents.entry(id.get_ref()).or_default().push(index));
    }
    let mut affected = vec![false; projects.len()];
    let mut reached: Vec<usize> = (0..projects.len())
        .filter(|&index| modified[index])
        .collect();
    while let Some(index) = reached.pop() {
        affected[index] = true;
        reached.extend(
            dependents
                .remove(projects[index].id.get_ref())
                .unwrap_or_default(),
        );
    }

    let change = |(index, project): (usize, &Project)| Change {
        name: project
            .name
            .as_ref()
            .unwrap_or(project.id.get_ref())
            .clone(),
        modified: modified[index],
        affected: affected[index],
    };
    projects.iter().enumerate().map(change).collect()
}

/// For each project, whether the file belongs to it.
fn owners(projects: &[Project], file: &str) -> impl Iterator<Item = bool> + use<> {
    let file = file.replace('\\', "/");
    let path = Candidate::new(file.trim_start_matches("./"));
    let excludes = |project: &Project| project.exclude.0.is_match_candidate(&path);
    let claims =
        |project: &Project| project.paths.0.is_match_candidate(&path) && !excludes(project);
    let unclaimed = !projects.iter().any(claims);
    let owns = |project: &Project| {
        claims(project) || (project.other_files && unclaimed && !excludes(project))
    };
    projects.iter().map(owns).collect::<Vec<_>>().into_iter()
}

/// Which values of the `project` tag a change affects. A value that the config lacks is in neither
/// set.
#[derive(Default)]
pub struct Reach {
    pub reached: BTreeSet<String>,
    pub unreached: HashSet<String>,
    /// Whether every changed file belongs to a configured project.
    pub is_certain: bool,
}

impl Reach {
    /// Without `[[projects]]`, a project is the folder of its name.
    pub fn of<'a>(
        files: &[String],
        tag_values: impl Iterator<Item = &'a str>,
        configured: &[Project],
    ) -> Self {
        let mut is_affected: HashMap<String, bool> = HashMap::new();
        for (change, project) in find(configured, Some(files)).into_iter().zip(configured) {
            for name in [&change.name, project.id.get_ref()] {
                is_affected.insert(name.to_lowercase(), change.affected);
            }
        }
        if configured.is_empty() {
            let folders = files
                .iter()
                .flat_map(|file| file.rsplit(['/', '\\']).skip(1));
            is_affected.extend(folders.map(|folder| (folder.to_lowercase(), true)));
        }
        let mut reach = Self {
            is_certain: files
                .iter()
                .all(|file| owners(configured, file).any(|owns| owns)),
            ..Self::default()
        };
        for value in tag_values.collect::<HashSet<_>>() {
            match is_affected.get(&value.to_lowercase()) {
                Some(true) => reach.reached.insert(value.to_owned()),
                None if !configured.is_empty() => continue,
                _ => reach.unreached.insert(value.to_owned()),
            };
        }
        reach
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Config;

    #[test]
    fn a_change_affects_the_projects_that_depend_on_it() {
        let config = Config::parse(
            "projects = [
                {id = 'core', paths = ['core/']},
                {id = 'app', depends_on = ['core']},
                {id = 'rest', other_files = true},
            ]",
        );
        let changes = find(&config.unwrap().projects, Some(&["core/a.h".to_owned()]));
        let marks: Vec<_> = changes
            .iter()
            .map(|change| [change.modified, change.affected])
            .collect();
        assert_eq!(marks, [[true, true], [false, true], [false, false]]);
    }
}
