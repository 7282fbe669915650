use belljar::{Belljar, CheckpointOptions, Config, Error, Run, SandboxOptions, Status};

#[tokio::test]
async fn a_sampled_report_comes_out_the_same_every_time() -> Result<(), Error> {
    let belljar = Belljar::new(Config::default());
    let base = belljar.create(SandboxOptions { seed: Some(42), ..Default::default() }).await?;
    base.write_file("sales.csv", "shop,total\na,3\nb,4\na,5\nc,9\n").await?;
    base.run(Run::python("import pandas as pd; sales = pd.read_csv('sales.csv')")).await?;
    let loaded = base.checkpoint(CheckpointOptions::default()).await?;

    let mut states = Vec::new();
    for _ in 0..2 {
        let from = Some(loaded.id.clone());
        let fork = belljar.throwaway(SandboxOptions { from, ..Default::default() }).await?;
        let report = Run::python("sales.sample(2).to_csv('report.csv')");
        let execution = fork.run(Run { fuel: Some(1_000_000_000), ..report }).await?;
        assert_eq!(execution.status, Status::Ok, "{:?}", execution.error);
        assert_eq!(execution.files[0].path, "/home/user/report.csv");
        states.push(fork.checkpoint(CheckpointOptions::default()).await?.state_hash);
    }
    assert_eq!(states[0], states[1]);
    belljar.shut_down().await
}
