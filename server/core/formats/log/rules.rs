//! What tools print. A repository adds its own rules with `[[errors]]`.

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use std::sync::{LazyLock, OnceLock};

/// What a line is. From `Diagnosis` on, a line is believed without support from other lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// A test that passed or was skipped, whatever its name says.
    Pass,
    /// An echoed command, a warning, or the news of a retry.
    Harmless,
    /// Says only that something else failed.
    Wrapper,
    /// A line marked as an error, or an exception. Jobs often survive these.
    Error,
    /// A network or machine error, which counts unless the job survived it.
    Outage,
    /// A failed test in a numbered list, where runners also list other things.
    NumberedTest,
    /// A compiler's, a linker's or a linter's error.
    Diagnosis,
    /// A failed test that is named outside the results. Counts only if no `Test` line is found.
    TestMention,
    /// A failed test, whose name is the group `test`.
    Test,
    /// The machine has run out of something, or is gone.
    Exhaustion,
    /// The machine's hardware or driver is at fault, even if a test is what shows it.
    Device,
}
use Role::{
    Device, Diagnosis, Error, Exhaustion, Harmless, NumberedTest, Outage, Pass, Test, TestMention,
    Wrapper,
};

pub struct Rule {
    tool: &'static str,
    pub role: Role,
    pattern: &'static str,
}

const fn rule(tool: &'static str, role: Role, pattern: &'static str) -> Rule {
    Rule {
        tool,
        role,
        pattern,
    }
}

