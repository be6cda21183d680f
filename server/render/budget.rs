//! A document made of whole blocks, which shrinks by swapping blocks for shorter ones and so stays well-formed.

use super::inert;

/// What is given up, least worth first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    GreenTable,
    GreenProject,
    GreenRows,
    ExcusedJob,
    Runners,
    Changes,
    FoldedJob,
    FailingTable,
    FailingProject,
    Excerpt,
    GreenWorkflow,
    Job,
    Finding,
    Workflow,
}

#[derive(Default)]
pub struct Draft {
    blocks: Vec<String>,
    /// A block's index, and the shorter text that it may become.
    cuts: Vec<(Worth, usize, String)>,
}

impl Draft {
    /// Text that always stays. The caller keeps its size bounded.
    pub fn fixed(&mut self, text: impl Into<String>) {
        self.blocks.push(text.into());
    }

    pub fn optional(&mut self, worth: Worth, text: String) {
        self.shrinking(text, [(worth, String::new())]);
    }

    pub fn shrinking(&mut self, text: String, shorter: impl IntoIterator<Item = (Worth, String)>) {
        self.cuts.extend(shorter.into_iter().map(|(worth, text)| (worth, self.blocks.len(), text)));
        self.blocks.push(text);
    }

    pub fn fit(mut self, bytes: usize, page: Option<&str>) -> String {
        let mut size: usize = self.blocks.iter().map(String::len).sum();
        if size > bytes {
            let whole =
                page.map_or(String::new(), |page| format!(" {}.", inert::link("See the full report", Some(page))));
            let notice = format!("\n✂️ Some detail is left out to fit the size limit.{whole}\n");
            size += notice.len();
            self.blocks.push(notice);
            // Within one worth, what stands last goes first.
            self.cuts.sort_by_key(|(worth, index, _)| (*worth, std::cmp::Reverse(*index)));
            for (_, index, shorter) in self.cuts {
                if size <= bytes {
                    break;
                }
                size = size - self.blocks[index].len() + shorter.len();
                self.blocks[index] = shorter;
            }
        }
        self.blocks.concat()
    }
}
