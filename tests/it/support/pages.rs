//! Reading what a page says, without a browser.

use super::TestApp;

pub const PAGES: &str = "/r/acme/widgets";

/// The rows of a CSV below the repository, without its headings.
pub async fn rows(app: &TestApp, address: &str) -> Vec<Vec<String>> {
    let csv = app.text(&format!("{PAGES}{address}")).await;
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_records();
    rows.map(|row| row.unwrap().iter().map(str::to_owned).collect())
        .collect()
}

/// The first link after `text`, below the repository.
pub fn link_after(html: &str, text: &str) -> String {
    let (_, rest) = html.split_once(text).unwrap();
    let (_, rest) = rest.split_once("href=\"").unwrap();
    let link = rest.split('"').next().unwrap().replace("&#38;", "&");
    link.split('#').next().unwrap().replace(PAGES, "")
}

/// The text between the tags.
pub fn words_of(html: &str) -> String {
    let tags = regex::Regex::new("<[^>]*>").unwrap();
    let text = tags.replace_all(html, "").replace("&#39;", "'");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The words of a page below the repository.
pub async fn page_words(app: &TestApp, address: &str) -> String {
    words_of(&app.text(&format!("{PAGES}{address}")).await)
}
