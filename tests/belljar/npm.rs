//! `npm` and `npx`, over a shelf of packages that is made here.

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Sandbox, Server, text};

/// Every name and the contents of every file, in the home folder and in `/tmp`.
const EVERYTHING: &str = "find . /tmp | sort; find . -type f | sort | xargs cat";

struct Shelf {
    folder: TempDir,
    server: Server,
}

impl Shelf {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = Server::with(&["--shelf", folder.path().to_str().unwrap()]);
        let shelf = Self { folder, server };
        for label in ["words@1.0.0", "words@1.5.0", "words@2.0.0", "words@3.0.0-beta.1"] {
            shelf.add(label, json!({}), &[]);
        }
        let greeter =
            json!({ "dependencies": { "words": "^1.0.0" }, "bin": { "greet": "cli.js" } });
        let cli = "#!/usr/bin/env node\r\nconsole.log(require('words'), ...process.argv.slice(2))";
        shelf.add("@kind/greeter@1.0.0", greeter, &[("package/cli.js", cli)]);
        shelf.add("engine@1.0.0", json!({}), &[("package/binding.gyp", "{}")]);
        shelf
    }

    /// Its main file exports its label.
    fn add(&self, label: &str, mut manifest: Value, files: &[(&str, &str)]) {
        let (name, version) = label.rsplit_once('@').unwrap();
        (manifest["name"], manifest["version"]) = (name.into(), version.into());
        let (manifest, index) = (manifest.to_string(), format!("module.exports = '{label}';"));
        let usual = [("package/package.json", &*manifest), ("package/index.js", &*index)];

        let path = self.folder.path().join(format!("npm/{name}/{version}.tgz"));
        std::fs::create_dir_all(path.with_file_name("")).unwrap();
        let gzip = GzEncoder::new(std::fs::File::create(path).unwrap(), Compression::fast());
        let mut archive = tar::Builder::new(gzip);
        for (path, contents) in usual.iter().chain(files) {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_size(contents.len() as u64);
            header.set_mode(0o644);
            header.set_cksum();
            archive.append(&header, contents.as_bytes()).unwrap();
        }
    }
}

fn json_file(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.read(path).json()
}

/// Each installed package's folder and version, on one line.
fn layout(sandbox: &Sandbox) -> String {
    let each =
        r#"jq -j '(input_filename | gsub("node_modules/|/package.json"; "")), "@", .version, " "'"#;
    let listing = format!("find node_modules -name package.json | sort | xargs -r {each}");
    sandbox.output_of(&listing).trim_end().to_owned()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, command: &str, causes: &[&str]) {
    let before = sandbox.output_of(EVERYTHING);
    let execution = sandbox.bash(command);
    assert_ne!(execution["exit_code"], 0, "{execution}");
    let message = text(&execution["stderr"]);
    for cause in causes {
        assert!(message.contains(cause), "{message} does not say {cause}");
    }
    assert_eq!(sandbox.output_of(EVERYTHING), before, "after {command}");
}

