//! Our comment, drawn as the forge would draw it.

use askama::Template;
use matrixlens_core::render::{MARKER, web_url};
use pulldown_cmark::{CowStr, Event, Options, Parser, Tag};

/// The HTML tags that our comments use. Any other HTML is shown as text.
const TAGS: [&str; 9] = [
    "br", "code", "details", "h2", "h3", "li", "sub", "summary", "ul",
];

#[derive(Template)]
#[template(path = "parts/comment_preview.html")]
pub struct CommentPreview {
    html: String,
    markdown: String,
    is_posted: bool,
    is_turned_off: bool,
}

// The template escapes everything but `html`, which `as_html` has already escaped.
impl askama::filters::HtmlSafe for CommentPreview {}

#[derive(Clone, Copy, PartialEq)]
pub enum Posting {
    Posted,
    NotYet,
    TurnedOff,
}

impl CommentPreview {
    pub fn of(comment: &str, posting: Posting) -> Self {
        let markdown = comment.trim_start_matches(MARKER).trim_start();
        Self {
            html: as_html(markdown),
            markdown: markdown.to_owned(),
            is_posted: posting == Posting::Posted,
            is_turned_off: posting == Posting::TurnedOff,
        }
    }
}

fn as_html(markdown: &str) -> String {
    let harmless = |event| match event {
        Event::Html(html) | Event::InlineHtml(html) => Event::InlineHtml(only_our_tags(&html)),
        Event::Start(Tag::Link {
            link_type,
            dest_url,
            title,
            id,
        }) => {
            let dest_url = web_url(&dest_url).unwrap_or_default().into();
            Event::Start(Tag::Link {
                link_type,
                dest_url,
                title,
                id,
            })
        }
        // An alignment would become a style attribute, which our pages don't allow.
        Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
        other => other,
    };
    let mut html = String::new();
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).map(harmless);
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn only_our_tags(html: &str) -> CowStr<'static> {
    let mut html = html.replace('<', "&lt;");
    for tag in TAGS {
        for spelled in [format!("{tag}>"), format!("/{tag}>")] {
            html = html.replace(&format!("&lt;{spelled}"), &format!("<{spelled}"));
        }
    }
    html.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_markup_survives() {
        let html = as_html("<details><summary onclick=x><script>\n\n[a](javascript:x) `<b>`<br>");
        assert_eq!(
            html,
            "<details>&lt;summary onclick=x>&lt;script>\n<p><a href=\"\">a</a> <code>&lt;b&gt;</code><br></p>\n"
        );
    }
}
