//! The examples of `docs/testing.md`. `tools/test` runs the one for pytest.

use crate::support::REPOSITORY;

#[path = "../../examples/testing/report.rs"]
mod report;

#[test]
fn the_page_shows_each_example_whole() {
    let read = |path: &str| std::fs::read_to_string(format!("{REPOSITORY}/{path}")).unwrap();
    for example in ["report.rs", "conftest.py", "test_report.py"] {
        assert!(
            read("docs/testing.md").contains(&read(&format!("examples/testing/{example}"))),
            "{example}"
        );
    }
}
