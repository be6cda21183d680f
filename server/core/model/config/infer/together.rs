//! Tags from what the names of a run have in common, position by position.

use super::one_name::{self, STANDARDS, parts, recognise, spellings};
use crate::model::text::built_in;
use crate::model::{PROJECT, Tags, limits};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

pub const OS_FAMILY: &str = "os_family";

/// Ruby's and CMake's versions look similar, but usually lie outside this range.
static PYTHON_VERSION: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^(?:3\.(?:[6-9]|1[0-5])t?(?:-dev)?|pypy.*|graalpy.*)$"));
static OTHER_VERSIONS: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?i)cmake|alpine|scala|perl|kafka|gtk|redis|django|rabbit"));
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| built_in(r#"(?:^|[\s(,])-D(\w{1,60})(?::\w+)?=("[^"]*"|[^\s,)]+)"#));
/// Spellings with a space in them. Each group is a tag, and holds its value.
static SPACED: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?xi) (?: 🐍 | \bpython ) \x20 (?<python> [23]\.\d+t? ) \b
        | \b (?<compiler> (?: gcc | clang | msvc | nvhpc | icc | xcode ) \x20 \d+ (?:\.\d+)* ) \b
        | \b (?<os> (?: ubuntu | macos | windows | debian | fedora | centos ) \x20 \d+ (?:\.\d+)* ) \b",
    )
});

/// The systems, also inside a name such as `cross_linux_to_win64`. Each group is one system.
static SYSTEM: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?xi) (?: ^ | [^a-z] )
        (?: ( linux | ubuntu | debian | fedora | centos | alpine )
          | ( windows | win(?:32|64) | mingw | msvc )
          | ( macos | osx | darwin ) )",
    )
});

/// Returns the tags of each name.
pub fn tags(names: &[&str]) -> Vec<Tags> {
    let mut jobs: Vec<Named> = names.iter().map(|name| Named::read(name)).collect();
    let mut siblings: BTreeMap<Vec<&str>, Vec<usize>> = BTreeMap::new();
    for (index, job) in jobs.iter().enumerate() {
        siblings.entry(job.heads.clone()).or_default().push(index);
    }
    for indexes in siblings.values() {
        let mut group: Vec<Named> = indexes
            .iter()
            .map(|&index| std::mem::take(&mut jobs[index]))
            .collect();
        if is_prose(&group) {
            group
                .iter_mut()
                .for_each(Named::keep_only_what_is_spelled_out);
        } else {
            name_the_positions(&mut group);
        }
        for (&index, job) in indexes.iter().zip(group) {
            jobs[index] = job;
        }
    }
    jobs.iter_mut().for_each(Named::read_further_spellings);
    jobs.iter_mut().for_each(Named::remove_ambiguous_system);
    add_os_families(&mut jobs);
    jobs.into_iter().map(|job| job.tags).collect()
}

#[derive(Default)]
struct Named<'a> {
    name: &'a str,
    /// What the jobs of one matrix share: the first and the last part of the name, without values.
    heads: Vec<&'a str>,
    values: Vec<&'a str>,
    tags: Tags,
}

impl<'a> Named<'a> {
    fn read(name: &'a str) -> Self {
        let parts = parts(name);
        let last_head = parts.last().and_then(|last| last.head.rsplit(']').next());
        Self {
            name,
            heads: parts
                .first()
                .map(|first| first.head)
                .into_iter()
                .chain(last_head)
                .collect(),
            values: parts
                .iter()
                .flat_map(|part| part.values.iter().copied())
                .take(limits::TAGS_PER_JOB / 2)
                .collect(),
            tags: one_name::tags(name),
        }
    }

    fn remove(&mut self, tag: &str) {
        self.tags = self.tags.only(|name| name != tag);
    }

    /// GitHub puts a matrix's values in brackets at the end of a name, or of a part of it.
    fn has_bracketed_values(&self) -> bool {
        let mut parts = self.name.split(" / ");
        parts.any(|part| part.contains('(') && (part.ends_with([')', '.']) || part.contains("): ")))
    }

