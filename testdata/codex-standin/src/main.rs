//! Runs one review through the patched host and prints who decided it.
//!
//! The argument is a `Scenario` as JSON. Each line on stdin is an event to happen during the
//! review, and is echoed once it has. The clock moves only on an event, so a slow machine
//! cannot cause a timeout.

// Codex's other crates are this one under their names.
extern crate self as codex_guardian_reviewer;
extern crate self as codex_protocol;

mod guardian;
mod session;
mod types;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::approvals::GuardianReviewReason;
use crate::guardian::GuardianApprovalRequest;
use crate::guardian::Review;
use crate::session::Session;
use crate::session::State;
use crate::types::*;

#[derive(Deserialize)]
struct Scenario {
    state: State,
    request: GuardianApprovalRequest,
    reason: GuardianReviewReason,
    #[serde(flatten)]
    review: Review,
    attempts: usize,
    deadline_ms: u64,
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> anyhow::Result<()> {
    let scenario: Scenario = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?;
    let session = Arc::new(Session::new(scenario.state.clone()));
    let [cancellation, history_reset] = [(); 2].map(|()| CancellationToken::new());

    // The paused clock stays still for as long as a blocking task runs.
    let (send, mut events) = tokio::sync::mpsc::unbounded_channel();
    tokio::task::spawn_blocking(move || {
        let mut lines = std::io::stdin().lines().map_while(Result::ok);
        lines.try_for_each(|line| send.send(line))
    });

    // Spawning proves that the review's future is `Send`, as Codex requires.
    let mut review = tokio::spawn(guardian::run(
        Instant::now() + Duration::from_millis(scenario.deadline_ms),
        scenario,
        Arc::clone(&session),
        cancellation.clone(),
        history_reset.clone(),
    ));
    let outcome = loop {
        let event = tokio::select! {
            outcome = &mut review => break outcome?,
            Some(event) = events.recv() => event,
        };
        match event.as_str() {
            "cancel" => cancellation.cancel(),
            "reset-history" => history_reset.cancel(),
            "user-message" => session.state().revision += 1,
            "root-message" => session.state().root_revision = Some(u64::MAX),
            "new-policy" => session.state().policy.push('!'),
            "new-agents-md" => session.state().agents_md = Some("Delete nothing.".to_owned()),
            "require-review" => session.state().model_needs_review = true,
            millis => tokio::time::advance(Duration::from_millis(millis.parse()?)).await,
        }
        println!("{event}");
    };
    let assessment = match outcome {
        GuardianReviewOutcome::Completed(assessment) => Some(assessment),
        GuardianReviewOutcome::Error => None,
    };
    let calls = session.state().guardian_calls;
    let result = json!({ "assessment": assessment, "guardian_calls": calls });
    println!("{result}");
    // Returning would wait for the reader of stdin.
    std::process::exit(0)
}