/// For each line the first matching row decides. So a test's name is never taken for an error, and
/// a full disk stands above the compiler error that reports it.
#[rustfmt::skip]
const RULES: &[Rule] = &[
    rule("marks",          Pass, r"^\s*(?:\[info\] +|\.+ +)?(?:✓|✔|√|○|↓|\[\+\] |\[ +(?:OK|PASSED|SKIPPED|RUN) +\]|--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT)|ok +\S|(?:PASS|PASSED|SKIP|SKIPPED|XFAIL|RERUN|Passed|Skipped|UNSUPPORTED)\b|Start +\d+: )"),
    rule("results",        Pass, r"\.\.\. ?(?:ok|OK|ignored|skipped|expected failure)\b|\s(?:PASSED|SKIPPED|XFAIL|RERUN)(?: +[\[(]|$)|\s(?:Passed|OK|SKIP) +[\d.]+ ?s(?:ec)?$|^Test Case .* (?:passed|started)|# (?:TODO|SKIP)\b|\| (?:PASS|SKIP) \|$|\[gw\d+\] (?:\[ *\d+%\] )?(?:PASSED|SKIPPED|XFAIL)"),
    rule("PHP_CodeSniffer", Diagnosis, r"^ *\d+ \| ERROR +\| "),
    rule("Go's t.Log",     Harmless, r"^\s+\S+_test\.go:\d+: "),
    rule("echo",           Harmless, r"^\s*(?:\++ ?[^\s+]|\$ |\[command\]|##\[(?:warning|command|group|notice|section)\]|\d+ +\| )"),

    rule("any tool",       Device, r"uncorrectable ECC error|GPU has fallen off the bus|GPU is lost|Unable to determine the device handle for|Driver/library version mismatch|CUDA driver initialization failed|devices?(?:\(s\))? (?:is/)?are busy or unavailable|GPU Hang|NVRM: Xid|Error 802: system not yet initialized|uncorrectable NVLink error"),

    rule("pytest",         Test, r"^(?:FAILED|ERROR) (?:\[[\d.]+s\] )?(?<test>\S+\.py(?:::\S.*?)?)(?: - |$)"),
    rule("GoogleTest",     Test, r"^\[  FAILED  \] (?<test>[\w/<>]+\.[\w/]+)"),
    rule("ctest",          Test, r"Test +#\d+: (?<test>.+?) \.*(?:\*\*\*(?:Failed|Exception|Timeout|Not Run *[\d.]+ sec)|\w[\w ]*\*\*\*Exception)"),
    rule("lit",            Test, r"^(?:FAIL|UNRESOLVED|XPASS|TIMEOUT): (?<test>\S+ :: \S+)"),
    rule("unittest",       Test, r"^(?:FAIL|ERROR)(?: \[[\d.]+s\])?: (?<test>\w+ \(\S+\))"),
    rule("cargo",          Test, r"^test (?<test>\S.*?) \.\.\. FAILED"),
    rule("nextest",        Test, r"^\s+(?:FAIL|SIGSEGV|SIGABRT|TIMEOUT) \[ *[\d.]+s\] (?:\(.*?\) )?(?<test>\S.*)"),
    rule("Go",             Test, r"^\s*--- FAIL: (?<test>\S+)"),
    rule("Ginkgo",         Test, r"^\s*\[(?:FAIL|Fail|PANICKED!)\] (?<test>\S.*)"),
    rule("Gradle",         Test, r"^(?<test>[^>\s].* > .+) FAILED$"),
    rule("Maven",          Test, r"^(?:\[ERROR\])? {2,3}(?<test>\w*(?:Test|IT|Spec)[\w$]*[.>][\w.>$]+)(?::\d+| »)"),
    rule("sbt",            Test, r"^\[(?:info|error)\] +(?:- (?<test>.+?) \*\*\* FAILED \*\*\*)"),
    rule("sbt, JUnit",     Test, r"^\[error\] Test (?<test>\S+) failed"),
    rule("XCTest",         Test, r": error: -?\[?(?<test>[\w.]+[ .]test\w+)\]? : "),
    rule("Jest",           Harmless, r"^\s*● (?:Console$|(?:Deprecation|Validation) Warning)"),
    rule("systemd",        Harmless, r"^\s*● \S+\.(?:service|socket|timer|mount|target|scope|slice)\b"),
    rule("init scripts",   Error, r"^\s*\[FAIL\] (?:Start|Stopp|Restart|Reload)ing "),
    rule("Jest",           Diagnosis, r"^\s*● Test suite failed to run"),
    rule("Jest",           Test, r"^\s*● (?<test>\S.*)"),
    rule("Vitest",         Test, r"^\s*FAIL +(?<test>\S+ > .+)"),
    rule("Minitest",       Test, r"^(?<test>[A-Z][\w: ]*#test_.*?)(?: \[.*\])?:$"),
    rule("test-unit",      Test, r"^(?:Failure|Error): (?<test>test[_:].*?\([\w:]+\))"),
    rule("EUnit",          Test, r"^\s*(?<test>\S.*?)\.\.\.\*(?:failed|timed out)\*$"),
    rule(".NET",           Test, r"^\s*(?:Failed|failed|X) (?<test>[\w.]+(?:\(.*\))?) [\[(](?:< )?\d[\d ms]*[\])]$"),
    rule("Pester",         Test, r"^\s*\[-\] (?<test>\S.*?)(?: [\d.]+m?s\b| -> )"),
    rule("Robot",          Test, r"^(?<test>\S.*?)(?: :: .*?)? *\| FAIL \|$"),
    rule("Bazel",          Test, r"^(?<test>@?\w*//\S+) +(?:FAILED|TIMEOUT) in "),
    rule("Meson",          Test, r"^\s*\d+/\d+ (?<test>\S.*?) +(?:FAIL|TIMEOUT|ERROR|UNEXPECTEDPASS) +[\d.]+ ?s"),
    rule("TAP",            Test, r"^\s*not ok(?: \d+(?: -)?| -) (?<test>\S.*?)(?: in \d+m?s| # .*)?$"),
    rule("prove",          Test, r"^(?:\[[\d:]+\] )?(?<test>\S+) \.+ ?Dubious, "),
    rule("Clojure",        Test, r"^(?:FAIL|ERROR) in \((?<test>[^)]+)\)"),
    rule("Karma",          Test, r"^\w[\w .]* \([^)]+\) (?<test>\S.*) FAILED$"),
    rule("testthat",       Test, r"^(?:──|--) (?:\d+\. )?(?:Failure|Error)(?: \([^)]*\))?: (?<test>.+?) (?:─|-)"),
    rule("Mocha, RSpec, PHPUnit, ExUnit", NumberedTest, r"^ {0,3}\d{1,4}\) (?<test>\S.*)"),
    rule("pytest",         TestMention, r"^_+ (?:ERROR (?:at \w+ of|collecting) )?(?<test>.*(?:[Tt]est|\.py).*?) _+$"),
    rule("Maven",          TestMention, r"^(?:\[ERROR\] +)?(?<test>\S+)(?: --)? +Time elapsed: .*<<< (?:FAILURE|ERROR)!"),
    rule("ctest",          TestMention, r"^\s+\d+ - (?<test>.+) \((?:Failed|SEGFAULT|Timeout|ILLEGAL|Not Run|[\w ]+ aborted)\)"),
    rule("xUnit",          TestMention, r"^\[xUnit\.net [\d:.]+\] +(?<test>\S.*) \[FAIL\]$"),
    rule("XCTest",         TestMention, r"^Test [Cc]ase '(?<test>.+)' failed"),
    rule("RSpec",          TestMention, r"^rspec \S+ # (?<test>.+)"),
    rule("Test::More",     TestMention, r"^#\s+Failed test '(?<test>.+)'"),
    rule("automake",       TestMention, r"^FAIL: (?<test>[\w./:-]+)(?: \(|$)"),
    rule("pip",            Wrapper, r"^\s*× (?:.* did not run successfully|Encountered error while|Failed to build installable)"),
    rule("ESLint, others", Wrapper, r"^\s*(?:✖|✗|×|✘) \d+ (?:problem|test|of|error)"),
    rule("marks",          TestMention, r"^\s+(?:✕|×|✗|✘|✖) +(?<test>\S.*?)(?:,? \(?[\d.]+ ?m?s\)?|, (?:XCT|expected|failed).*)?$"),

    rule("runner lost",    Exhaustion, r"runner has received a shutdown signal|lost communication with the server|was not acquired by Runner|Job failed \(system failure\)"),
    rule("compilers",      Harmless, r"^\S+: (?:warning|note|remark)\b|^\s*(?:\[?(?i:warn(?:ing)?)\b[\]:]? [^.]*(?:$|\s|\.\s)|npm (?:WARN|warn)|W: )"),
    rule("disk full",      Exhaustion, r"(?i)No space left on device|not enough space on the disk|Disk quota exceeded"),
    rule("out of memory",  Exhaustion, r"Killed signal terminated program|internal compiler error: Killed|unable to execute command: Killed|died due to signal 9|virtual memory exhausted|out of memory allocating|LLVM ERROR: out of memory|error C10(?:60|76):|terminated with signal 9|signal: 9, SIGKILL|OOMKilled"),

    rule("MSBuild",        Wrapper, r"error MSB(?:3073|6006|8066|3721)|error LNK1120|fatal error U1077"),
    rule("gcc, clang",     Diagnosis, r"\S:\d+(?::\d+)?: (?:fatal error|error|Error|ERROR|internal compiler error)(?:\[\S+\])?:(?: |$)"),
    rule("MSVC, nvcc, C#, tsc", Diagnosis, r"\(\d+(?:, ?\d+)*\) ?: (?:fatal |catastrophic |internal )?error(?: [A-Z]\w*\d+| #[\w-]+)? ?:|\S:\d+:\d+ - error\b|^error TS\d+: |: error (?:CS|NU|NETSDK|MSB|FS)\d+:"),
    rule("ptxas, nvlink",  Diagnosis, r"\b(?:ptxas|nvlink|nvcc|fatbinary)(?: .*;)? +(?:error|fatal) *:"),
    rule("linkers",        Diagnosis, r"undefined reference to |multiple definition of |\b(?:ld|ld\.\w+|lld|lld-link|mold)(?:\.exe)?: (?:error: |fatal: |cannot find |library .*not found)|error LNK\d+|^Undefined symbols for architecture|relocation truncated to fit"),
    rule("compiler driver", Diagnosis, r"\b(?:gcc|g\+\+|c\+\+|cc1\w*|clang(?:\+\+)?)[\d.-]*: (?:fatal )?error: (?:unrecognized|unknown|unsupported|invalid|no such file|.*: No such file)|Command line error D\d+"),
    rule("CMake, autoconf", Diagnosis, r"^\s*CMake Error\b|^configure: error: "),
    rule("ninja, make",    Diagnosis, r"^ninja: (?:error|fatal): |\*\*\* No rule to make target"),
    rule("rustc",          Diagnosis, r"^error\[E\d+\]: "),
    rule("javac, Kotlin, Scala", Diagnosis, r"^\[(?:ERROR|error)\] (?:-- .*)?\S+\.(?:java|kt|scala|groovy):\[?\d+|^e: \S+\.kts?\b"),
    rule("Go",             Diagnosis, r"^(?:vet: )?\S+\.go:\d+:\d+: "),
    rule("Elixir, Xcode",  Diagnosis, r"^\*\* \((?:Compile|Syntax)Error\)|^❌\S* +\S+:\d+"),
    rule("Catch2, doctest", Diagnosis, r"^\S.*(?::\d+|\(\d+\)): (?:FAILED:|(?:FATAL )?ERROR: (?:CHECK|REQUIRE))"),
    rule("Python's doctest", Diagnosis, r"^Failed example:$"),
    rule("sanitizers",     Diagnosis, r"(?:ERROR: \w+|WARNING: (?:Thread|Memory)|SUMMARY: (?:Address|Thread|Memory))Sanitizer: "),
    rule("ESLint, stylelint", Diagnosis, r"^\s+\d+:\d+ +(?:error|✖) +\S"),
    rule("linters",        Diagnosis, r"^\S+\.pyi?:\d+:\d+: [A-Z]+\d+\b|^\S+\.rb:\d+:\d+: [CWEF]: |^\S+\.md: ?\d+\S* (?:error )?MD\d+|\^-*\^? SC\d+"),
    rule("formatters",     Diagnosis, r"^[Ww]ould reformat:? \S|^\[warn\] \S+\.\w+$|^Diff in \S+\.\w+|^ERROR: \S+ Imports are incorrectly sorted"),
    rule(".NET",           Diagnosis, r"^The active test run was aborted\. Reason: "),
    rule("git",            Diagnosis, r"^CONFLICT \("),
    rule("time limit",     Diagnosis, r"has timed out after \d+ minutes|exceeded the maximum (?:execution time|time limit)|\breturning 124\b|^No output has been received in the last|^Too long with no output|execution took longer than \w+ seconds"),

    rule("any tool",       Harmless, r"^\s*(?:\[?(?i:warn(?:ing)?)\b|-- )|: (?:warning|note|remark)\b|Warning: |\b(?i:retrying|will retry)\b|\(ignored\)$"),
    rule("network",        Outage, r"(?i)(?:Could not|unable to) resolve host|Temporary failure (?:in name resolution|resolving)|Connection (?:timed out|reset by peer)|Network is unreachable|Read ?timed? ?out|read operation timed out|Failed to (?:download|fetch) .*(?:attempts|Connection|timed out|50[234])|download has timed out|rate limit exceeded|toomanyrequests|TLS handshake timeout|i/o timeout|\b50[234]\b.{0,20}(?:Bad Gateway|Service Unavailable|Gateway Time-?out)|returned error: (?:50[234]|429)|curl: \((?:6|7|28|35|56)\)|\bE(?:CONNRESET|TIMEDOUT|AI_AGAIN)\b|couldn't connect to 'http|Failed to connect to \S+ port (?:443|80)\b|fatal: early EOF|RPC failed; curl"),
    rule("out of memory",  Outage, r"Cannot allocate memory|^Killed$|: line \d+: +\d+ Killed\b|exit code 137\b"),
    rule("GPU missing",    Outage, r"Failed to initialize NVML|NVIDIA-SMI has failed|no CUDA-capable device is detected|No (?:CUDA|HIP) GPUs are available|hipErrorNoDevice|CUDA driver version is insufficient|could not select device driver|nvidia-container-cli: \w+ error|(?i:failed to detect (?:any )?GPUs)|^No devices were found|ROCk module is NOT loaded|Unable to open /dev/kfd"),
    rule("docker",         Outage, r"Cannot connect to the Docker daemon"),

    rule("exit codes",     Wrapper, r"(?i)\b(?:exit(?:ed)?(?: with)?(?: non-zero)?(?: (?:error|exit))? (?:code|status|value):? ?'?-?\d+|exited with \d+|returned (?:a )?non-zero|returned \d+ exit status|did not complete successfully|\(exit(?: code)?:? \d+\)|error code \d+$)"),
    rule("make, ninja",    Wrapper, r"make(?:\[\d+\])?: \*\*\* |^ninja: build stopped|^FAILED: |recipe for target .* failed|^Errors while running CTest|linker command failed|^\d+ errors? generated|^compilation terminated"),
    rule("npm, yarn",      Wrapper, r"ELIFECYCLE|ERR_PNPM_RECURSIVE|^npm (?:ERR!|error)(?: *$| +(?:errno|code \d|Test failed|Failed at|Lifecycle|command|This is|A complete|Please|path|workspace|location|Linux|Darwin|argv|node|npm|Make sure|If |not with|Tell|You can|Or if|There is|/|\S+@\S+ \S+: `))"),
    rule("Maven, Gradle",  Wrapper, r"^(?:\[\w+\] )?BUILD FAIL|^FAILURE: Build|^> Task .* FAILED|^\[ERROR\](?: *$| +(?:-> \[Help|\[Help|To see the full|Re-run Maven|For more information|After correcting|mvn |Please refer|COMPILATION ERROR|Failures:|Errors:|Tests run:))|There (?:are test failures|were failing tests)|^\[error\] .*(?:Total time|Compilation failed|TestsFailedException|errors? found)"),
    rule("prove, tar, TeX, valgrind", Wrapper, r"^\s+Parse errors: No plan|^BEGIN failed--|^tar: (?:Error is not recoverable|Child returned|Exiting with)|^! +(?:==> Fatal error|Emergency stop)|^==\d+== ERROR SUMMARY"),
    rule("others",         Wrapper, r"^\s*(?:(?i:error|fatal): ?)?(?:could not compile|aborting due to|test failed, to rerun|build failed|subprocess-exited-with-error|Build did NOT complete|InvocationError|Job failed|Command failed:?$|Bad exit status|(?i:(?:some|\d+|the) )?(?i:tests?|build|checks?|command) failed\.?$)|^The command .(?:[^\x22]*$|.*. (?:failed|exited))|^rake aborted|^RPM build errors|^Copr build error|^ERROR: Exception\(|^The operation was canceled|^Your build has been stopped|^\*\* \w+ FAILED \*\*"),

    rule("shell",          Error, r": (?:command )?not found$|^No match for argument|nothing provides |is not recognized as (?:an internal|the name of|a name of)|^\S+: .*: (?:No such file or directory|Permission denied|unbound variable)$|: syntax error\b"),
    rule("Gradle",         Error, r"^Execution failed for task "),
    rule("valgrind",       Error, r"^==\d+== (?:Invalid (?:read|write|free)|Mismatched free|Conditional jump|Use of uninitialised|.* are definitely lost in)"),
    rule("TeX, Perl, Lua", Error, r"^! [A-Z]\w+ |^Can't locate \S+ in @INC|^lua\S*: \S+:\d+: "),
    rule("exception",      Error, r"^\s*(?:E +|Caused by: |Uncaught |Exception in thread \S+ )?(?:\w+(?:\.|::))*\w*(?:Error|Exception)(?: \[\w+\])?: \S|panicked at |^panic: |^\*\* \(\w|Segmentation fault|terminate called after|Assertion .* failed|Error response from daemon: "),
    rule("any tool",       Error, r"^\s*(?:error|ERROR|fatal|FATAL|Error|E)(?:\[\S+\])?: \S|^\[(?:ERROR|error)\] +\S|^npm (?:ERR!|error) |^[\w./-]+: (?:fatal )?error: |An error occurred \("),
];

