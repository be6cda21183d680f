//! Which projects a run's changed files touch.

use crate::model::Project;
use globset::Candidate;
use std::collections::HashMap;

#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Change {
    pub name: String,
    pub modified: bool,
    pub affected: bool,
}

pub fn find(projects: &[Project], changed_files: Option<&[String]>) -> Vec<Change> {
    let Some(files) = changed_files else { return Vec::new() };
    let mut modified = vec![false; projects.len()];
    for file in files {
        let file = file.replace('\\', "/");
        let path = Candidate::new(file.trim_start_matches("./"));
        let excludes = |project: &Project| project.exclude.0.is_match_candidate(&path);
        let claims = |project: &Project| project.paths.0.is_match_candidate(&path) && !excludes(project);
        let unclaimed = !projects.iter().any(claims);
        for (project, modified) in projects.iter().zip(&mut modified) {
            *modified = *modified || claims(project) || (project.other_files && unclaimed && !excludes(project));
        }
    }

    let mut dependents: HashMap<&String, Vec<usize>> = HashMap::new();
    for (index, project) in projects.iter().enumerate() {
        project.depends_on.iter().for_each(|id| dependents.entry(id.get_ref()).or_default().push(index));
    }
    let mut affected = vec![false; projects.len()];
    let mut reached: Vec<usize> = (0..projects.len()).filter(|&index| modified[index]).collect();
    while let Some(index) = reached.pop() {
        affected[index] = true;
        reached.extend(dependents.remove(projects[index].id.get_ref()).unwrap_or_default());
    }

    let change = |(index, project): (usize, &Project)| Change {
        name: project.name.as_ref().unwrap_or(project.id.get_ref()).clone(),
        modified: modified[index],
        affected: affected[index],
    };
    projects.iter().enumerate().map(change).collect()
}
