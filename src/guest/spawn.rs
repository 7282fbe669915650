//! Starting and waiting for children, which interpreters do without forking.

use std::future::poll_fn;
use std::task::Poll;

use wasmtime_wasi::p1::types::{Errno, Error};

use super::launch::{MAX_ARGUMENTS, joined};
use super::life::Start;
use super::messages::Child;
use super::process::Process;
use super::system::{Pid, Signals, Status};

impl Process {
    pub(super) async fn spawn(&mut self, child: Child) -> Result<Pid, Errno> {
        let texts = || child.args.iter().chain(&child.environment);
        if texts().map(|text| text.len() + 1).sum::<usize>() > MAX_ARGUMENTS {
            return Err(Errno::TooBig);
        }
        if texts().any(|text| text.contains('\0')) {
            return Err(Errno::Inval);
        }
        let mut descriptors = self.descriptors.select(&child.descriptors)?;
        if let Some(folder) = &child.folder {
            descriptors.change_folder(descriptors.folder(), folder)?;
        }
        let (arguments, environment) = (joined(child.args), joined(child.environment));
        let launch =
            self.prepare_launch(descriptors.folder(), &child.path, arguments, environment).await?;

        let process = self.child(descriptors)?;
        let member = process.member.clone();
        *member.signals() = Signals::default();
        Start::fresh(process, launch).detach();
        if child.new_session {
            member.new_session()?;
        } else if let Some(group) = child.group {
            member.set_group(0, group)?;
        }
        Ok(member.pid)
    }

    pub(super) async fn wait_for_child(
        &mut self,
        memory: &mut [u8],
        target: i32,
        block: bool,
    ) -> Result<Option<(Pid, Status)>, Error> {
        let member = self.member.clone();
        // A child's end wakes its parent.
        let reaped = poll_fn(|_| match member.reap(target) {
            Ok(None) if block => Poll::Pending,
            reaped => Poll::Ready(reaped),
        });
        Ok(self.wait(memory, reaped).await.map_err(Error::trap)?.ok_or(Errno::Intr)??)
    }
}
