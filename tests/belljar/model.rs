//! Random sequences of calls, against a model in which a sandbox is a plain value.

use std::collections::BTreeMap;

use belljar::{
    Belljar, CheckpointOptions, Config, Error, Language, OnExpiry, Run, Sandbox, SandboxOptions,
    SandboxStatus,
};
use fastrand::Rng;

use crate::support::{belljar, bytes_under, noise};

const LANGUAGES: [Language; 2] = [Language::Python, Language::Javascript];

/// Around the sizes at which a file is stored differently.
const SIZES: [usize; 8] = [0, 1, 256, 257, 4000, 65_536, 65_537, 1_200_000];

#[derive(Clone, Default, PartialEq)]
struct Value {
    files: BTreeMap<String, Vec<u8>>,
    /// The numbers that each language's context has been given.
    numbers: [Vec<u8>; 2],
}

struct ModelSandbox {
    id: String,
    value: Value,
    is_paused: bool,
}

struct ModelCheckpoint {
    id: String,
    value: Value,
    memory: bool,
    files_hash: String,
}

struct World {
    folder: tempfile::TempDir,
    belljar: Belljar,
    random: Rng,
    sandboxes: Vec<ModelSandbox>,
    checkpoints: Vec<ModelCheckpoint>,
}

async fn open(folder: &std::path::Path) -> Belljar {
    // So that unloading happens too, at moments of its own choosing.
    Belljar::open(folder, Config { unload_after: std::time::Duration::ZERO, ..Config::default() })
        .await
        .unwrap()
}

async fn stdout(sandbox: &Sandbox, language: Language, code: String) -> String {
    let execution = sandbox.run(Run::new(language, code)).await.unwrap();
    assert!(execution.error.is_none() && !execution.context_reset, "{execution:?}");
    execution.stdout
}

async fn assert_holds(sandbox: &Sandbox, value: &Value) {
    let names: Vec<_> =
        sandbox.list("", None, 1000).await.unwrap().into_iter().map(|it| it.name).collect();
    assert_eq!(names, value.files.keys().cloned().collect::<Vec<_>>());
    for (name, contents) in &value.files {
        assert!(sandbox.read_file(name).await.unwrap() == *contents, "{name} differs");
    }
    let looks = [
        "print(*globals().get('numbers', []))",
        "console.log((globalThis.numbers ?? []).join(' '))",
    ];
    for ((language, look), numbers) in LANGUAGES.into_iter().zip(looks).zip(&value.numbers) {
        let expected: Vec<_> = numbers.iter().map(u8::to_string).collect();
        assert_eq!(stdout(sandbox, language, look.into()).await.trim(), expected.join(" "));
    }
}

impl World {
    async fn step(&mut self) {
        match self.random.usize(..20) {
            _ if self.sandboxes.is_empty() => self.create().await,
            0 | 1 if self.sandboxes.len() < 5 => self.create().await,
            2 if !self.checkpoints.is_empty() => {
                let gone = self.checkpoints.remove(self.random.usize(..self.checkpoints.len()));
                self.belljar.delete_checkpoint(&gone.id).await.unwrap();
                assert!(matches!(
                    self.belljar.checkpoint(&gone.id).await,
                    Err(Error::NoCheckpoint(_))
                ));
            }
            3 => drop(self.belljar.collect().await.unwrap()),
            4 if self.random.u8(..3) == 0 => {
                self.belljar.shut_down().await.unwrap();
                self.belljar = open(self.folder.path()).await;
            }
            _ => self.call().await,
        }
    }

    async fn create(&mut self) {
        let origin = self.random.choice(&self.checkpoints).filter(|_| self.random.u8(..4) > 0);
        let from = origin.map(|checkpoint| checkpoint.id.clone());
        let options =
            SandboxOptions { from, on_expiry: Some(OnExpiry::Pause), ..SandboxOptions::default() };
        let id = self.belljar.create(options).await.unwrap().id().into();
        let value = origin.map(|checkpoint| checkpoint.value.clone()).unwrap_or_default();
        self.sandboxes.push(ModelSandbox { id, value, is_paused: false });
    }

