//! Where the demo's home page sends a first visitor.

use super::{acting, generated};
use crate::repos::Repo;

pub struct Sight {
    pub question: &'static str,
    pub answer: &'static str,
    pub href: String,
}

/// The example, the page below it, and what it shows.
const SIGHTS: [(&str, &str, &str, &str); 4] = [
    (
        generated::NAME,
        "/pulls/189",
        "Is it my fault?",
        "One problem comes from this pull request, and one was on main already.",
    ),
    (
        acting::NAME,
        "/incidents/2",
        "Who broke main?",
        "Probes find the guilty commit among the nine of one day.",
    ),
    (
        generated::NAME,
        "/trends?days=90",
        "Why is CI slow?",
        "A cold cache comes and goes, and one commit slows the clang builds.",
    ),
    (
        "_demo/cccl",
        "/runs/2591-1",
        "What broke in 210 jobs?",
        "The 21 failures of a real CUDA matrix are four problems.",
    ),
];

/// The sights of those examples that are loaded.
pub fn tour(examples: &[Repo]) -> Vec<Sight> {
    let loaded = SIGHTS
        .iter()
        .filter(|(name, ..)| examples.iter().any(|repo| repo.name.as_str() == *name));
    let sight = |&(name, below, question, answer)| Sight {
        question,
        answer,
        href: format!("/r/{name}{below}"),
    };
    loaded.map(sight).collect()
}
