//! Output of any size.

use serde_json::json;
use tests::{
    binary::Run,
    probe::{Op, sh},
    scratch::Scratch,
};

use super::resume;

#[test]
fn a_resume_reuses_a_result_of_any_size() {
    let scratch = Scratch::default();
    let flood = Op::Run("echo ran >> notes; yes | head -c 40000000; echo end".into(), None);
    scratch.cast(&[Op::Seq(vec![flood, sh("cat go")])]).run().exits(1);
    scratch.write("repo/go", "");
    let run = resume(&scratch).run().exits(0).result()[0][0].take();
    assert_eq!((&run["bytes"], &run["last"]), (&json!(40_000_004), &json!("end")));
    assert_eq!(scratch.read("repo/notes"), "ran\n");
}

#[test]
fn test_results_are_read_from_the_middle_of_long_output_and_from_both_streams() {
    let scratch = Scratch::default();
    let token = format!("ghp_{}", "A1".repeat(18));
    scratch.write("repo/failure", &format!("FAILED t.py::a[{token}]\n1 failed in 0.1s\n"));
    let tests = "seq 30000; cat failure; seq 30000; echo '2 passed in 0.1s' >&2";
    let ran = scratch.cast(&[Op::Tests(tests.into())]).run().exits(0);
    let summaries = json!([{ "failed": 1 }, { "passed": 2 }]);
    let pytest = json!({ "summaries": summaries, "failed": ["t.py::a[[secret]]"] });
    assert_eq!(ran.result(), json!([{ "pytest": pytest }]));
}

#[cfg(target_os = "linux")]
mod memory {
    use std::fs;

    use pacts::shell::Output;
    use serde_json::Value;
    use tests::binary::Background;

    use super::{super::WAIT, *};

    /// The run, and the size of its file.
    #[track_caller]
    fn in_little_memory(command: &str, millis: Option<u64>) -> (Value, u64) {
        let scratch = Scratch::default();
        let steps = [Op::Run(command.into(), millis), sh(WAIT)];
        let mut cast = Background::start(&mut scratch.cast(&steps));
        // However long the flood takes, the cast's own timeout ends this wait.
        while !scratch.path("repo/waiting").exists() && cast.child.try_wait().unwrap().is_none() {
            // Without the program's own code, of which a debug build maps 30 to 45 MiB.
            let status = fs::read_to_string(format!("/proc/{}/status", cast.child.id())).unwrap();
            let data = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
            assert!(data.parse::<u32>().unwrap() < 14 * 1024, "{data} KiB");
            std::thread::sleep(std::time::Duration::from_millis(5));
        }

        scratch.write("repo/go", "");
        let ran = cast.wait().exits(0);
        assert!(ran.stdout.len() < 200_000, "{} bytes were printed", ran.stdout.len());
        let run = ran.result()[0].take();
        let size = fs::metadata(run["file"].as_str().unwrap()).unwrap().len();
        (run, size)
    }

    #[test]
    fn a_gigabyte() {
        let (run, size) =
            in_little_memory("yes $(seq 35) | head -c 1000000000; echo; echo end", None);
        assert_eq!((&run["bytes"], &run["last"]), (&json!(1_000_000_005), &json!("end")));
        assert_eq!(size, Output::ON_DISK);
    }

    #[test]
    fn one_line_of_50_megabytes() {
        let (run, size) = in_little_memory(r"head -c 50000000 /dev/zero | tr '\0' x", None);
        assert_eq!((&run["bytes"], size), (&json!(50_000_000), 50_000_000));
    }

    #[test]
    fn output_without_end() {
        let (run, size) = in_little_memory("yes", Some(3000));
        assert_eq!((&run["exit"], &run["last"]), (&json!("timed_out"), &json!("y")));
        assert_eq!(size, run["bytes"].as_u64().unwrap().min(Output::ON_DISK));
    }
}