    async fn call(&mut self) {
        let Self { random, belljar, sandboxes, checkpoints, .. } = self;
        let position = random.usize(..sandboxes.len());
        let ModelSandbox { id, value, is_paused } = &mut sandboxes[position];
        let (sandbox, name) = (belljar.get(id).unwrap(), format!("f{}", random.u8(..5)));
        assert!(!std::mem::take(is_paused) || sandbox.info().status == SandboxStatus::Paused);
        match random.usize(..16) {
            0..=2 => {
                // Few seeds, so that blobs are shared, dropped and written again.
                let contents = noise(random.u64(..3), random.choice(SIZES).unwrap());
                sandbox.write_file(&name, &contents).await.unwrap();
                value.files.insert(name, contents);
            }
            3 => {
                assert_eq!(sandbox.remove(&name).await.is_ok(), value.files.remove(&name).is_some())
            }
            4..=6 => {
                let (which, number) = (random.usize(..2), random.u8(..));
                let code = [
                    format!(
                        "globals().setdefault('numbers', []).append({number})\nwith open('{name}', 'ab') as f: f.write(bytes([{number}]))"
                    ),
                    format!(
                        "(globalThis.numbers ??= []).push({number}); require('fs').appendFileSync('{name}', Buffer.of({number}))"
                    ),
                ];
                stdout(&sandbox, LANGUAGES[which], code[which].clone()).await;
                value.numbers[which].push(number);
                value.files.entry(name).or_default().push(number);
            }
            7 => {
                let size = random.choice(SIZES).unwrap();
                stdout(
                    &sandbox,
                    Language::Bash,
                    format!("truncate -s {size} {name} && mv {name} moved"),
                )
                .await;
                let mut contents = value.files.remove(&name).unwrap_or_default();
                contents.resize(size, 0);
                value.files.insert("moved".into(), contents);
            }
            8 | 9 => {
                let memory = random.u8(..3) > 0;
                let taken = sandbox
                    .checkpoint(CheckpointOptions { memory: Some(memory), name: None })
                    .await
                    .unwrap();
                for other in checkpoints.iter() {
                    assert_eq!(
                        other.files_hash == taken.files_hash,
                        other.value.files == value.files
                    );
                }
                let numbers = if memory { value.numbers.clone() } else { Default::default() };
                let value = Value { files: value.files.clone(), numbers };
                checkpoints.push(ModelCheckpoint {
                    id: taken.id,
                    value,
                    memory,
                    files_hash: taken.files_hash,
                });
            }
            10 | 11 if !checkpoints.is_empty() => {
                let checkpoint = random.choice(&*checkpoints).unwrap();
                sandbox.restore(&checkpoint.id).await.unwrap();
                value.files = checkpoint.value.files.clone();
                if checkpoint.memory {
                    value.numbers = checkpoint.value.numbers.clone();
                }
            }
            12 => {
                sandbox.pause().await.unwrap();
                *is_paused = true;
            }
            13 => {
                sandbox.delete().await.unwrap();
                assert!(belljar.get(&sandboxes.remove(position).id).is_err());
            }
            _ => assert_holds(&sandbox, value).await,
        }
    }

    async fn check_everything_and_delete_it(self) {
        assert_eq!(self.belljar.list(None, 100).len(), self.sandboxes.len());
        let listed = self.belljar.checkpoints(None, None, 1000).await.unwrap().items;
        assert!(listed.iter().map(|it| &it.id).eq(self.checkpoints.iter().map(|it| &it.id)));
        self.belljar.collect().await.unwrap();
        assert!(self.belljar.verify().await.unwrap().damage.is_empty());
        for ModelCheckpoint { id, value, .. } in &self.checkpoints {
            let fork = self
                .belljar
                .create(SandboxOptions { from: Some(id.clone()), ..SandboxOptions::default() })
                .await
                .unwrap();
            self.belljar.delete_checkpoint(id).await.unwrap();
            assert_holds(&fork, value).await;
            fork.delete().await.unwrap();
        }
        for ModelSandbox { id, value, .. } in &self.sandboxes {
            let sandbox = self.belljar.get(id).unwrap();
            assert_holds(&sandbox, value).await;
            sandbox.delete().await.unwrap();
        }
        self.belljar.shut_down().await.unwrap();
        open(self.folder.path()).await.collect().await.unwrap();
        assert_eq!(bytes_under(&self.folder.path().join("packs")), 0);
    }
}

async fn assert_matches_the_model(seeds: std::ops::Range<u64>, steps: usize) {
    belljar();
    for seed in seeds {
        eprintln!("seed {seed}");
        let (folder, random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let belljar = open(folder.path()).await;
        let mut world =
            World { folder, belljar, random, sandboxes: Vec::new(), checkpoints: Vec::new() };
        for _ in 0..steps {
            world.step().await;
        }
        world.check_everything_and_delete_it().await;
    }
}

#[tokio::test]
async fn random_calls_match_the_model() {
    assert_matches_the_model(0..2, 250).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn many_more_random_calls_match_the_model() {
    assert_matches_the_model(2..14, 1000).await;
}