    fn keep_only_what_is_spelled_out(&mut self) {
        let has_caller = self.name.contains(" / ");
        self.tags = self
            .tags
            .only(|tag| !tag.starts_with("axis") && (tag != PROJECT || has_caller));
        // A name such as "Linux->Windows cross" belongs to neither system alone.
        let spelled: Vec<_> = spellings(self.name).collect();
        for one in &spelled {
            if spelled
                .iter()
                .any(|other| other.tag == one.tag && other.value != one.value)
            {
                self.remove(one.tag);
            }
        }
    }

    fn names_several_systems(&self) -> bool {
        let system = |groups: regex::Captures| groups.iter().skip(1).position(|one| one.is_some());
        let systems: BTreeSet<_> = SYSTEM.captures_iter(self.name).map(system).collect();
        systems.len() > 1
    }

    /// A value of the matrix stands, but `linux_to_windows` belongs to neither system alone.
    fn remove_ambiguous_system(&mut self) {
        let is_a_value = self
            .tags
            .get("os")
            .is_some_and(|os| self.values.contains(&os));
        if !is_a_value && self.names_several_systems() {
            self.remove("os");
        }
    }

    fn read_further_spellings(&mut self) {
        for groups in SPACED.captures_iter(self.name).take(limits::TAGS_PER_JOB) {
            for tag in SPACED.capture_names().flatten() {
                let Some(value) = groups.name(tag).map(|found| found.as_str()) else {
                    continue;
                };
                if self
                    .tags
                    .get(tag)
                    .is_none_or(|known| value.starts_with(known))
                {
                    self.tags.set(tag, value);
                }
            }
        }
        if !self.name.contains("-D") {
            return;
        }
        let pairs = self
            .tags
            .iter()
            .filter(|(tag, value)| !(tag.starts_with("axis") && value.starts_with("-D")));
        self.tags = pairs.collect();
        for groups in DEFINITION
            .captures_iter(self.name)
            .take(limits::TAGS_PER_JOB / 4)
        {
            let tag = match &groups[1] {
                key if key.ends_with("CXX_STANDARD") || key.ends_with("CXX_STD") => {
                    "std".to_owned()
                }
                "CMAKE_BUILD_TYPE" => "build_type".to_owned(),
                "CMAKE_CXX_COMPILER" => "compiler".to_owned(),
                key => key.to_ascii_uppercase(),
            };
            self.tags.set(&tag, groups[2].trim_matches('"'));
        }
    }
}

/// Whether the commas in these names are a sentence's, and not a matrix's.
fn is_prose(group: &[Named]) -> bool {
    if group.iter().all(|job| job.values.is_empty()) {
        return group.iter().all(|job| !job.name.contains(" / "));
    }
    if group
        .iter()
        .all(|job| job.values.is_empty() || job.has_bracketed_values())
    {
        return false;
    }
    let mut values = group.iter().flat_map(|job| &job.values);
    let has_phrases = values
        .any(|value| value.contains(' ') && !value.starts_with('-') && recognise(value).is_none());
    let is_ragged = group
        .iter()
        .any(|job| job.values.len() != group[0].values.len());
    has_phrases || is_ragged || (group.len() == 1 && !group[0].name.contains(" / "))
}

fn name_the_positions(group: &mut [Named]) {
    let positions = group
        .iter()
        .map(|job| job.values.len())
        .max()
        .unwrap_or_default();
    for position in 0..positions {
        let axis = format!("axis{}", position + 1);
        let column: Vec<&str> = group
            .iter()
            .filter_map(|job| job.values.get(position).copied())
            .collect();
        let meaning = meaning_of(&column, group);
        for job in group.iter_mut() {
            let Some(&value) = job.values.get(position) else {
                continue;
            };
            match meaning {
                Some(tag) if job.tags.get(&axis).is_some() && job.tags.get(tag).is_none() => {
                    job.remove(&axis);
                    job.tags.set(tag, value);
                }
                // The value looked like a C++ standard, but the other jobs' values at this position
                // do not.
                None if job.tags.get("std") == Some(value) && job.tags.get(&axis).is_none() => {
                    job.remove("std");
                    job.tags.set(&axis, value);
                }
                _ => {}
            }
        }
    }
}

