//! `[probes]`: the workflow that runs one job on one commit, and how often we may start it.

use serde::Deserialize;

const DEFAULT_PER_DAY: usize = 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Probes {
    workflow: Option<WorkflowFile>,
    per_day: Option<PerDay>,
}

impl Probes {
    /// `None` if probes are off.
    pub fn workflow(&self) -> Option<&str> {
        let file = self.workflow.as_ref().filter(|_| self.per_day() > 0)?;
        Some(&file.0)
    }

    pub fn per_day(&self) -> usize {
        self.per_day
            .as_ref()
            .map_or(DEFAULT_PER_DAY, |count| count.0)
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct WorkflowFile(String);

impl TryFrom<String> for WorkflowFile {
    type Error = &'static str;

    /// Workflows have no folders of their own, so a path means its last part.
    fn try_from(path: String) -> Result<Self, Self::Error> {
        let name = path.trim().rsplit(['/', '\\']).next().unwrap_or_default();
        let is_a_file = [".yml", ".yaml"]
            .iter()
            .any(|end| name.to_lowercase().ends_with(end));
        (is_a_file && name.len() <= 255 && !name.contains(char::is_control))
            .then(|| Self(name.to_owned()))
            .ok_or("takes the name of a workflow's file, such as \"probe.yml\"")
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "i64")]
struct PerDay(usize);

impl TryFrom<i64> for PerDay {
    type Error = &'static str;

    fn try_from(count: i64) -> Result<Self, Self::Error> {
        match count {
            0..=10_000 => Ok(Self(count as usize)),
            _ => Err("takes a number from 0 to 10000"),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Config;

    #[test]
    fn probes_are_on_with_a_workflow_s_file_and_a_budget() {
        let workflow = |source: &str| {
            let config = Config::parse(&format!("[probes]\n{source}")).map_err(|_| "refused");
            config.map(|config| config.probes.workflow().map(str::to_owned))
        };
        let on = Ok(Some("probe.yml".to_owned()));
        assert_eq!(workflow("workflow = 'probe.yml'"), on);
        assert_eq!(workflow("workflow = ' .github/workflows/probe.yml'"), on);
        assert_eq!(workflow("per_day = 5"), Ok(None));
        assert_eq!(workflow("workflow = 'probe.yml'\nper_day = 0"), Ok(None));
        assert_eq!(workflow("workflow = 'Probe'"), Err("refused"));
        assert_eq!(workflow("per_day = -1"), Err("refused"));
    }
}
