//! Gives the same bytes to every reader, and reports on whatever is accepted as a run.
#![no_main]

use matrixlens_core::{formats::{cache, code_owners::{CodeOwners, CodeOwnersFile, Syntax}, log, matrix, ninja, test_report}, forge::github::listing, model::{Config, Document, Parsed, PlanRequest, Style, failures::signature, text::decode}, render, report::{History, Matrix, Report}};
use matrixlens_app::{Delivery, artifact_files};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = decode(bytes);
    let _ = (
        cache::read(&text),
        ninja::read(&text),
        [Syntax::Globs, Syntax::Expressions].map(|syntax| CodeOwners::read(&CodeOwnersFile { source: text.to_string(), syntax }).of(text.lines().last().unwrap_or_default(), "widgets").len()),
        matrix::read(&text),
        PlanRequest::parse(bytes),
        test_report::read(bytes, &mut Default::default()),
        log::read(bytes, &[]),
    );
    let _ = (
        Delivery::parse("workflow_job", bytes),
        artifact_files::jobs(bytes, &"1".into()),
        signature::normalise(&text),
    );
    let config = Config::parse(&text).unwrap_or_default();
    for Parsed { document, .. } in Document::parse(bytes)
        .into_iter()
        .chain(listing::read(bytes).and_then(Result::ok))
    {
        let report = Report::build(
            &Matrix::new(document, &config),
            &config,
            &History::default(),
        );
        assert!(
            render::markdown(&report, Style::Full, None, render::COMMENT_BYTES).len()
                <= render::COMMENT_BYTES
        );
    }
});
