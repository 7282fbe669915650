//! The Rust API.

use belljar::{Belljar, Config, Error, Event, FsError, Run, Sandbox, SandboxOptions, Status};

async fn sandbox() -> Sandbox {
    Belljar::new(Config::default()).create(SandboxOptions::default()).await.unwrap()
}

#[tokio::test]
async fn calls_to_one_context_run_in_the_order_they_were_submitted() {
    let sandbox = sandbox().await;
    let mut queued = vec![
        sandbox.submit(Run::python("import time; time.sleep(0.1); order = []")).await.unwrap(),
    ];
    for number in 0..20 {
        queued.push(sandbox.submit(Run::python(format!("order.append({number})"))).await.unwrap());
    }
    // One that is dropped while it waits never runs.
    drop(sandbox.submit(Run::python("order.clear()")).await.unwrap());
    let execution = sandbox.run(Run::python("order == list(range(20))")).await.unwrap();
    assert_eq!(execution.result.unwrap().get("text/plain"), Some("True"));
}

#[tokio::test]
async fn events_carry_the_bytes_that_were_written() {
    let (sender, mut events) = tokio::sync::mpsc::channel(8);
    let run =
        Run { events: Some(sender), ..Run::javascript("process.stdout.write(Buffer.from([255]))") };
    assert_eq!(sandbox().await.run(run).await.unwrap().status, Status::Ok);
    assert!(matches!(events.recv().await, Some(Event::Stdout(bytes)) if *bytes == [255]));
    assert!(events.recv().await.is_none());
}

#[tokio::test]
async fn a_download_is_the_file_as_it_was() {
    let sandbox = sandbox().await;
    sandbox.write_file("f", vec![1; 3 << 20]).await.unwrap();
    let download = sandbox.download("f").await.unwrap();
    sandbox
        .run(Run::python("import os; open('f', 'r+b').write(bytes(3 << 20)); os.remove('f')"))
        .await
        .unwrap();
    assert!(download.into_bytes().await.unwrap() == vec![1; 3 << 20]);
    assert!(matches!(
        sandbox.read_file("f").await,
        Err(Error::File { cause: FsError::NotFound, .. })
    ));
}

#[tokio::test]
async fn a_throwaway_sandbox_ends_when_it_is_dropped() {
    let belljar = Belljar::new(Config::default());
    let throwaway = belljar.throwaway(SandboxOptions::default()).await.unwrap();
    let handle = belljar.get(throwaway.id()).unwrap();
    drop(throwaway);
    assert!(matches!(handle.run(Run::python("1")).await, Err(Error::NoSandbox(_))));
    assert!(matches!(handle.write_file("f", "").await, Err(Error::NoSandbox(_))));
}

#[tokio::test]
async fn spinning_sandboxes_leave_room_for_another() {
    let belljar = Belljar::new(Config::default());
    let mut spinning = Vec::new();
    for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
        let run = Run { timeout: 3600.0.try_into().unwrap(), ..Run::python("while True: pass") };
        spinning.push(
            belljar.create(SandboxOptions::default()).await.unwrap().submit(run).await.unwrap(),
        );
    }
    let execution = belljar
        .create(SandboxOptions::default())
        .await
        .unwrap()
        .run(Run::python("print(1)"))
        .await
        .unwrap();
    assert_eq!(execution.stdout, "1\n");
    belljar.shut_down().await.unwrap();
}

#[tokio::test]
async fn a_sandbox_that_is_held_past_its_keep_alive_is_neither_paused_nor_deleted() {
    let belljar = Belljar::new(Config::default());
    let keep_alive = Some(0.0.try_into().unwrap());
    let options = SandboxOptions { keep_alive, ..SandboxOptions::default() };
    let (held, timer) =
        (belljar.create(options.clone()).await.unwrap(), belljar.create(options).await.unwrap());
    let _hold = held.hold().unwrap();
    crate::support::eventually("the other has expired", || belljar.get(timer.id()).is_err());
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    assert_eq!(belljar.get(held.id()).unwrap().info().status, belljar::SandboxStatus::Running);
}
