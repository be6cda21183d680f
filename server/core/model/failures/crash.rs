//! Recognises an abnormal end: a crash or a hang. It is a failure of its own, whatever else failed.

use crate::model::text::built_in;
use regex::Regex;
use std::sync::LazyLock;

/// Matches only what ends a process. A test that times out waiting is an ordinary failure.
static ABNORMAL_END: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?x)
          (?i: segmentation\x20(?:fault|violation) | \b segfault \b | \b bus\x20error | illegal\x20instruction )
        | \b SIG(?:SEGV|ABRT|BUS|ILL|FPE) \b | core\x20dumped | Floating\x20point\x20exception
        | (?: ^ | \d\x20 ) Abort(?:ed|\x20trap) (?: $ | \x20\x20 | :\x20\d ) | signal:\x20aborted | Subprocess\x20aborted
        | terminate\x20called | Fatal\x20Python\x20error | ^ (?:panic|fatal\x20error): \x20 (?:runtime|test\x20timed|all\x20goroutines|concurrent|.*\[recovered)
        | has\x20overflowed\x20its\x20stack | [Aa]ccess\x20violation | host\x20process\x20crashed
        | forked\x20VM\x20terminated | worker\x20\S+\x20crashed | JavaScript\x20heap\x20out\x20of\x20memory
        | \*\*\*Timeout | ^Timeout$ | \+\x20Timeout\x20\+ | has\x20timed\x20out\x20after\x20\d+\x20minutes
        | exceeded\x20the\x20maximum\x20(?:execution\x20time|time\x20limit)
        | (?: (?i: exit(?:ed)? (?:\x20with)? \x20 (?:code|status) :? ) | \]\x20Error ) \x20 '?
          (?: 124 | 13[24569] | -107374\d{4} | 32212\d{5} ) \b",
    )
});

/// A shell names the process that died by its id, which differs in every run.
static PROCESS_ID: LazyLock<Regex> = LazyLock::new(|| built_in(r"(?:line )?\d+: +\d+ "));

pub fn is_abnormal_end(line: &str) -> bool {
    ABNORMAL_END.is_match(line.trim())
}

pub(crate) fn without_process_id(line: &str) -> std::borrow::Cow<'_, str> {
    PROCESS_ID.replace(line, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_ends_a_process_is_an_abnormal_end() {
        for line in [
            "./run.sh: line 4:  811 Segmentation fault      (core dumped) ./unit",
            "./run.sh: line 4:  811 Aborted                 ./unit",
            "make: *** [Makefile:9: check] Error 139",
            "Process completed with exit code 134.",
            "Process completed with exit code -1073741819.",
            "3/3 Test #3: sort ....***Timeout  10.01 sec",
            "panic: test timed out after 10m0s",
        ] {
            assert!(is_abnormal_end(line), "{line}");
        }
        for line in [
            "TimeoutError: no reply within 5 s",
            "FAILED t.py::test_segfault_handler - assert 0",
            "Process completed with exit code 1.",
            "exit code 1390",
            "Aborted the upload",
        ] {
            assert!(!is_abnormal_end(line), "{line}");
        }
    }
}
