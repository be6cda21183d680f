//! Recognises the failures that many authors have alike, each through their own change.

use super::case::Case;
use crate::model::Fingerprint;
use crate::model::text::built_in;
use regex::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static STYLE_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)format|fmt\b|lint|prettier|\bblack\b|\bruff\b|\bisort\b|flake8|rubocop|clippy|\btidy\b|style|spell|typos|pre-commit|changelog|signed-off|\bdco\b|\bcla\b|licen[sc]e header",
    )
});
static FILE_NAME: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"[\w+-]+(?:\.[\w+-]+)*\.[A-Za-z]\w*"));

/// Whether the failure names a changed file or comes from a style check. Other pull requests
/// cannot excuse it then.
pub fn may_be_the_authors_own(case: &Case, failure: &Fingerprint) -> bool {
    let job = case.job;
    let own = case.texts_of(failure);
    let files = own.iter().flat_map(|text| FILE_NAME.find_iter(text));
    let named_files: BTreeSet<&str> = files.map(|found| found.as_str()).collect();
    let changed = case.matrix.run.changed_files.as_deref().unwrap_or_default();
    let mut changed_names = changed.iter().filter_map(|path| path.rsplit('/').next());
    if changed_names.any(|name| named_files.contains(name)) {
        return true;
    }
    // A new release of the tool can complain about files that nobody touched.
    let is_of_untouched_files = !changed.is_empty() && !named_files.is_empty();
    // A test of a formatter is no formatter.
    let lines = if failure.is_test() { &[] } else { &own[..] };
    let mut texts = lines
        .iter()
        .copied()
        .chain([job.name.as_str()])
        .chain(job.failed_step.as_deref());
    texts.any(|text| STYLE_CHECK.is_match(text)) && !is_of_untouched_files
}
