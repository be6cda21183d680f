//! Fits the weights in `server/formats/log/ranking.rs` to labelled logs, and prints them.
//!
//! `cargo run --example fit-log-weights -- FOLDER [NAME…]`. The folder holds `logs/NAME.gz` and an
//! `expected.json` whose `files` give each log's right lines as `any_of`. Names choose some of them.

use anyhow::{Context, Result};
use matrixlens_core::formats::log::{
    self,
    ranking::{Candidate, FEATURES},
};
use serde_json::Value;
use std::{path::Path, process::Command};

type Weights = [f64; FEATURES.len()];

const ROUNDS: usize = 400;
const STEP: f64 = 0.01;
/// How hard each weight is drawn to what we expect of it. With so few logs, that keeps it sensible.
const PULL: f64 = 2.0;

struct Line {
    values: Weights,
    is_right: bool,
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments
        .next()
        .context("name the folder of labelled logs")?;
    let names: Vec<String> = arguments.collect();
    let expected: Value =
        serde_json::from_slice(&std::fs::read(Path::new(&folder).join("expected.json"))?)?;
    let mut logs = Vec::new();
    for (name, labels) in expected["files"].as_object().context("no files")? {
        if names.is_empty() || names.contains(name) {
            logs.push(read(
                &Path::new(&folder).join("logs").join(name),
                &labels["any_of"],
            )?);
        }
    }
    logs.retain(|lines| lines.iter().any(|line| line.is_right));
    for (feature, weight) in FEATURES.iter().zip(fit(&logs)) {
        println!("{weight:5.1}  {}", feature.name);
    }
    Ok(())
}

fn read(path: &Path, labels: &Value) -> Result<Vec<Line>> {
    let text = Command::new("gzip").arg("-dc").arg(path).output()?.stdout;
    let labels: Vec<&str> = labels
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let line = |Candidate { text, values, .. }| {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let is_right = labels
            .iter()
            .any(|label| text.contains(label) || (text.len() >= 20 && label.contains(&text)));
        Line { values, is_right }
    };
    Ok(log::candidates(&text[..])?.into_iter().map(line).collect())
}

/// Makes it likeliest that a line drawn by the softmax of the scores is a right one.
fn fit(logs: &[Vec<Line>]) -> Weights {
    let mut weights = FEATURES.each_ref().map(|feature| feature.expected);
    for _ in 0..ROUNDS {
        let mut slope: Weights =
            std::array::from_fn(|nth| PULL * (FEATURES[nth].expected - weights[nth]));
        for lines in logs {
            let right = mean(lines.iter().filter(|line| line.is_right), &weights);
            let all = mean(lines.iter(), &weights);
            for nth in 0..slope.len() {
                slope[nth] += right[nth] - all[nth];
            }
        }
        weights = std::array::from_fn(|nth| weights[nth] + STEP * slope[nth]);
    }
    weights
}

/// Of each feature, with each line counting by the softmax of its score.
fn mean<'a>(lines: impl Iterator<Item = &'a Line>, weights: &Weights) -> Weights {
    let mut sums = [0.0; FEATURES.len()];
    let mut total = 0.0;
    for Line { values, .. } in lines {
        let share = values
            .iter()
            .zip(weights)
            .map(|(value, weight)| value * weight)
            .sum::<f64>()
            .exp();
        total += share;
        sums.iter_mut()
            .zip(values)
            .for_each(|(sum, value)| *sum += share * value);
    }
    sums.map(|sum| sum / total)
}