/// Infers the tag that the values at one position belong to.
fn meaning_of(column: &[&str], group: &[Named]) -> Option<&'static str> {
    let is_most = |count: usize| 2 * count >= column.len();
    let mut counts: BTreeMap<&'static str, usize> = BTreeMap::new();
    for spelling in column.iter().filter_map(|value| recognise(value)) {
        *counts.entry(spelling.tag).or_default() += 1;
    }
    if let [(tag, count)] = counts.into_iter().collect::<Vec<_>>()[..]
        && is_most(count)
    {
        return Some(tag);
    }
    let pythons = column
        .iter()
        .filter(|value| PYTHON_VERSION.is_match(value))
        .count();
    if is_most(pythons)
        && !group[0]
            .heads
            .iter()
            .any(|head| OTHER_VERSIONS.is_match(head))
    {
        return Some("python");
    }
    // Beside a bare gcc or clang, the number may be its version.
    let has_its_version = |compiler: &str| {
        compiler.ends_with(|c: char| c.is_ascii_digit()) || compiler.eq_ignore_ascii_case("msvc")
    };
    let is_of_cpp = group
        .iter()
        .filter_map(|job| job.tags.get("compiler"))
        .any(has_its_version);
    (is_of_cpp && column.iter().all(|value| STANDARDS.contains(value))).then_some("std")
}

/// Adds `os_family` only if a family has several members, since otherwise `os` says the same.
fn add_os_families(jobs: &mut [Named]) {
    let family_of = |job: &Named| {
        if job.names_several_systems() {
            return None;
        }
        let only_on_windows = job
            .tags
            .get("compiler")
            .filter(|name| name.to_ascii_lowercase().starts_with("msvc"));
        let os = job.tags.get("os").or(only_on_windows.map(|_| "windows"))?;
        let family = os
            .split(|c: char| !c.is_ascii_alphabetic())
            .next()?
            .to_ascii_lowercase();
        Some(if family == "osx" {
            "macos".to_owned()
        } else {
            family
        })
    };
    let members: BTreeSet<_> = jobs
        .iter()
        .filter_map(|job| Some((family_of(job)?, job.tags.get("os")?)))
        .collect();
    let families: BTreeSet<_> = members.iter().map(|(family, _)| family).collect();
    if families.len() > 1 && members.len() > families.len() {
        for job in jobs {
            if let Some(family) = family_of(job) {
                job.tags.set(OS_FAMILY, &family);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    /// The tags of the last name.
    fn last(names: &[&str]) -> String {
        let tags = super::tags(names).pop().unwrap();
        tags.iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_position_means_what_its_values_have_in_common() {
        assert_eq!(
            last(&["t (gcc-13, 20)", "t (msvc, 17)"]),
            "compiler=msvc project=t std=17"
        );
        assert_eq!(
            last(&["t (gcc-13)", "t (clang-17)", "t (zig)"]),
            "compiler=zig project=t"
        );
        assert_eq!(
            last(&["t (gcc-13, 12)", "t (gcc-13, 11)"]),
            "axis2=11 compiler=gcc-13 project=t"
        );
        assert_eq!(last(&["t (3.12)", "t (3.9)"]), "project=t python=3.9");
        assert_eq!(last(&["t (3.1)", "t (3.3)"]), "axis1=3.3 project=t");
        assert_eq!(last(&["t (18)", "t (20)"]), "axis1=20 project=t");
        assert_eq!(
            last(&["t (-DCMAKE_CXX_STANDARD=20 -DLTO=ON)"]),
            "LTO=ON project=t std=20"
        );
        assert_eq!(
            last(&["t (macos-14)", "t (windows-latest)", "t (windows-2022)"]),
            "os=windows-2022 os_family=windows project=t"
        );
    }

    #[test]
    fn a_job_that_names_two_systems_is_of_neither_family() {
        let with = |name| last(&["t (linux)", "t (macos-13)", "t (macos-14)", name]);
        assert_eq!(with("linux_x64"), "os=linux os_family=linux");
        assert_eq!(with("linux_cross_windows"), "");
        assert_eq!(with("t (linux, win64)"), "axis2=win64 os=linux project=t");
    }

    #[test]
    fn prose_gives_only_what_it_spells_out() {
        assert_eq!(last(&["slow checks, no wallet, i686"]), "arch=i686");
        assert_eq!(last(&["Linux to Windows cross, no tests"]), "");
        assert_eq!(last(&["Alpine (musl), static"]), "os=Alpine");
        assert_eq!(
            last(&["w / 12.5, arm64", "w / 11.8, arm64"]),
            "arch=arm64 axis1=11.8 project=w"
        );
    }
}