#[test]
fn dependencies_are_hoisted_unless_they_conflict_and_a_running_context_finds_them() {
    let shelf = Shelf::new();
    let sandbox = shelf.server.sandbox();
    assert_eq!(sandbox.eval("javascript", "await import('words').catch(() => 'no')"), "'no'");

    assert!(sandbox.output_of("npm install @kind/greeter").starts_with("\nadded 2 packages in "));
    assert_eq!(layout(&sandbox), "@kind/greeter@1.0.0 words@1.5.0");
    let both = "import words from 'words'; [words, require('@kind/greeter')]";
    assert_eq!(sandbox.eval("javascript", both), "[ 'words@1.5.0', '@kind/greeter@1.0.0' ]");

    sandbox.output_of("npm i -D words@latest && npm add -E old@npm:words@1.0");
    assert_eq!(
        layout(&sandbox),
        "@kind/greeter/words@1.5.0 @kind/greeter@1.0.0 old@1.0.0 words@2.0.0"
    );
    assert_eq!(
        json_file(&sandbox, "package.json"),
        json!({
            "dependencies": { "@kind/greeter": "^1.0.0", "old": "npm:words@1.0.0" },
            "devDependencies": { "words": "^2.0.0" },
        })
    );
    assert_eq!(sandbox.output_of("npx greet --loud"), "words@1.5.0 --loud\n");
    assert_eq!(
        sandbox.output_of("npm ls --all"),
        "user@ /home/user\n├─┬ @kind/greeter@1.0.0\n│ └── words@1.5.0\n\
         ├── old@npm:words@1.0.0\n└── words@2.0.0\n\n"
    );

    sandbox.output_of("npm uninstall @kind/greeter old");
    assert_eq!(sandbox.output_of("find node_modules/.bin -type l; ls node_modules"), "words\n");
    assert_eq!(sandbox.output_of("npm view words@1 version"), "1.5.0\n");
}

#[test]
fn the_lockfile_holds_versions_and_contents() {
    let shelf = Shelf::new();
    let sandbox = shelf.server.sandbox();
    sandbox.output_of("npm i words@1 && npm i -D @kind/greeter");
    let locked = &json_file(&sandbox, "package-lock.json")["packages"];
    assert_eq!(locked["node_modules/@kind/greeter"]["dev"], true);
    assert!(locked["node_modules/words"].get("resolved").is_none(), "{locked}");

    shelf.add("words@1.9.0", json!({}), &[]);
    sandbox.output_of("rm -r node_modules && npm install --omit=dev");
    assert_eq!(layout(&sandbox), "words@1.5.0");
    sandbox.output_of("npm update");
    assert_eq!(layout(&sandbox), "@kind/greeter@1.0.0 words@1.9.0");

    shelf.add("words@1.9.0", json!({ "description": "altered" }), &[]);
    assert_refused(&sandbox, "npm ci", &["EINTEGRITY", "words@1.9.0"]);
    sandbox.output_of("npm pkg set dependencies.words=2");
    assert_refused(&sandbox, "npm ci", &["Missing: words@2 from lock file"]);
}

#[test]
fn a_refusal_names_the_package_and_who_needs_it_and_changes_nothing() {
    let shelf = Shelf::new();
    shelf.add("racer@1.0.0", json!({ "dependencies": { "words": "2", "engine": "1" } }), &[]);
    shelf.add("team@1.0.0", json!({ "dependencies": { "racer": "1", "absent": "^4" } }), &[]);
    shelf.add("addon@1.0.0", json!({}), &[("package/build/addon.node", "")]);
    shelf.add("bundler@1.0.0", json!({ "optionalDependencies": { "@b/linux-x64": "1" } }), &[]);
    let failing =
        json!({ "dependencies": { "words": "2" }, "scripts": { "install": "echo no; false" } });
    shelf.add("failing@1.0.0", failing, &[]);
    std::fs::write(shelf.folder.path().join("npm/words/4.0.0.tgz"), "not an archive").unwrap();
    let sandbox = shelf.server.sandbox();
    sandbox.output_of("npm i @kind/greeter");

    let native = "engine@1.0.0 has native code";
    let chain = "required by racer@1.0.0, which is required by team@1.0.0";
    let advice = "`belljar packages add --npm 'absent@^4'`";
    assert_refused(&sandbox, "npm i team", &[native, chain, advice]);
    assert_refused(&sandbox, "npm i addon bundler", &["build/addon.node", "@b/linux-x64"]);
    assert_refused(&sandbox, "npm i words@9", &["ETARGET", "1.5.0, 2.0.0"]);
    assert_refused(&sandbox, "npm i words@4", &["words@4.0.0 is damaged"]);
    assert_refused(&sandbox, "npm i failing words@2", &["install script of failing@1.0.0", "no\n"]);
    assert_refused(&sandbox, "npm i owner/repository", &["no network or git"]);
    assert_refused(&sandbox, "npm i 'two words'", &["Invalid package name"]);
    assert_refused(&sandbox, "npm publish", &["`npm publish` is not available"]);
}

