//! Hands a command to a manager and follows it to its end, even if that manager goes away.
//!
//! A command that changes something is never repeated on a doubt: only `wait`, and a command that
//! was answered with a question, are sent again.

use super::Session;
use crate::error::Error;
use crate::language::OPERATION_TIMEOUT;
use crate::managers::{Line, PATIENCE, Purpose, within};
use scheelite_proto::grpc::explain;
use scheelite_proto::{
    Command, CommandRequest, Condition, Failure, FailureKind, OperationId, Progress, ServiceView,
};
use std::time::{Duration, Instant};
use tonic::Status;

/// How long a manager may take to begin its reply.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);
/// Ends the chase when managers keep answering and then dropping the call.
const MOST_HANDOVERS: usize = 8;

/// How one call ended.
enum End {
    Done(String),
    Failed(Failure),
    Question(String),
    /// The manager went away, for this reason.
    Lost(String),
}

/// What has been heard of a command, over all its calls.
#[derive(Default)]
struct Trail {
    operation: Option<OperationId>,
    steps: Vec<String>,
}

impl Session {
    /// The manager's closing words, if the command succeeded.
    pub async fn execute(&mut self, command: &Command) -> Result<String, Error> {
        if let Command::Wait(condition, timeout) = command {
            return self.wait(condition, *timeout).await;
        }
        // A check changes nothing, and ends when we leave.
        let lasts = !matches!(command, Command::Check(_));
        let mut confirmed = self.modes.confirmed();
        loop {
            let line = self.reach(Purpose::Command).await?;
            let mut trail = Trail::default();
            self.under_way = lasts;
            match self
                .call(line, command.clone(), confirmed, &mut trail)
                .await
            {
                End::Question(warning) if !confirmed => {
                    self.under_way = false;
                    self.confirm(&warning)?;
                    confirmed = true;
                }
                End::Lost(why) if !lasts => {
                    self.managers.pass_over();
                    let message = format!("the check stopped, because {why}; run it again");
                    return Err(FailureKind::Unsuccessful.because(message).into());
                }
                End::Lost(why) => return self.follow(why, trail, OPERATION_TIMEOUT).await,
                end => return end.into_result(),
            }
        }
    }

    async fn wait(&mut self, condition: &Condition, timeout: Duration) -> Result<String, Error> {
        let began = Instant::now();
        let (mut left, mut handovers) = (timeout, 0);
        loop {
            let line = self.reach(Purpose::Command).await?;
            let mut trail = Trail::default();
            let running = line.view.operation.as_ref().map(|operation| operation.id);
            let running = running.filter(|_| *condition == Condition::Operation);
            self.under_way = running.is_some();
            let wait = Command::Wait(condition.clone(), left);
            let end = self
                .call(line, wait, self.modes.confirmed(), &mut trail)
                .await;
            left = timeout.saturating_sub(began.elapsed());
            trail.operation = trail.operation.or(running);
            match end {
                End::Lost(why) if trail.operation.is_some() => {
                    return self.follow(why, trail, left).await;
                }
                End::Lost(why) if handovers < MOST_HANDOVERS => self.hand_over(&why),
                End::Lost(why) => return Err(Error::Unreachable(why)),
                end => return end.into_result(),
            }
            handovers += 1;
        }
    }

    /// Learns from other managers how the operation ends. Only its own result counts.
    async fn follow(
        &mut self,
        mut why: String,
        mut trail: Trail,
        timeout: Duration,
    ) -> Result<String, Error> {
        let Some(id) = trail.operation else {
            self.managers.pass_over();
            return Err(Error::OutcomeUnknown(why));
        };
        let began = Instant::now();
        let unknown = |why: &str, then: &str| {
            Error::OutcomeUnknown(format!("{why} during operation {id}, and {then}"))
        };
        for _ in 0..MOST_HANDOVERS {
            self.hand_over(&why);
            let line = match self.reach(Purpose::Follow).await {
                Ok(line) if has_ended(&line.view, id) => return Err(unknown(&why, "it has ended")),
                Ok(line) => line,
                Err(_) => return Err(unknown(&why, "no other manager answers")),
            };
            let left = timeout.saturating_sub(began.elapsed());
            let wait = Command::Wait(Condition::Operation, left);
            match self.call(line, wait, false, &mut trail).await {
                _ if trail.operation != Some(id) => return Err(unknown(&why, "it has ended")),
                End::Done(text) if text.contains(scheelite_proto::NO_OPERATION) => {
                    return Err(unknown(&why, &text));
                }
                End::Failed(failure) if failure.kind == FailureKind::NoMajority => {
                    return Err(unknown(&why, &failure.message));
                }
                End::Lost(again) => why = again,
                end => return end.into_result(),
            }
        }
        Err(unknown(&why, "no manager stays to report on it"))
    }

    fn hand_over(&mut self, why: &str) {
        self.console.note(&format!("{why}; trying another"));
        self.managers.pass_over();
    }

    async fn call(
        &mut self,
        line: Line,
        command: Command,
        confirmed: bool,
        trail: &mut Trail,
    ) -> End {
        let manager = line.view.manager.clone();
        // Other commands take as long as their work does.
        let deadline = match command {
            Command::Wait(_, timeout) => timeout.saturating_add(PATIENCE),
            _ => Duration::MAX,
        };
        let request = CommandRequest {
            command,
            actor: self.actor.clone(),
            force: self.modes.force,
            confirmed,
        };
        let end = within(deadline, self.relay(line, request, trail)).await;
        end.unwrap_or_else(|status| {
            End::Lost(format!(
                "the manager on {manager} was lost ({})",
                explain(&status)
            ))
        })
    }

    /// Shows the steps as they arrive.
    async fn relay(
        &mut self,
        mut line: Line,
        request: CommandRequest,
        trail: &mut Trail,
    ) -> Result<End, Status> {
        let mut replies = within(ACCEPT_TIMEOUT, line.execute(request)).await?;
        // A manager that takes over may begin with steps that were already shown.
        let mut catching_up = true;
        let followed = trail.operation;
        loop {
            match replies.next().await? {
                Progress::Started(id) => {
                    trail.operation = Some(id);
                    if followed.is_some_and(|ours| ours != id) {
                        return Err(Status::aborted("it reports on another operation"));
                    }
                }
                Progress::Step(step) => {
                    catching_up &= trail.steps.contains(&step);
                    if !catching_up {
                        self.console.step(&step);
                        trail.steps.push(step);
                    }
                }
                Progress::Done(text) => return Ok(End::Done(text)),
                Progress::Failed(failure) => return Ok(End::Failed(failure)),
                Progress::Question(warning) => return Ok(End::Question(warning)),
            }
        }
    }
}

impl End {
    fn into_result(self) -> Result<String, Error> {
        match self {
            Self::Done(text) => Ok(text),
            Self::Failed(failure) => Err(failure.into()),
            Self::Question(warning) => Err(Error::refused(warning)),
            Self::Lost(why) => Err(Error::OutcomeUnknown(why)),
        }
    }
}

/// A stale view proves nothing either way.
fn has_ended(view: &ServiceView, id: OperationId) -> bool {
    view.stale.is_none() && view.operation.as_ref().map(|operation| operation.id) != Some(id)
}
