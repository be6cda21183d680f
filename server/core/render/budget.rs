//! A document made of whole blocks, which shrinks by swapping blocks for shorter ones and so stays
//! well-formed.

use super::inert;

/// The kinds of block, in the order in which they are given up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    GreenTable,
    GreenProject,
    GreenRows,

    Runners,
    Changes,
    FoldedJob,
    FailingTable,
    FailingProject,
    Excerpt,
    GreenWorkflow,
    Job,
    Conclusion,
    Workflow,
}

#[derive(Default)]
pub struct Draft {
    blocks: Vec<String>,
    cuts: Vec<Cut>,
}

/// The shorter text that a block may become.
struct Cut {
    priority: Priority,
    block: usize,
    shorter: String,
}

impl Draft {
    /// Text that always stays. The caller keeps its size bounded.
    pub fn fixed(&mut self, text: impl Into<String>) {
        self.blocks.push(text.into());
    }

    pub fn optional(&mut self, priority: Priority, text: String) {
        self.shrinking(text, [(priority, String::new())]);
    }

    pub fn shrinking(
        &mut self,
        text: String,
        shorter: impl IntoIterator<Item = (Priority, String)>,
    ) {
        let block = self.blocks.len();
        self.cuts
            .extend(shorter.into_iter().map(|(priority, shorter)| Cut {
                priority,
                block,
                shorter,
            }));
        self.blocks.push(text);
    }

    pub fn lines(&self) -> usize {
        self.blocks
            .iter()
            .map(|block| block.matches('\n').count())
            .sum()
    }

    pub fn append(&mut self, other: Draft) {
        let offset = self.blocks.len();
        self.cuts.extend(other.cuts.into_iter().map(|cut| Cut {
            block: cut.block + offset,
            ..cut
        }));
        self.blocks.extend(other.blocks);
    }

    pub fn fit(mut self, bytes: usize, page: Option<&str>) -> String {
        let mut size: usize = self.blocks.iter().map(String::len).sum();
        if size > bytes {
            let whole = page.map_or(String::new(), |page| {
                format!(" {}.", inert::link("See the full report", Some(page)))
            });
            let notice = format!("\n✂️ Some detail is left out to fit the size limit.{whole}\n");
            size += notice.len();
            self.blocks.push(notice);
            // Among blocks of equal priority, the last is given up first.
            self.cuts
                .sort_by_key(|cut| (cut.priority, std::cmp::Reverse(cut.block)));
            for Cut { block, shorter, .. } in self.cuts {
                if size <= bytes {
                    break;
                }
                size = size - self.blocks[block].len() + shorter.len();
                self.blocks[block] = shorter;
            }
        }
        self.blocks.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_priority_is_cut_first_and_the_cut_is_announced() {
        let mut draft = Draft::default();
        draft.optional(Priority::GreenTable, "green ".repeat(100));
        draft.optional(Priority::Job, "a failed job".to_owned());
        let text = draft.fit(200, None);
        assert!(text.starts_with("a failed job\n✂️"), "{text}");
    }
}
