//! Which lines of a log matter. A repository adds its own with `[[errors]]`.

use crate::model::ErrorKind::{self, Code, Infrastructure};

/// How much a line explains. The weightiest line of the failed step is the error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Says that something failed, and little else.
    Symptom,
    /// Often printed and survived, as by a retry: the last one counts, and only if nothing better follows or precedes.
    Suspect,
    /// A tool's own diagnosis: the first one counts.
    Cause,
    /// The repository's own rule.
    Configured,
}
use Weight::{Cause, Suspect, Symptom};

/// Lines that only look like errors.
pub const HARMLESS: &str = r"(?x)
      ^\s*(?: \++\x20 | \#\#\[(?:warning|command|group|debug|notice)\] | \d+\x20+\|\x20 | (?i:warn(?:ing)?\b) | --\x20 )
    | :\x20(?:warning|note|remark)\b | Warning: | \b(?i:retrying|will\x20retry)\b | \(ignored\)$";

/// For each line the first matching row decides, so a full disk stands above the compiler error that reports it.
#[rustfmt::skip]
pub const RULES: &[(&str, Weight, ErrorKind, &str)] = &[
    // Test runners come first: a test that quotes a network or disk error is still a failed test.
    ("pytest",        Cause,   Code,           r"^(?:FAILED|ERROR) (?:\[[\d.]+s\] )?\S+\.py(?:::| - |$)"),
    ("GoogleTest",    Cause,   Code,           r"^(?:\d+: )?\[  FAILED  \] \S+\.\S+"),
    ("ctest",         Cause,   Code,           r"Test +#\d+: .*(?:\*\*\*(?:Failed|Exception|Timeout|Not Run *[\d.]+ sec)|aborted\*\*\*)"),
    ("lit, unittest", Cause,   Code,           r"^(?:FAIL|UNRESOLVED|XPASS|TIMEOUT): \S+ (?::: |\()|^ERROR: \w+ \(\S+\)"),
    ("Catch2",        Cause,   Code,           r"^\S.*(?::\d+|\(\d+\)): FAILED:"),
    ("cargo, go",     Cause,   Code,           r"^test \S+ \.\.\. FAILED|^\s+FAIL \[ *[\d.]+s\] |^\s*--- FAIL: "),

    ("runner lost",   Cause,   Infrastructure, r"runner has received a shutdown signal|lost communication with the server|was not acquired by Runner|Job failed \(system failure\)"),
    ("disk full",     Cause,   Infrastructure, r"(?i)No space left on device|not enough space on the disk|Disk quota exceeded"),
    ("out of memory", Cause,   Infrastructure, r"Killed signal terminated program|internal compiler error: Killed|unable to execute command: Killed|died due to signal 9|virtual memory exhausted|out of memory allocating|LLVM ERROR: out of memory|error C10(?:60|76):|terminated with signal 9|signal: 9, SIGKILL|OOMKilled"),

    ("gcc, clang",    Cause,   Code,           r"\S:\d+(?::\d+)?: (?:fatal error|error|Error|internal compiler error): "),
    ("MSVC, nvcc",    Cause,   Code,           r"\(\d+(?:, ?\d+)?\) ?: (?:fatal |catastrophic |internal )?error(?: [A-LN-Z]\w*\d+| #[\w-]+)? ?:"),
    ("ptxas, nvlink", Cause,   Code,           r"\b(?:ptxas|nvlink|nvcc|fatbinary)(?: .*;)? +(?:error|fatal) *:"),
    ("linkers",       Cause,   Code,           r"undefined reference to |multiple definition of |\b(?:ld|ld\.\w+|lld|lld-link|mold)(?:\.exe)?: (?:error: |fatal: |cannot find |library .*not found)|error LNK\d+|^Undefined symbols for architecture|relocation truncated to fit"),
    ("compiler driver", Cause, Code,           r"\b(?:gcc|g\+\+|c\+\+|cc1\w*|clang(?:\+\+)?)[\d.-]*: (?:fatal )?error: (?:unrecognized|unknown|unsupported|invalid|no such file|.*: No such file)|Command line error D\d+"),
    ("CMake",         Cause,   Code,           r"^\s*CMake Error\b"),
    ("ninja, make",   Cause,   Code,           r"^ninja: (?:error|fatal): |\*\*\* No rule to make target"),
    ("rustc",         Cause,   Code,           r"^error\[E\d+\]: "),
    ("sanitizers",    Cause,   Code,           r"ERROR: \w+Sanitizer: "),

    ("network",       Suspect, Infrastructure, r"(?i)Could not resolve host|Temporary failure (?:in name resolution|resolving)|Connection (?:timed out|reset by peer)|Network is unreachable|Read ?timed? ?out|read operation timed out|Failed to (?:download|fetch) .*(?:attempts|Connection|timed out|50[234])|download has timed out|rate limit exceeded|toomanyrequests|TLS handshake timeout|i/o timeout|\b50[234]\b.{0,20}(?:Bad Gateway|Service Unavailable|Gateway Time-?out)|returned error: (?:50[234]|429)|curl: \((?:6|7|28|35|56)\)|\bE(?:CONNRESET|TIMEDOUT|AI_AGAIN)\b|couldn't connect to 'http|Failed to connect to \S+ port (?:443|80)\b|fatal: early EOF|RPC failed; curl"),
    ("out of memory", Suspect, Infrastructure, r"Cannot allocate memory|^Killed$|: line \d+: +\d+ Killed\b|exit code 137\b"),
    ("GPU lost",      Suspect, Infrastructure, r"Failed to initialize NVML|NVIDIA-SMI has failed|uncorrectable ECC error"),
    ("time limit",    Cause,   Code,           r"has timed out after \d+ minutes|exceeded the maximum execution time|\breturning 124\b"),
    ("missing tool",  Suspect, Code,           r": (?:command )?not found$|is not recognized as (?:an internal|the name of|a name of)"),
    ("container",     Suspect, Code,           r"Error response from daemon: "),
    ("exception",     Suspect, Code,           r"^(?:E +)?(?:\w+\.)*\w*(?:Error|Exception): \S|panicked at |Segmentation fault|terminate called after|Assertion .* failed"),
    ("GoogleTest",    Suspect, Code,           r"^\S+:\d+: Failure$"),

    ("any tool",      Symptom, Code,           r"^\s*(?:error|ERROR|fatal|FATAL|Error|npm ERR!|npm error)[: ]|: (?:fatal )?error\b|^FAILED: |^##\[error\]|make(?:\[\d+\])?: \*\*\* "),
];
