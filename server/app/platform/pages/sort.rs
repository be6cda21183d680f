//! The order that a page's query asks for.

use super::{Column, Params};
use std::cmp::Ordering;

/// A key, with a minus before it to reverse it.
pub struct Sort<'a> {
    params: &'a Params,
    pub key: &'a str,
    is_reversed: bool,
    anchor: &'a str,
}

impl<'a> Sort<'a> {
    pub fn of(params: &'a Params, by_default: &'a str, anchor: &'a str) -> Self {
        let given = params.get("sort").unwrap_or(by_default);
        Self {
            params,
            key: given.trim_start_matches('-'),
            is_reversed: given.starts_with('-'),
            anchor,
        }
    }

    pub fn apply<T>(&self, items: &mut [T], order: impl Fn(&T, &T) -> Ordering) {
        items.sort_by(|a, b| {
            if self.is_reversed {
                order(b, a)
            } else {
                order(a, b)
            }
        });
    }

    /// Makes the column's heading sort by `key`, or reverse that order.
    pub fn by(&self, key: &str, mut column: Column) -> Column {
        let mut next = key.to_owned();
        if key == self.key && self.is_reversed {
            column.heading.sign = "↑";
        } else if key == self.key {
            column.heading.sign = "↓";
            next.insert(0, '-');
        }
        column.heading.href = Some(self.params.with("sort", &next).link(self.anchor));
        column
    }
}