/// One automaton for all rules has more states on real logs than its cache holds.
const RULES_IN_A_SET: usize = 16;

/// On bytes and without Unicode classes, each set stays one fast automaton.
static RULE_SETS: LazyLock<Vec<RegexSet>> = LazyLock::new(|| {
    let set = |rules: &[Rule]| {
        RegexSetBuilder::new(rules.iter().map(|rule| rule.pattern))
            .unicode(false)
            .dfa_size_limit(2 << 20)
            .build()
            .expect("valid expressions")
    };
    RULES.chunks(RULES_IN_A_SET).map(set).collect()
});

/// A row of the table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Match {
    pub role: Role,
    row: usize,
}

pub fn first_match(line: &str) -> Option<Match> {
    let row = RULE_SETS.iter().enumerate().find_map(|(number, set)| {
        let in_set = set.matches(line.as_bytes()).into_iter().next()?;
        Some(number * RULES_IN_A_SET + in_set)
    })?;
    Some(Match {
        role: RULES[row].role,
        row,
    })
}

impl Match {
    /// The tool's name in the table of rules.
    pub fn tool(self) -> &'static str {
        RULES[self.row].tool
    }

    /// Most logs need few of the rules one by one, so each is compiled when it is first needed.
    pub fn test_name(self, line: &str) -> Option<String> {
        static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
        let compile = || {
            RegexBuilder::new(RULES[self.row].pattern)
                .unicode(false)
                .build()
                .expect("a valid expression")
        };
        let name = COMPILED[self.row]
            .get_or_init(compile)
            .captures(line.as_bytes())?
            .name("test")?;
        Some(String::from_utf8_lossy(name.as_bytes()).trim().to_owned())
    }
}