#[test]
fn optional_packages_that_cannot_run_are_skipped_with_what_they_need() {
    let shelf = Shelf::new();
    shelf.add("racer@1.0.0", json!({ "dependencies": { "words": "2", "engine": "1" } }), &[]);
    let optional = json!({ "optionalDependencies": { "racer": "1", "absent": "1" } });
    shelf.add("watcher@1.0.0", optional, &[]);
    let sandbox = shelf.server.sandbox();
    for command in ["npm i watcher", "npm ci"] {
        let execution = sandbox.bash(command);
        let warning = "skipping optional racer: engine@1.0.0 has native code";
        assert!(text(&execution["stderr"]).contains(warning), "{execution}");
        assert_eq!(layout(&sandbox), "watcher@1.0.0");
    }
}

#[test]
fn peers_are_shared_and_a_conflict_between_them_is_an_error() {
    let shelf = Shelf::new();
    let peers = json!({
        "peerDependencies": { "words": "1", "engine": "1" },
        "peerDependenciesMeta": { "engine": { "optional": true } },
    });
    shelf.add("plugin@1.0.0", peers, &[]);
    shelf.add("theme@1.0.0", json!({ "peerDependencies": { "words": "<1.2 || 2" } }), &[]);
    shelf.add("suite@1.0.0", json!({ "dependencies": { "plugin": "1", "words": "1" } }), &[]);
    let sandbox = shelf.server.sandbox();
    sandbox.output_of("npm i plugin theme");
    assert_eq!(layout(&sandbox), "plugin@1.0.0 theme@1.0.0 words@1.0.0");

    let conflict = ["ERESOLVE", r#"peer words@"1" from plugin@1.0.0"#];
    assert_refused(&sandbox, "npm i words@2", &conflict);
    sandbox.output_of("npm rm plugin theme && npm i words@2 suite");
    assert_eq!(layout(&sandbox), "suite/plugin@1.0.0 suite/words@1.5.0 suite@1.0.0 words@2.0.0");
    sandbox.output_of("npm i --legacy-peer-deps plugin");
}

#[test]
fn global_packages_and_npx_leave_the_home_folder_alone() {
    let shelf = Shelf::new();
    let escapes = [("package/../../home/user/escaped", ""), ("../../home/user/escaped", "")];
    shelf.add("sly@1.0.0", json!({ "bin": { "../../../home/user/sly": "index.js" } }), &escapes);
    let sandbox = shelf.server.sandbox();
    assert_eq!(sandbox.output_of("npx -y @kind/greeter once"), "words@1.5.0 once\n");
    assert_eq!(
        sandbox.output_of("npm i -sg @kind/greeter sly && greet && ls /opt/node/lib/node_modules"),
        "words@1.5.0\n@kind\nsly\n"
    );
    assert_eq!(sandbox.output_of("npm rm -sg @kind/greeter; ls /opt/node/bin; ls -A"), "sly\n");
}

#[test]
fn typescripts_tools_install_with_no_shelf() {
    let shelf = Shelf::new();
    let sandbox = shelf.server.sandbox();
    sandbox.put(
        "main.ts",
        "const n: number = require('typescript/package.json').name.length;\nconsole.log(n)",
    );
    let work = "npm init -y && npm i -D typescript tsx ts-node @types/node && npm ci && npm ls";
    sandbox.output_of(work);
    sandbox.output_of("npm pkg set scripts.start='tsx main.ts && ts-node main.ts && tsc -v'");
    assert_eq!(sandbox.output_of("npm start -s"), "10\n10\nVersion 5.9.3\n");

    let other = sandbox.bash("npm i -D @types/node@22");
    assert_eq!(other["exit_code"], 0);
    assert!(text(&other["stderr"]).contains("the built-in 20."), "{other}");
}
